"""One run: traffic, attackers and collectors as SimPy processes over either network."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Self

from ..attacks import Attack
from ..collectors import Collector
from ..collectors.catalogue import choose
from ..collectors.measuring.meter import Snapshot
from ..collectors.measuring.observations import MADE_UP, nanoseconds
from ..collectors.measuring.recorder import Recorder
from ..topologies import AttackSpec, Flow, Scenario, Topology
from ..topologies.topology import Draw, random_stream
from .agent import ACTIONS, Agent, Coalition, Process
from .clock import Clock
from .kernel.network import SimpyNetwork
from .network import Network
from .ns3 import Ns3Network

NETWORKS = {"ns3": Ns3Network, "simpy": SimpyNetwork}


class Simulation:
    """A swarm ready to fly. Add attackers, or processes of your own to `env`, then call `run`.

    Use it in a `with` block: ns-3 holds one simulation per process.
    """

    def __init__(
        self,
        scenario: Scenario,
        topology: Topology,
        engine: str = "simpy",
        collect: bool = True,
        collectors: Sequence[Collector] | None = None,
    ) -> None:
        """`collectors` take the place of the scenario's, which are looked up without plug-ins."""
        collectors = choose(scenario.collectors).collectors if collectors is None else collectors
        self.scenario, self.topology = scenario, topology
        if topology.flights.shape[1] != scenario.nodes:
            raise ValueError(f"the topology has {topology.flights.shape[1]} nodes, the scenario {scenario.nodes}")
        # Attacked runs draw the same numbers as their clean twin until the attack begins.
        rng = random_stream(scenario, topology.number, Draw.NETWORK, scenario.stream)
        self.network: Network = NETWORKS[engine](scenario, topology, rng)
        self.attackers: dict[int, Agent] = {}
        packet_rate = sum(scenario.traffic_classes[flow.traffic_class].packets_per_second for flow in topology.flows)
        self.env = Clock(self.network, lambda node, packet: self.attackers[node].judge(packet), packet_rate)
        self.packet_classes: list[int] = []
        """The traffic class of each data packet so far. A packet's id is its position, counted from 1."""
        self._coalition = Coalition(
            self.network, self.env, topology, scenario.aodv.net_diameter, self.packet_classes, self.attackers
        )
        self.recorder = Recorder(scenario, topology, collectors)
        self._measures_radios = bool(collectors)
        if collectors:
            self.network.measure_radios()
        self._own = [self._send(flow, number) for number, flow in enumerate(topology.flows)]
        self._own += [self._collect()] if collect else []
        processes = [self.env.process(generator) for generator in self._own]
        self._collecting = processes[-1:] if collect else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.network.close()
        # Break the cycles, so that a run's tables go now and not at the next full garbage collection.
        for generator in self._own:
            generator.close()
        for part in (self.network, self.env, *self.attackers.values()):
            vars(part).clear()

    def add_attacker(self, node: int, attack: Attack, schedule: AttackSpec | None = None) -> None:
        """Run `attack` on `node`, throughout or from the `start` to the `stop` of `schedule`."""
        self._check_nodes(node)
        rng = random_stream(self.scenario, self.topology.number, Draw.ATTACKER, self.scenario.stream, node)
        schedule = schedule or AttackSpec(type=attack.name)
        self.attackers[node] = Agent(node, attack, schedule, self._coalition, rng)

    def send_data(self, source: int, destination: int, traffic_class: int = 0) -> None:
        """Hand one packet to `source`. It counts towards the delivery ratio."""
        self._check_nodes(source, destination)
        self.packet_classes.append(traffic_class)
        size = self.scenario.traffic_classes[traffic_class].packet_size
        self.network.send_data(source, destination, len(self.packet_classes), size)

    @property
    def packets_sent(self) -> int:
        return len(self.packet_classes) - self.packet_classes.count(MADE_UP)

    def run(self) -> Self:
        """Fly to the end of the scenario's duration."""
        # `until=duration` would stop short of the last window's snapshot.
        end = self.env.timeout(self.scenario.duration - self.env.now)
        self.env.run(self.env.all_of([end, *self._collecting]))
        if self._collecting:
            self.observe(self.scenario.duration)  # deliveries after the last whole window
        return self

    @property
    def actions(self) -> dict[str, int]:
        """What all attackers did together, and how many did nothing."""
        total = sum((attacker.actions for attacker in self.attackers.values()), Counter())
        idle = sum(not attacker.actions.total() for attacker in self.attackers.values())
        return {action: total[action] for action in ACTIONS} | {"idle_attackers": idle}

    def _check_nodes(self, *nodes: int) -> None:
        if min(nodes) < 0 or max(nodes) >= self.network.size or len(set(nodes)) < len(nodes):
            raise ValueError(f"expected different nodes from 0 to {self.network.size - 1}, not {nodes}")

    def _send(self, flow: Flow, number: int) -> Process:
        source, destination, start, traffic_class = flow
        self._check_nodes(source, destination)
        traffic, timeout, send = self.scenario.traffic_classes[traffic_class], self.env.timeout, self.network.send_data
        size, classes, is_down = traffic.packet_size, self.packet_classes, self.topology.is_down[:, source].tolist()
        never_fails = not any(is_down)
        interval, rng = (
            1 / traffic.packets_per_second,
            random_stream(self.scenario, self.topology.number, Draw.PAUSES, number),
        )
        yield timeout(start)
        resumes = 0.0  # in intervals. The packet clock ticks on through pauses, so short bursts are not rounded up.
        while True:
            pauses = resumes + rng.exponential(traffic.on_for) / interval if traffic.off_for else sys.maxsize
            for _ in range(math.ceil(resumes), math.ceil(pauses)):
                if never_fails or not is_down[int(self.env.now)]:
                    classes.append(traffic_class)
                    send(source, destination, len(classes), size)
                yield timeout(interval)
            resumes = pauses + rng.exponential(traffic.off_for) / interval
            yield timeout((math.ceil(resumes) - math.ceil(pauses)) * interval)

    def _collect(self) -> Process:
        for time in self.recorder.snapshot_times:
            yield self.env.timeout(time - self.env.now)
            self.observe(time)

    def observe(self, time: float) -> None:
        """Show the recorder what has happened since it last looked."""
        radios = self.network.radios() if self._measures_radios else None
        network, packets = self.network, len(self.packet_classes)
        self.recorder.observe(Snapshot(nanoseconds(time), network.take_log(), *network.tables(), packets, radios))
