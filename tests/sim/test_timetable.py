"""The flows' packets are handed to the network ahead of time, which nobody may notice."""

import sys
from unittest import mock

import cloudpickle
import numpy as np
import pytest
from support import needs_ns3

from fanetlab.attacks import Attack
from fanetlab.sim import Simulation, timetable
from fanetlab.topologies import Flow, Scenario, Topology

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the ns-3 worker cannot import this file


@pytest.fixture(params=["simpy", pytest.param("ns3", marks=needs_ns3)])
def on_engine(request, ns3_worker):
    return lambda flight: ns3_worker.call(flight, "ns3") if request.param == "ns3" else flight("simpy")


def chain(engine, **traffic):
    """Node 2 reaches the ground station through node 1, from 1.25 s on."""
    flights = np.zeros((21, 3, 3))
    flights[:, :, 0] = [0, 2500, 5000]
    scenario = Scenario(uavs=2, duration=20, traffic={"connections": 1, "packets_per_second": 2} | traffic)
    return Simulation(scenario, Topology(flights, (Flow(2, 0, 1.25), Flow(0, 1, 1.4))), engine)


def test_only_packets_that_have_left_count_as_sent(on_engine):
    def one_window(engine):
        with chain(engine) as simulation:
            simulation.step()
            while_open = simulation.packets_sent
        return while_open, simulation.packets_sent, simulation.recorder.packets["created"] / 1e9

    while_open, once_closed, created = on_engine(one_window)
    assert while_open == once_closed == 8 + 8
    np.testing.assert_allclose(created, np.sort([start + n / 2 for start in (1.25, 1.4) for n in range(8)]))


def test_what_a_hook_puts_off_comes_before_the_next_packet(on_engine):
    def counted(engine):
        class Counting(Attack):
            def on_data(self, node, packet):
                node.after(0.001, lambda: counts.append((node.now, simulation.packets_sent)))

        counts = []
        with chain(engine) as simulation:
            simulation.add_attacker(1, Counting())
            simulation.run()
        return counts

    counts = on_engine(counted)
    assert len(counts) > 30
    assert all(sent == (now - 1.25) // 0.5 + (now - 1.4) // 0.5 + 2 for now, sent in counts)


def test_the_size_of_a_batch_changes_nothing(on_engine):
    def flown(packets):
        def flight(engine):
            with (
                mock.patch.object(timetable, "PACKETS_AT_ONCE", packets),
                chain(engine, packets_per_second=20, on_for=1, off_for=1) as simulation,
            ):
                return simulation.run().recorder.packets.tolist(), simulation.recorder.counts.tolist()

        return on_engine(flight)

    whole = flown(10_000)
    assert len(whole[0]) > 100
    assert flown(7) == whole
