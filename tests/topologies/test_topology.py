import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fanetlab.topologies import Scenario, Topology, build_topology, hops_to_ground, load_scenario, measure_connectivity

sides = st.floats(0, 20_000)


@given(st.integers(0, 2**32), st.tuples(sides, sides, sides), st.floats(0, 400), st.floats(0, 1))
def test_flights_stay_in_bounds_and_under_speed(seed, area, speed, alpha):
    scenario = Scenario(seed=seed, uavs=5, area=area, duration=60, mobility={"speed": speed, "alpha": alpha})
    flights = build_topology(scenario, 0).flights
    assert np.all((flights >= 0) & (flights <= area))
    assert np.linalg.norm(np.diff(flights, axis=0), axis=-1).max() <= 1.6 * speed + 1e-6


def test_swarm50_turns_climbs_and_keeps_its_speed():
    flights = build_topology(Scenario(), 0).flights
    steps = np.diff(flights[:, 1:], axis=0)
    assert np.linalg.norm(steps, axis=-1).mean() == pytest.approx(100, rel=0.02)
    turns = np.abs(np.angle((steps[1:, :, 0] + 1j * steps[1:, :, 1]) / (steps[:-1, :, 0] + 1j * steps[:-1, :, 1])))
    assert 0.1 < np.median(turns) < 0.4
    assert np.median(np.ptp(flights[:, 1:, 2], axis=0)) > 250
    assert np.all(flights[:, 0] == (6000, 6000, 0))


def test_memory_of_the_speed_is_alpha():
    scenario = Scenario(area=(1e6, 1e6, 1e6), mobility={"alpha": 0.6})
    speed = np.linalg.norm(np.diff(build_topology(scenario, 0).flights[:, 1:], axis=0), axis=-1)
    assert np.corrcoef(speed[1:].ravel(), speed[:-1].ravel())[0, 1] == pytest.approx(0.6, abs=0.02)


def test_flights_depend_only_on_seed_number_and_mobility():
    base = build_topology(Scenario(duration=100), 3)
    changes = {
        "duration": 5,
        "engine": "ns3",
        "radio.range": 900,
        "topologies": 4,
        "attacks": [],
        "stream": 7,
    }
    other = build_topology(load_scenario(changes=changes), 3)
    assert (other.fingerprint, other.flows, other.eligible) == (base.fingerprint, base.flows, base.eligible)
    assert np.array_equal(other.flights, base.flights[: len(other.flights)])
    others = [(Scenario(), 4), (Scenario(seed=2), 3), (Scenario(mobility={"speed": 99}), 3)]
    assert len({base.fingerprint, *(build_topology(*of).fingerprint for of in others)}) == 4


@given(st.integers(0, 1000), st.integers(2, 60), st.integers(0, 30), st.integers(0, 5))
def test_attackers_are_never_ends_of_flows(seed, uavs, connections, to_ground):
    traffic = {"connections": connections, "to_ground": to_ground}
    topology = build_topology(Scenario(seed=seed, uavs=uavs, duration=5, traffic=traffic), 0)
    ends = {node for flow in topology.flows for node in flow[:2]}
    assert len(topology.flows) == connections
    assert all(flow.source not in (0, flow.destination) for flow in topology.flows)
    assert sum(flow.destination == 0 for flow in topology.flows) == min(to_ground, connections)
    assert sorted(topology.eligible) == sorted(set(range(1, uavs + 1)) - ends)


def test_halves_round_up():
    scenario = Scenario()
    assert [scenario.attacker_count(ratio) for ratio in (0.05, 0.1, 0.15, 0.25, 0.29)] == [3, 5, 8, 13, 15]


def test_neighbours_match_geometry():
    """Two uniform points in a unit square lie within r of each other with chance πr² - 8r³/3 + r⁴/2."""
    r = 3000 / 12_000
    expected = 400 * (np.pi * r**2 - 8 * r**3 / 3 + r**4 / 2)
    assert measure_connectivity(Scenario(uavs=400)).neighbours == pytest.approx(expected, rel=0.03)
    assert measure_connectivity(load_scenario("as-printed")).connected_pairs < 0.005


def test_hops_to_ground_in_a_chain_that_breaks():
    flights = np.zeros((3, 4, 3))
    flights[:, :, 0] = [0, 2000, 4000, 6000]
    flights[2, 2, 1] = 9000
    hops = hops_to_ground(Topology(flights), 3000, [1, 2])
    np.testing.assert_array_equal(hops, [[0, 1, 2, 3], [0, 1, np.nan, np.nan]])
