import random

import numpy as np
import pytest
from drawn import CHAIN
from support import ROOT, TINY, needs_ns3

from fanetlab.attacks import Attack, InputError, Verdict, attack_classes
from fanetlab.core import Plugin
from fanetlab.experiments import check_attack, simulate

ATTACKS = attack_classes()
EXAMPLE = ROOT / "docs" / "examples" / "delayed_blackhole.py"
STREAM = [(2.5 + n / 50, 0, 3) for n in range(300)]


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_grayhole_drops_its_share(fly, rate):
    flight = fly(CHAIN, duration=10, packets=STREAM, attackers={1: ATTACKS["grayhole"](drop_rate=rate)})
    assert flight.actions["data_swallowed"] == pytest.approx(300 * rate, abs=24 * (0 < rate < 1))
    assert len(flight.delays) == 300 - flight.actions["data_swallowed"]


def test_forged_errors_force_a_new_search_each_time(fly):
    attacked = fly(CHAIN, duration=10, packets=STREAM, attackers={1: ATTACKS["forged_errors"](period=2)})
    errors = attacked.entries("RECEIVED", "RERR", 0).second.between(2.8, 8.4).sum()
    clean = fly(CHAIN, duration=10, packets=STREAM)
    assert errors in (2, 3)
    assert len(attacked.entries("SENT", "RREQ", 0)) == len(clean.entries("SENT", "RREQ", 0)) + errors


def test_on_off_schedule(fly):
    class Dropper(Attack):
        def on_data(self, node, packet):
            return Verdict.DROP

    packets = [(n + 0.5, 0, 2) for n in range(2, 15)]
    schedule = {"start": 3, "on_for": 2, "off_for": 3, "stop": 14}
    flight = fly(CHAIN[:3], duration=15, packets=packets, attackers={1: Dropper()}, schedule=schedule)
    assert flight.entries("DROPPED", "DATA").second.astype(int).tolist() == [3, 4, 8, 9, 13]


def test_mixed_attack_deals_its_parts_out_and_pauses_count_as_attacked(tmp_path):
    parts = ["blackhole", {"type": "flooding", "burst": 7, "period": 1}]
    mixed = {"type": "mixed", "of": parts, "on_for": 5, "off_for": 10}
    dataset = simulate(TINY | {"attacks": mixed, "topologies": 1}, tmp_path, jobs=1)
    run, windows = dataset.runs.set_index("attack").loc["mixed"], dataset.windows.query("attack == 'mixed'")
    assert run.forged_requests == 2 * 7 * 10  # two of the four attackers, for ten of the twenty seconds
    assert run.forged_replies > 0
    assert windows.under_attack.all()


def test_bursty_traffic_sends_its_share_of_the_time(tmp_path):
    changes = {"attacks": [], "duration": 600, "traffic.on_for": 10, "traffic.off_for": 30}
    assert simulate(TINY, tmp_path, jobs=1, changes=changes).runs.packets_sent.mean() == pytest.approx(600, rel=0.25)


@pytest.mark.parametrize("name", ATTACKS)
def test_built_in_attacks_keep_the_contract(name):
    check_attack(ATTACKS[name])


@pytest.mark.parametrize("engine", ["simpy", pytest.param("ns3", marks=needs_ns3)])
def test_the_manuals_attack_is_short_and_runs_in_workers(tmp_path, engine):
    assert len(EXAMPLE.read_text().splitlines()) <= 20
    assert EXAMPLE.read_text() in (ROOT / "docs" / "guides.md").read_text()
    scenario = TINY | {"attacks": "delayed_blackhole", "topologies": 1}
    delivery = (
        simulate(scenario, tmp_path, engine=engine, jobs=2, plugins=[EXAMPLE]).runs.set_index("attack").delivery_ratio
    )
    assert delivery["delayed_blackhole"] < 0.7 * delivery["none"]
    check_attack(attack_classes([Plugin.read(EXAMPLE)])["delayed_blackhole"], [engine])


def test_check_attack_finds_faults():
    class Idle(Attack):
        pass

    class Unseeded(Attack):
        def on_data(self, node, packet):
            return Verdict.DROP if random.random() < 0.5 else None

    class Broken(Attack):
        def run(self, node):
            yield node.wait(np.ones(1)[2])

    for attack, message in ((Idle, "never forged"), (Unseeded, "two runs differ"), (Broken, "IndexError")):
        with pytest.raises(AssertionError, match=message):
            check_attack(attack)
    with pytest.raises(InputError, match="unknown setting"):
        check_attack(Idle, rate=1)
