"""Traffic classes, who may attack, and faults, against answers that can be worked out."""

import math
from collections import Counter

import numpy as np
import pytest
from support import SMALL

from fanetlab.core import InputError
from fanetlab.experiments import simulate
from fanetlab.sim import Simulation
from fanetlab.topologies import Flow, Plan, Scenario, Topology, build_topology, load_scenario

UAVS = range(1, 7)
CLOSE = SMALL | {"uavs": 6, "area": [1000, 1000, 100], "topologies": 1, "duration": 30, "attacks": []}


def scenario(**keys):
    return load_scenario(CLOSE | keys)


def ends(number=0, **own):
    return [flow[:2] for flow in build_topology(scenario(traffic=[{"name": "it", **own}]), number).flows]


def test_all_gives_each_uav_one_flow():
    assert ends(flows="all", direction="to_ground") == [(uav, 0) for uav in UAVS]
    assert ends(flows="all", direction="from_ground") == [(0, uav) for uav in UAVS]
    for number in range(10):
        pairs = ends(number, flows="all", direction="between_uavs")
        assert [source for source, _ in pairs] == list(UAVS)
        assert all(destination in UAVS and destination != source for source, destination in pairs)


@pytest.mark.parametrize("number", range(5))
def test_counted_flows_go_their_way_and_share_no_uav_while_one_is_free(number):
    traffic = [
        {"name": "up", "flows": 2},
        {"name": "down", "flows": 2, "direction": "from_ground"},
        {"name": "peers", "flows": 1, "direction": "between_uavs"},
    ]
    flows = build_topology(scenario(traffic=traffic), number).flows
    kinds = [(flow.traffic_class, flow.source == 0, flow.destination == 0) for flow in flows]
    assert kinds == [(0, False, True)] * 2 + [(1, True, False)] * 2 + [(2, False, False)]
    assert sorted(node for flow in flows for node in flow[:2] if node) == list(UAVS)
    assert sorted(ends(number, flows=6)) == [(uav, 0) for uav in UAVS]


def flown_over_one_hop(traffic, duration, flows):
    """Nodes 0 and 1 are 1.5 km apart. The classes of the packets, and the delays of those that arrive."""
    flights = np.zeros((duration + 1, 3, 3))
    flights[:, :, 0] = [0, 1500, 50_000]
    with Simulation(Scenario(uavs=2, duration=duration, traffic=traffic), Topology(flights, flows)) as simulation:
        return simulation.run().packet_classes, simulation.recorder.delays_s


def test_each_class_has_its_own_rate_and_size():
    traffic = [
        {"name": "small", "packet_size": 64, "packets_per_second": 0.5},
        {"name": "large", "packet_size": 1200, "packets_per_second": 2},
    ]
    classes, delays = flown_over_one_hop(traffic, 22, (Flow(0, 1, 2.3, 0), Flow(1, 0, 2.45, 1)))
    assert Counter(classes) == {0: 10, 1: 40}
    assert len(delays) == 50
    for number, size in enumerate([64, 1200]):
        # DIFS, the preamble, the payload with its headers at 11 Mbit/s, and the time of flight.
        microseconds = 50 + 192 + math.ceil((size + 64) * 8 / 11) + 5
        assert np.median(delays[np.equal(classes, number)]) * 1e6 == pytest.approx(microseconds, abs=0.01)


@pytest.mark.parametrize(("rate", "on_for", "off_for"), [(20, 1, 3), (0.5, 1, 1)])
def test_pauses_leave_their_share_of_the_packets(rate, on_for, off_for):
    """Some 2,500 bursts or more, so the count is known to about 2%."""
    traffic = [{"name": "video", "packets_per_second": rate, "on_for": on_for, "off_for": off_for}]
    classes, _ = flown_over_one_hop(traffic, 10_000, (Flow(1, 0, 1.0),))
    assert len(classes) == pytest.approx(10_000 * rate * on_for / (on_for + off_for), rel=0.07)


def test_classes_add_up_to_the_totals(tmp_path):
    traffic = [
        {"name": "up", "flows": "all", "packet_size": 1200, "packets_per_second": 2},
        {"name": "down", "flows": 2, "direction": "from_ground", "packet_size": 64},
    ]
    keys = {"traffic": traffic, "area": [7000, 7000, 100], "topologies": 3, "duration": 31}
    runs = simulate(CLOSE | keys, tmp_path, jobs=1).runs
    up, down = 6 * 2 * 30 * runs.delivery_ratio_up, 2 * 30 * runs.delivery_ratio_down
    assert (runs.packets_sent == 360 + 60).all()
    assert (runs.delivery_ratio_up != runs.delivery_ratio_down).any()
    np.testing.assert_allclose(up + down, runs.packets_delivered)
    seconds = up * runs.mean_delay_s_up.fillna(0) + down * runs.mean_delay_s_down.fillna(0)
    np.testing.assert_allclose(seconds, runs.mean_delay_s * runs.packets_delivered)


def test_any_draws_senders_as_often_as_others():
    swarm = scenario(attackers="any", traffic=[{"name": "up", "flows": 2}], mobility={"model": "random_waypoint"})
    topologies = [build_topology(swarm, number) for number in range(400)]
    assert all(sorted(own.eligible) == list(UAVS) for own in topologies)
    sends = [own.eligible[0] in {flow.source for flow in own.flows} for own in topologies]
    assert np.mean(sends) == pytest.approx(2 / 6, abs=0.07)  # three standard errors


