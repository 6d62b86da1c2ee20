"""Traces of small drawn swarms, whose fate is known."""

import numpy as np
from support import TINY

from fanetlab.attacks.blackhole import Blackhole
from fanetlab.sim import Simulation
from fanetlab.sim.trace import CAUSES, Trace
from fanetlab.topologies import AttackSpec, Flow, Scenario, Topology


def test_losses_lie_with_the_blackhole_and_with_the_node_that_has_no_route():
    """0 - 1 - 2 - 3, and 4 far away. 3 and 4 send to 0."""
    flights = np.zeros((61, 5, 3))
    flights[:, :, 0] = [0, 2000, 4000, 6000, 50_000]
    topology = Topology(flights, (Flow(3, 0, 0.5, 0), Flow(4, 0, 0.5, 0)))
    with Simulation(Scenario(uavs=4, duration=60), topology) as simulation:
        simulation.add_attacker(1, Blackhole(), AttackSpec(type="blackhole", start=40))
        trace = Trace(simulation)
        simulation.run()
    assert trace.hops.groupby(["peer", "node"]).size().to_dict() == {(3, 2): 60, (2, 1): 60, (1, 0): 40}
    losses = trace.losses.assign(cause=np.array(CAUSES)[trace.losses.cause])
    assert losses.groupby("node").size().to_dict() == {1: 20, 4: 60}
    assert set(losses.query("node == 1").cause) == {"dropped by an attacker"}
    assert losses.query("node == 1").time.min() > 40
    assert set(losses.query("node == 4").cause) == {"no route", "stranded"}


def test_every_packet_arrives_or_is_lost_once_and_a_trace_changes_nothing():
    changes = {"attacks": ["replay", "data_flood", "jammer", "wormhole"], "faults": {"reboots_per_hour": 200}}
    for attack in changes["attacks"]:
        with (
            Simulation.of(TINY, 0, attack, changes=changes) as plain,
            Simulation.of(TINY, 0, attack, changes=changes) as traced,
        ):
            trace = Trace(traced)
            assert traced.run().windows.equals(plain.run().windows)
            actions = plain.actions
        assert len(trace.losses) == plain.packets_sent - len(plain.recorder.delivered) > 0
        assert trace.hops.made_up.any() == (attack == "data_flood")
        assert (trace.deeds.what == "jammed").sum() >= actions["jam_bursts"]
        assert (trace.deeds.what == "opened").sum() == actions["tunnels_opened"]
