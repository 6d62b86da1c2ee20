"""Whole runs: repeatability, conservation, and the kernel without its compiler."""

import gc
import hashlib
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

from fanetlab.attacks import attack_classes
from fanetlab.collectors.measuring.observations import CREATED, DATA, DROPPED, RECEIVED
from fanetlab.sim import Simulation
from fanetlab.topologies import build_topology, load_scenario


def summary_of(engine, topology=0, collect=True, attack="sinkhole", **changes):
    """A digest of the final route tables and of every packet that was logged."""

    scenario = load_scenario(TINY, changes)
    topology = build_topology(scenario, topology)
    with Simulation(scenario, topology, engine, collect) as simulation:
        logs, take_log = [], simulation.network.take_log
        simulation.network.take_log = lambda: logs.append(take_log().copy()) or logs[-1]
        simulation.add_attacker(topology.eligible[0], attack_classes()[attack]())
        simulation.run().network.take_log()
        routes = [simulation.network.active_routes(node) for node in range(scenario.nodes)]
    return hashlib.sha256(repr((np.concatenate(logs).tolist(), routes)).encode()).hexdigest()


@pytest.fixture
def summary(fly):
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    engine = fly.engine
    if engine == "simpy":
        return lambda **options: summary_of(engine, **options)
    return lambda **options: fly.worker.call(lambda _: summary_of(engine, **options), None)


def test_a_run_does_not_depend_on_the_one_before(summary):
    alone = summary()
    assert isinstance(alone, str)
    assert summary(topology=1, attack="flooding", uavs=20, aodv={"hello_interval": 0.5}) != alone
    assert summary() == alone
    assert summary(stream=1) != alone


def test_collecting_does_not_change_a_run(summary):
    assert summary(collect=False) == summary() == summary(window=0.5)


def test_a_finished_run_frees_its_tables_without_the_garbage_collector():
    scenario = load_scenario(TINY)
    gc.disable()
    try:
        with Simulation(scenario, build_topology(scenario, 0)) as simulation:
            simulation.add_attacker(1, attack_classes()["flooding"]())
            tables = [weakref.ref(simulation.run().recorder), weakref.ref(simulation.network._net)]
        del simulation
        assert [table() for table in tables] == [None, None]
    finally:
        gc.enable()


def test_kernel_runs_the_same_uncompiled():
    program = f"import runpy; print(runpy.run_path({__file__!r})['summary_of']('simpy', duration=8))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    plain = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False
    )
    assert plain.stdout.strip() == summary_of("simpy", duration=8), plain.stderr


@given(
    seed=st.integers(0, 1000),
    attack=st.sampled_from(["sinkhole", "blackhole", "flooding"]),
    rate=st.sampled_from([1, 11]),
    load=st.sampled_from([1, 20, 600]),
    side=st.sampled_from([500, 6000, 12_000]),
)
def test_no_packet_or_memory_is_lost_or_made(seed, attack, rate, load, side):
    changes = {"seed": seed, "duration": 10, "radio.rate_mbps": rate, "traffic.packets_per_second": load}
    scenario = load_scenario(TINY, changes | {"area": [side, side, 100]})
    topology = build_topology(scenario, 0)
    with Simulation(scenario, topology, collect=False) as simulation:
        for node in topology.eligible[:3]:
            simulation.add_attacker(node, attack_classes()[attack](**({"burst": 400} if attack == "flooding" else {})))
        log, net = simulation.run().network.take_log(), simulation.network._net
        data = log[log["kind"] == DATA]
        arrived = data["sequence"][(data["action"] == RECEIVED) & (data["node"] == data["destination"])]
        assert len(set(arrived)) == len(arrived)
        waiting = int(net.radios["queued"].sum() + net.routers["buffered"].sum())
        unexplained = set(data["sequence"][data["action"] == CREATED]) - set(arrived)
        assert len(unexplained - set(data["sequence"][data["action"] == DROPPED])) <= waiting
        # A packet in use is queued, buffered, or carried by an event.
        assert waiting <= len(net.packets) - 1 - net.status.free_packets <= waiting + net.status.events
        assert np.all(np.diff(log["time"]) > -20_000)
