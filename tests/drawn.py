"""Flying a small network that a test has drawn. The radio range is 3 km."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fanetlab.attacks import Attack
from fanetlab.collectors.measuring import observations
from fanetlab.core import read_plugins
from fanetlab.experiments.jobs.workers import Failure
from fanetlab.sim import Simulation
from fanetlab.topologies import AttackSpec, Scenario, Topology
from fanetlab.topologies.faults import Fault

KINDS = ("DATA", "RREQ", "RREP", "RERR", "RREP_ACK", "HELLO", "ICMP")
ACTIONS = ("CREATED", "SENT", "FORWARDED", "RECEIVED", "OVERHEARD", "DROPPED")
CHAIN = [(0, 0), (2, 0), (4, 0), (6, 0)]
FAR_AWAY = (50, 0)
NO_HELLO = {"enable_hello": False}


class Beacon(Attack):
    """Broadcasts a request for the last node, which is far away,, every 10 ms."""

    offset_us: float = 0

    def run(self, node):
        yield node.wait(0.1 + self.offset_us * 1e-6)
        while True:
            node.send_route_request(node.others[-1], ttl=1)
            yield node.wait(0.01)


@dataclass
class Flight:
    log: pd.DataFrame
    counts: np.ndarray
    links: pd.DataFrame
    routes: list
    actions: dict
    delays: np.ndarray

    def entries(self, action, kind, node=None):
        found = self.log[(self.log.action == action) & (self.log.kind == kind)]
        return found if node is None else found[found.node == node]

    def per_node(self, action, kind):
        return np.bincount(self.entries(action, kind).node, minlength=self.counts.shape[1]).tolist()


def fly(engine, places_km, *, duration=5, moves=(), packets=(), attackers=None, schedule=None, faults=(), **keys):
    """`moves` are (second, node, place): it is there a second later. `packets` are (time, source, destination).

    `faults` are (node, first second down, second back).
    """
    flights = np.zeros((int(duration) + 1, len(places_km), 3))
    flights[:, :, :2] = np.array(places_km) * 1000
    for second, node, place in moves:
        flights[second + 1 :, node, :2] = np.array(place) * 1000
    scenario = Scenario(uavs=len(places_km) - 1, duration=duration, **keys)
    topology = Topology(flights, faults=tuple(Fault(*fault) for fault in faults))
    with Simulation(scenario, topology, engine, plugins=read_plugins(scenario.plugins)) as simulation:
        logs, take_log = [], simulation.network.take_log

        def keep_log():
            logs.append(take_log().copy())
            return logs[-1]

        def send(time, source, destination):
            yield simulation.env.timeout(time)
            simulation.send_data(source, destination)

        simulation.network.take_log = keep_log
        for packet in packets:
            simulation.env.process(send(*packet))
        for node, attack in (attackers or {}).items():
            simulation.add_attacker(node, attack, AttackSpec(type=attack.name, **(schedule or {})))
        simulation.run()
        routes = [simulation.network.active_routes(node) for node in range(len(places_km))]
        actions, recorder = simulation.actions, simulation.recorder
    log = pd.DataFrame(np.concatenate(logs))
    log["kind"] = log.kind.map({getattr(observations, name): name for name in KINDS})
    log["action"] = log.action.map({getattr(observations, name): name for name in ACTIONS})
    log["second"] = log.time / 1e9
    links = pd.DataFrame(recorder.links[1]).assign(time=recorder.links[0])
    return Flight(log, recorder.counts, links, routes, actions, recorder.delays_s)


class Pilot:
    def __init__(self, engine, worker):
        self.engine, self.worker = engine, worker

    def attempt(self, *arguments, **options):
        from fanetlab.experiments.jobs.workers import ThisProcess

        engine = self.engine
        worker = self.worker if engine == "ns3" else ThisProcess()
        return worker.call(lambda _: fly(engine, *arguments, **options), None)

    def __call__(self, *arguments, **options):
        flight = self.attempt(*arguments, **options)
        assert not isinstance(flight, Failure), flight.traceback or flight.cause
        return flight
