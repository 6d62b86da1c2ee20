import numpy as np
import pytest

from fanetlab.core import InputError
from fanetlab.topologies import Plan, Scenario, Topology, build_topology, hops_to_ground, load_scenario
from fanetlab.topologies.faults import Fault

SWARM = {"uavs": 40, "neighbours": 8, "area": [0, 0, 100], "radio": {"range": 400}, "mobility": {"speed": 20}}
SWARM |= {"duration": 600, "attacks": []}


def counted_neighbours(scenario, topology):
    places = build_topology(scenario, topology).flights[::30]
    in_range = np.linalg.norm(places[:, 1:, None] - places[:, None], axis=-1) <= scenario.radio.range
    return in_range.sum(axis=-1).mean() - 1


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"uavs": 12, "neighbours": 5},
        {"uavs": 200, "neighbours": 6},
        {"area": [0, 0, 900]},
        {"area": [0, 0, 0], "neighbours": 25},
        {"mobility": {"model": "random_waypoint", "speed": 20}},
    ],
)
def test_a_uav_has_about_as_many_neighbours_as_asked(changes):
    asked = SWARM | changes
    scenario = load_scenario(asked)
    assert scenario.area[0] == scenario.area[1] and scenario.area[2] == asked["area"][2]
    assert np.mean([counted_neighbours(scenario, n) for n in range(8)]) == pytest.approx(asked["neighbours"], rel=0.1)


def test_each_topology_gets_the_area_that_suits_its_draws():
    vary = {"uavs": {"between": [30, 90]}, "radio.range": {"log_between": [100, 1000]}}
    runs = list(Plan(load_scenario(SWARM | {"vary": vary, "topologies": 6})).runs())
    assert len({run.scenario.area for run in runs}) == 6
    assert [counted_neighbours(run.scenario, run.topology) for run in runs] == pytest.approx([8] * 6, rel=0.15)


def test_a_stored_scenario_keeps_its_area():
    stored = load_scenario(SWARM).model_dump(mode="json")
    assert Scenario.parse(stored).area == (1380, 1380, 100)  # datasets rely on it: their flights are made anew from it


def test_an_area_that_is_set_takes_the_place_of_neighbours():
    assert load_scenario(SWARM, {"area": [900, 800, 50]}).area == (900, 800, 50)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"neighbours": 40}, "neighbours: 40 UAVs cannot have 40"),
        ({"area": [0, 0, 9000]}, "neighbours: 40 UAVs over a height of 9000 m"),
        ({"mobility": {"model": "formation"}}, "neighbours: in a formation"),
        ({"sweep": {"area": [[900, 900, 50]]}}, "`neighbours` decides the area"),
        ({"vary": {"uavs": {"one_of": [6]}}}, "topology 0 draws uavs = 6: neighbours: 6 UAVs cannot"),
        ({"neighbours": 0.3}, "disconnected.*Raise `neighbours`"),
    ],
)
def test_impossible_neighbours_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Plan(load_scenario(SWARM | changes))


def test_no_path_leads_through_or_to_a_node_that_is_down():
    """0 - 1 - 2 - 3, with 1 down in seconds 2 and 3, and 3 lost from second 5."""
    chain = np.tile([[100.0 * node, 0, 0] for node in range(4)], (7, 1, 1))
    hops = hops_to_ground(Topology(chain, faults=(Fault(1, 2, 4), Fault(3, 5, np.inf))), 120, [1, 2, 4, 6])
    np.testing.assert_array_equal(hops, [[0, 1, 2, 3], [0, *[np.nan] * 3], [0, 1, 2, 3], [0, 1, 2, np.nan]])
