import numpy as np
import pytest

from fanetlab.core import InputError
from fanetlab.topologies import Plan, build_topology, load_scenario

SMALL = {"uavs": 12, "area": [900, 900, 50], "radio": {"range": 500}, "duration": 20, "topologies": 4}
SMALL |= {"traffic": {"connections": 2}, "attacks": ["blackhole", "flooding"], "attacker_ratios": 0.2}
SIZE, SPEED = {"uavs": {"between": [10, 13]}}, {"mobility.speed": {"log_between": [1, 100]}}
BOOST = {"attacks.blackhole.boost": {"between": [1, 60]}}


def scenario(vary, **keys):
    return load_scenario(SMALL | {"vary": vary} | keys)


def test_draws_follow_their_distributions_independently():
    varied = scenario(SIZE | SPEED | {"radio.range": {"between": [400, 600]}, "faults": {"one_of": [None, {}, {}]}})
    drawn = {key: np.array([varied.drawn(n)[key] for n in range(4000)]) for key in varied.vary}
    assert np.bincount(drawn["uavs"])[10:] / 4000 == pytest.approx([0.25] * 4, abs=0.03)
    assert np.quantile(drawn["mobility.speed"], [0.25, 0.5]) == pytest.approx([10**0.5, 10], rel=0.12)
    assert np.quantile(drawn["radio.range"], [0, 0.25, 1]) == pytest.approx([400, 450, 600], abs=6)
    assert (drawn["radio.range"] % 1 > 0).mean() > 0.99
    assert np.mean([faults is None for faults in drawn["faults"]]) == pytest.approx(1 / 3, abs=0.03)
    assert abs(np.corrcoef(drawn["uavs"], drawn["radio.range"])[0, 1]) < 0.05


def test_only_the_seed_the_topology_and_the_key_decide_a_draw():
    def speeds(vary, **keys):
        return [scenario(vary, **keys).of_topology(n).mobility.speed for n in range(4)]

    assert speeds(SPEED) == speeds(SIZE | SPEED, stream=3, topologies=9) != speeds(SPEED, seed=2)
    assert speeds(SPEED) == speeds({"Mobility": {"speed": {"log-between": [1.0, 100.0]}}})


def test_twins_and_swept_values_share_their_topologys_draws():
    runs = list(Plan(scenario(SPEED | BOOST, sweep={"radio.range": [500, 600]})).runs())
    assert len({(run.topology, run.scenario.mobility.speed) for run in runs}) == 4
    assert len({run.scenario.mobility.speed for run in runs}) == 4
    boosts = {run.attack.settings["boost"] for run in runs if run.attack_name == "blackhole"}
    assert len(boosts) > 1 and boosts <= set(range(1, 61))


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"seed": {"between": [1, 5]}}, "seed cannot vary"),
        ({"engine": {"one_of": ["ns3", "simpy"]}}, "engine cannot vary"),
        ({"attacks.blackhole.type": {"one_of": ["sinkhole"]}}, "attacks.blackhole.type cannot vary"),
        ({"uavs": {"between": [20, 10]}}, "vary.uavs: give the lower end first"),
        ({"uavs": {"between": [1, 500]}}, "vary: uavs: should be greater than or equal to 2"),
        ({"uavs": {"between": [10.5, 20]}}, "vary: uavs: should be a valid integer"),
        ({"uavs": {"between": ["few", 20]}}, "vary.uavs.between: give two numbers"),
        ({"uavs": [10, 20]}, "vary.uavs: give {between"),
        ({"uavs": {"betwen": [10, 20]}}, "did you mean 'between'"),
        ({"uavs": {"between": [10, 20], "one_of": [10]}}, "exactly one"),
        ({"mobility.speed": {"log_between": [0, 5]}}, "above 0"),
        ({"mobility.sped": {"between": [1, 5]}}, "did you mean 'speed'"),
        ({"mobility.model": {"one_of": ["gauss_markov", "levy"]}}, "vary: mobility.model: .*levy"),
        ({"attacks.blackhole.bost": {"between": [1, 5]}}, "vary: attacks.blackhole.bost: .*did you mean 'boost'"),
        ({"attacks.sinkhole.boost": {"between": [1, 5]}}, "vary: attacks.sinkhole.boost: "),
        ({"attacks.blackhole.start": {"between": [30, 50]}}, r"topology 0 draws attacks.blackhole.start = .*after"),
        ({"uavs": {"one_of": [2]}}, "topology 0 draws uavs = 2: attacker_ratios"),
        ({"radio.range": {"between": [10, 20]}}, r"topology 0 draws radio.range = 1\d.*disconnected"),
    ],
)
def test_an_impossible_range_or_draw_gets_one_message(vary, message):
    with pytest.raises(InputError, match=message):
        Plan(scenario(vary))


def test_three_uavs_are_enough_for_two_flows_to_the_ground_and_an_attacker():
    assert {run.scenario.eligible_count for run in Plan(scenario({"uavs": {"one_of": [3]}})).runs()} == {1}


def test_a_late_topologys_draw_is_checked_too():
    firsts = []
    for seed in (1, 2, 3):
        varied = scenario({"radio.range": {"one_of": [500] * 30 + [10]}}, topologies=300, seed=seed)
        firsts.append(next(n for n in range(300) if varied.drawn(n)["radio.range"] == 10))
        with pytest.raises(InputError, match=f"topology {firsts[-1]} draws radio.range = 10"):
            Plan(varied)
    assert max(firsts) > 3


def test_a_key_cannot_be_both_drawn_and_swept():
    with pytest.raises(InputError, match="uavs is under both"):
        scenario(SIZE, sweep={"uavs": [10, 12]})


@pytest.mark.parametrize(
    ("changes", "dropped"),
    [
        ({"uavs": 11}, SIZE),
        ({"vary.uavs": None}, SIZE),
        ({"vary.uavs.between": [11, 12]}, {}),
        ({"mobility": {"speed": 3}}, SPEED),
        ({"mobility": {"model": "random_waypoint"}}, {}),
        ({"attacks.blackhole.boost": 3}, BOOST),
        ({"attacks": "flooding"}, BOOST),
        ({"attacks": {"type": "blackhole", "boost": 3}}, BOOST),
        ({"attacks": ["blackhole"]}, {}),
    ],
)
def test_a_key_that_is_set_is_no_longer_drawn(changes, dropped):
    vary = SIZE | SPEED | BOOST
    assert scenario(vary).changed(changes).vary.keys() == vary.keys() - dropped.keys()


def test_a_key_inside_a_drawn_section_cannot_be_set_in_vain():
    with pytest.raises(InputError, match="draws all of radio"):
        scenario({"radio": {"one_of": [{"range": 500}, {"range": 600}]}}).changed({"radio.range": 700})


def test_a_topology_built_alone_has_its_own_draws():
    varied = scenario({"uavs": {"between": [20, 40]}})
    assert [build_topology(varied, n).flights.shape[1] - 1 for n in range(4)] == [
        varied.drawn(n)["uavs"] for n in range(4)
    ]
