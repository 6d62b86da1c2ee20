import re

import pytest

from fanetlab.core import InputError
from fanetlab.topologies import Plan, Scenario, load_scenario

CLEAN = "duration: 1000\nattacks: [blackhole]\nattacker_ratios: [0.1]\nmobility: {model: gauss_markov}\n"
BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30))


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_scenario(tmp_path / "s.yaml")

    return load


def test_swarm50_is_the_default_and_has_160_runs():
    assert load_scenario("swarm50") == Scenario()
    names = [run.name for run in Plan(Scenario()).runs()]
    assert len(set(names)) == len(names) == 160
    assert len(list(Plan(load_scenario("as-printed", {"attacks": []})).runs())) == 10


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("1000", "1e3"),
        CLEAN.replace("1000", "01000"),
        CLEAN.replace("1000", "'1000'"),
        CLEAN.replace("[0.1]", "10%"),
        CLEAN.replace("[0.1]", "[0, 10 %, 0.10]"),
        CLEAN.replace("[blackhole]", "Blackhole"),
        CLEAN.replace("[blackhole]", "[none, {Type: BLACKHOLE}]"),
        CLEAN.replace("gauss_markov", "Gauss-Markov").replace("duration", "Duration"),
        f"---\n# a title\n\n{CLEAN}\naodv:\n\n",
    ],
)
def test_files_as_people_type_them(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("durration: 5", "s.yaml: unknown key 'durration'; did you mean 'duration'?"),
        ("radio: {rnage: 5}", "radio: unknown key 'rnage'; did you mean 'range'?"),
        ("attacker_ratios: [0.1, 1.5]", "attacker_ratios: should be less than or equal to 1 (got 1.5)"),
        ("attacker_ratios: 0.7", "35 attackers, but only 32 are eligible"),
        ("attacker_ratios: 0.001", "rounds to no attacker"),
        ("attacker_ratios: []", "give a ratio above 0"),
        ("radio: {range: 250}", "disconnected"),
        ("radio: {rate_mbps: 54}", "1, 2, 5.5 or 11 (got 54)"),
        ("attacks: blakhole", "did you mean 'blackhole'?"),
        ("attacks:", "write [] for an empty list"),
        ("attacks: [flooding, {type: flooding, burst: 2}]", "listed twice"),
        ("attacks: {type: flooding, start: 50, stop: 40}", "not after its start"),
        ("attacks: {type: flooding, start: 1800}", "after the last window"),
        ("attacks: {type: flooding, name: ../x}", "cannot name an attack"),
        ("duration: 3", "under one window"),
        ("duration: .nan", "duration: should be a finite number"),
        ("duration: NaN", "duration: should be a finite number"),
        ("duration: 30:00", "duration: should be a valid number"),
        ("uavs: 1000000", "uavs: should be less than or equal to 2000 (got 1000000)"),
        ("uavs: true", "uavs cannot be true"),
        ("uavs: 2000\nduration: 86400", "past the limit"),
        ("area: [12,000, 12,000, 300]", "no thousands separators"),
        ("seed: 1\nSeed: 2", "line 2: duplicate key 'Seed'"),
        ("radio:\n\trange: 5", "line 2: a tab"),
        ("", "the file is empty"),
        ("uavs:50", "a space after the colon"),
        (BOMB, "aliases expand"),
        ("a: &a [*a]", "aliases expand"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("seed: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("# é".encode("latin-1"), "not UTF-8"),
        ("sweep: {mobility.sped: [1]}", "did you mean 'speed'?"),
        ("sweep: {radio.range: [3000, 100]}", "sweep at radio.range = 100: the swarm is disconnected"),
        ("sweep: {engine: [ns3, simpy]}", "never mixes engines"),
        ("topologies: 10000\nsweep: {seed: [1, 2]}", "more runs than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Plan(load(text))


def test_the_range_suggested_for_a_disconnected_swarm_works():
    with pytest.raises(InputError) as refusal:
        Plan(load_scenario(changes={"radio.range": 250}))
    suggested = float(re.search(r"A range of (\d+) m", str(refusal.value))[1])
    assert 2000 <= suggested <= 3000


def test_sweep_takes_any_key_in_any_spelling():
    sweep = {
        "mobility": {"speed": [20, 20.0, 60]},
        "attacks.flooding.burst": [1, 2],
        "attacker_ratios": [0.1, 0.2],
    }
    runs = list(Plan(load_scenario({"topologies": 1, "attacks": "flooding", "sweep": sweep})).runs())
    assert len({run.name for run in runs}) == len(runs) == 2 * 2 * (1 + 2)
    attacked = [run for run in runs if run.attack]
    assert {(r.scenario.mobility.speed, r.attack.settings["burst"]) for r in attacked} == {
        (20, 1),
        (20, 2),
        (60, 1),
        (60, 2),
    }
    assert all(r.swept["mobility.speed"] == r.scenario.mobility.speed for r in runs)


def test_derived_timers_follow_the_rfc():
    timers = load_scenario(changes={"aodv.net_diameter": 10, "aodv.hello_interval": 4}).aodv.resolved()
    assert timers["net_traversal_time"] == 0.8e9
    assert timers["path_discovery_time"] == 1.6e9
    assert timers["my_route_timeout"] == 6e9
    assert timers["delete_period"] == 20e9


@pytest.mark.parametrize("aodv", [{"path_discovery_time": 0.015}, {"net_diameter": 5, "node_traversal_time": 0.001}])
def test_requests_must_be_remembered_while_their_copies_arrive(aodv):
    with pytest.raises(InputError, match="path_discovery_time comes to"):
        Plan(load_scenario({"aodv": aodv}))
    Plan(load_scenario({"aodv": aodv | {"path_discovery_time": 0.1}}))
