"""The flows' packets are handed to the network ahead of time, which nobody may notice."""

import numpy as np
import pytest
from support import needs_ns3

from fanetlab.attacks import Attack
from fanetlab.sim import Simulation, timetable
from fanetlab.topologies import Flow, Scenario, Topology

ENGINES = ["simpy", pytest.param("ns3", marks=needs_ns3)]


def chain(engine, **traffic):
    """Node 2 reaches the ground station through node 1, from 1.25 s on."""
    flights = np.zeros((21, 3, 3))
    flights[:, :, 0] = [0, 2500, 5000]
    scenario = Scenario(uavs=2, duration=20, traffic={"connections": 1, "packets_per_second": 2} | traffic)
    return Simulation(scenario, Topology(flights, (Flow(2, 0, 1.25), Flow(0, 1, 1.4))), engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_only_packets_that_have_left_count_as_sent(engine):
    with chain(engine) as simulation:
        simulation.step()
        assert simulation.packets_sent == 8 + 8
    assert simulation.packets_sent == 16
    created = simulation.recorder.packets["created"] / 1e9
    np.testing.assert_allclose(created, np.sort([start + n / 2 for start in (1.25, 1.4) for n in range(8)]))


@pytest.mark.parametrize("engine", ENGINES)
def test_what_a_hook_puts_off_comes_before_the_next_packet(engine):
    counts = []

    class Counting(Attack):
        def on_data(self, node, packet):
            node.after(0.001, lambda: counts.append((node.now, simulation.packets_sent)))

    with chain(engine) as simulation:
        simulation.add_attacker(1, Counting())
        simulation.run()
    assert len(counts) > 30
    assert all(sent == (now - 1.25) // 0.5 + (now - 1.4) // 0.5 + 2 for now, sent in counts)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_size_of_a_batch_changes_nothing(engine, monkeypatch):
    def flown():
        with chain(engine, packets_per_second=20, on_for=1, off_for=1) as simulation:
            return simulation.run().recorder.packets.tolist(), simulation.recorder.counts.tolist()

    whole = flown()
    monkeypatch.setattr(timetable, "PACKETS_AT_ONCE", 7)
    assert len(whole[0]) > 100
    assert flown() == whole