def test_twins_share_their_faults_and_attackers_are_nested(tmp_path):
    keys = {"attackers": "any", "traffic": [{"name": "up", "flows": "all"}], "attacks": ["blackhole", "flooding"]}
    keys |= {"attacker_ratios": [0.2, 0.5], "faults": {"reboots_per_hour": 120, "outage": 7, "losses_per_hour": 60}}
    dataset = simulate(CLOSE | keys, tmp_path, jobs=1)
    few, many = (
        set(map(tuple, own)) for _, own in dataset.runs.query("attack != 'none'").groupby("attacker_ratio").attackers
    )
    assert (len(few), len(many)) == (1, 1)
    assert set(*few) < set(*many)

    recorded = dataset.table("topologies").iloc[0]
    faults = list(zip(recorded.fault_nodes, recorded.fault_starts_s, recorded.fault_ends_s, strict=True))
    grid = [(time, node) for time in range(5, 35, 5) for node in range(7)]
    up = [(time, node) for time, node in grid if not any(n == node and a <= time < b for n, a, b in faults)]
    assert len(up) < len(grid) == len(dataset.table("reach"))
    for run in dataset.run_names:
        assert list(dataset.table("windows", ["time", "node"], [run]).itertuples(index=False)) == up
        assert set(dataset.table("links", ["time", "node"], [run]).itertuples(index=False)) <= set(up)
    assert dataset.runs.packets_sent.nunique() == 1


def faults_of(duration, **faults):
    swarm = scenario(uavs=400, duration=duration, faults=faults, mobility={"model": "random_waypoint", "speed": 1})
    return build_topology(swarm, 0).faults


def test_reboots_come_at_their_rate_while_a_uav_is_up():
    faults = faults_of(1800, reboots_per_hour=20, outage=30)
    hours_up = (400 * 1800 - sum(min(fault.end, 1800) - fault.start for fault in faults)) / 3600
    assert len(faults) / hours_up == pytest.approx(20, rel=0.05)
    assert {fault.end - fault.start for fault in faults} == {30}
    assert 0 not in {fault.node for fault in faults}


@pytest.mark.parametrize("reboots_per_hour", [0, 20])
def test_losses_come_at_their_rate_and_are_final(reboots_per_hour):
    faults = faults_of(1800, losses_per_hour=2, reboots_per_hour=reboots_per_hour)
    lost = {fault.node: fault.start for fault in faults if fault.end == math.inf}
    assert len(lost) / 400 == pytest.approx(1 - math.exp(-1), abs=0.07)
    assert all(fault.start <= lost.get(fault.node, math.inf) for fault in faults)


def test_a_longer_flight_begins_with_the_faults_of_a_shorter_one():
    short, long = (faults_of(seconds, reboots_per_hour=60, losses_per_hour=20) for seconds in (100, 300))
    assert len(short) > 400
    assert list(short) == [fault for fault in long if fault.start < 100]


def one_class(**own):
    return {"traffic": [{"name": "video", **own}]}


def fading(**keys):
    return {"radio": {"model": "log_distance", **keys}}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        (one_class(flows=7), "traffic.*flows"),
        (one_class(flows=-1), "traffic.*flows"),
        (one_class(flows="many"), "traffic.*flows"),
        (one_class(direction="sideways"), "traffic.*direction"),
        (one_class(packet_size=5000), "traffic.*packet_size"),
        (one_class(packets_per_second=0), "traffic.*packets_per_second"),
        (one_class(packets_per_second=2000, packet_size=1200), "traffic.*packets_per_second"),
        (one_class(on_for=0), "traffic.*on_for"),
        (one_class(off_for=-1), "traffic.*off_for"),
        (one_class(off_for=math.inf), "traffic.*off_for"),
        (one_class(connections=3), "traffic.*connections"),
        (one_class(name="a/b"), "traffic.*name"),
        ({"traffic": [{"flows": 1}]}, "traffic.*name"),
        ({"traffic": [{"name": "video"}] * 2}, "traffic.*video"),
        (one_class(flows="all") | {"attacks": "blackhole", "attacker_ratios": 0.5}, "attackers: any"),
        ({"attackers": "some"}, "attackers"),
        ({"radio": {"model": "two_ray"}}, "radio.model"),
        ({"radio": {"nakagami_m": 3}}, "radio.*nakagami_m"),
        ({"radio": {"exponent": 3}}, "radio.*exponent"),
        (fading(nakagami_m=0.1), "radio.nakagami_m"),
        (fading(exponent=1), "radio.exponent"),
        (fading(nakagami_m=1, range=20_000), "radio.*range"),
        ({"faults": {"reboots_per_hour": -1}}, "faults.reboots_per_hour"),
        ({"faults": {"losses_per_hour": 1e6}}, "faults.losses_per_hour"),
        ({"faults": {"outage": 0}}, "faults.outage"),
        ({"faults": {"outage": 2.5}}, "faults.outage"),
    ],
)
def test_an_impossible_setting_gets_one_message_that_names_its_key(keys, named):
    with pytest.raises(InputError, match=named) as refusal:
        Plan(scenario(**keys))
    assert len(str(refusal.value).splitlines()) == 1
