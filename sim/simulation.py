"""One run: traffic, attackers and collectors as SimPy processes over either network."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self

import pandas as pd
import simpy

from ..attacks import Attack, Defence, attack_classes
from ..attacks.node import lasting
from ..collectors import Collector
from ..collectors.catalogue import choose
from ..collectors.measuring.meter import Snapshot
from ..collectors.measuring.observations import MADE_UP, nanoseconds
from ..collectors.measuring.recorder import Recorder
from ..collectors.measuring.reports import Reports, joined
from ..core import InputError, Plugin, PluginsLike
from ..topologies import AttackSpec, Plan, RunSpec, Scenario, Topology, build_topology, load_scenario
from ..topologies.scenario.schema import ScenarioLike
from ..topologies.topology import Draw, random_stream
from .agent import ACTIONS, Agent, Coalition, Deed, Process
from .clock import Clock
from .kernel.network import SimpyNetwork
from .network import Network
from .ns3 import Ns3Network
from .timetable import Timetable

NETWORKS = {"ns3": Ns3Network, "simpy": SimpyNetwork}


def engine_in_process(scenario: Scenario) -> str:
    """Here `auto` is `simpy`, as ns-3 would be loaded into the user's own process."""
    return "ns3" if scenario.engine == "ns3" else "simpy"


@lru_cache(maxsize=1)
def _topology(scenario_json: str, number: int) -> Topology:
    """A topology's runs follow one another, so one is enough to keep."""
    return build_topology(Scenario.model_validate_json(scenario_json), number)


class Simulation:
    """One run, ready to fly: to its end with `run`, or a window at a time with `step` or a `for` loop.

    Use it in a `with` block: ns-3 holds one simulation per process.
    """

    def __init__(
        self,
        scenario: Scenario,
        topology: Topology,
        engine: str = "simpy",
        collect: bool = True,
        collectors: Sequence[Collector] | None = None,
        plugins: tuple[Plugin, ...] = (),
    ) -> None:
        """`collectors` take the place of the scenario's. `plugins` hold its collectors and its defence."""
        collectors = choose(scenario.collectors, plugins).collectors if collectors is None else collectors
        defence = scenario.defence and partial(scenario.defence.class_among(plugins), **scenario.defence.settings)
        defences = [defence() for _ in range(scenario.nodes)] if defence else []
        self.scenario, self.topology = scenario, topology
        if topology.flights.shape[1] != scenario.nodes:
            raise ValueError(f"the topology has {topology.flights.shape[1]} nodes, the scenario {scenario.nodes}")
        # Attacked runs draw the same numbers as their clean twin until the attack begins.
        rng = random_stream(scenario, topology.number, Draw.NETWORK, scenario.stream)
        self.network: Network = NETWORKS[engine](scenario, topology, rng)
        on_duty: dict[int, Agent] = {}
        self.env = Clock(self.network, on_duty)
        self.packet_classes: list[int] = []
        """The traffic class of each data packet so far, or due soon. A packet's id is its position, counted from 1."""
        self._coalition = Coalition(
            self.network, self.env, topology, scenario.aodv.net_diameter, self.packet_classes, on_duty
        )
        self.attackers = self._coalition.members
        self._defenders = [self._defender(node, own) for node, own in enumerate(defences)]
        self.recorder = Recorder(scenario, topology, collectors)
        self._watcher: Callable[[Any], None] | None = None
        self._window_closed: simpy.Event | None = None
        self._measures_radios = bool(collectors)
        if collectors:
            self.network.measure_radios()
        for flow in topology.flows:
            self._check_nodes(flow.source, flow.destination)
        self._own = [self._send(Timetable(scenario, topology))] if topology.flows else []
        self._own += [self._collect()] if collect else []
        processes = [self.env.process(generator) for generator in self._own]
        self._collecting = processes[-1:] if collect else []

    @classmethod
    def of(
        cls,
        scenario: ScenarioLike,
        topology: int = 0,
        attack: str | None = None,
        attacker_ratio: float | None = None,
        *,
        engine: str | None = None,
        changes: Mapping[str, Any] | None = None,
        plugins: PluginsLike = (),
    ) -> Self:
        """The run that `simulate` would fly: clean, or with the attack of that name at the first ratio or that one."""
        plan = Plan(load_scenario(scenario, {**(changes or {}), **({"engine": engine} if engine else {})}), plugins)
        return cls.of_run(plan.run(topology, attack, attacker_ratio), engine_in_process(plan.scenario))

    @classmethod
    def of_run(cls, spec: RunSpec, engine: str) -> Self:
        if spec.scenario.mobility.files:
            topology = build_topology(spec.scenario, spec.topology, spec.tracks)
        else:
            topology = _topology(spec.scenario.model_dump_json(), spec.topology)
        attacks = {}
        if spec.attack:
            classes, parts = attack_classes(spec.plugins), itertools.cycle(spec.attack.parts)
            attackers = topology.eligible[: spec.scenario.attacker_count(spec.attacker_ratio)]
            attacks = {node: classes[part.type](**part.settings) for node, part in zip(attackers, parts, strict=False)}
        simulation = cls(spec.scenario, topology, engine, plugins=spec.plugins)
        for node, attack in attacks.items():
            simulation.add_attacker(node, attack, spec.attack)
        return simulation

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End it. What it has reported can still be read."""
        if not vars(self.network):
            return
        for packet_id in self.network.waiting["id"].tolist():
            self.packet_classes[packet_id - 1] = MADE_UP  # no flow will create it now
        self.network.close()
        self._watcher = None
        # Break the cycles, so that a run's tables go now and not at the next full garbage collection.
        for generator in self._own:
            generator.close()
        for part in (self.network, self.env, *self.attackers.values(), *self._defenders):
            vars(part).clear()

    def add_attacker(self, node: int, attack: Attack, schedule: AttackSpec | None = None) -> None:
        """Run `attack` on `node`, throughout or from the `start` to the `stop` of `schedule`."""
        self._check_nodes(node)
        rng = random_stream(self.scenario, self.topology.number, Draw.ATTACKER, self.scenario.stream, node)
        schedule = schedule or AttackSpec(type=attack.name)
        self.attackers[node] = Agent(node, attack, schedule, self._coalition, rng)

    def _defender(self, node: int, defence: Defence) -> Agent:
        rng = random_stream(self.scenario, self.topology.number, Draw.DEFENDER, self.scenario.stream, node)
        return Agent(node, defence, AttackSpec(type="defence"), replace(self._coalition, members={}, shared={}), rng)

    def watch(self, watcher: Callable[[Any], None]) -> list[Deed]:
        """Show `watcher` the network's log from now on. Returns a list that the attackers will add their deeds to."""
        self._watcher, self._coalition.deeds = watcher, []
        return self._coalition.deeds

    def send_data(self, source: int, destination: int, traffic_class: int = 0) -> None:
        """Hand one packet to `source`. It counts towards the delivery ratio."""
        self._check_nodes(source, destination)
        self.packet_classes.append(traffic_class)
        size = self.scenario.traffic_classes[traffic_class].packet_size
        self.network.send_data(source, destination, len(self.packet_classes), size)

    @property
    def packets_sent(self) -> int:
        waiting = len(self.network.waiting) if vars(self.network) else 0
        return len(self.packet_classes) - self.packet_classes.count(MADE_UP) - waiting

    def run(self) -> Self:
        """Fly to the end of the scenario's duration."""
        # `until=duration` would stop short of the last window's snapshot.
        end = self.env.timeout(max(self.scenario.duration - self.env.now, 0))
        self.env.run(self.env.all_of([end, *self._collecting]))
        if self._collecting:
            self.observe(self.scenario.duration)  # deliveries after the last whole window
        return self

    def step(self) -> Reports:
        """Fly one more window, and return what the nodes truly counted in it."""
        if self.is_over:
            raise InputError("the simulation is over: it is closed, or has flown its last window")
        self._window_closed = self.env.event()
        self.env.run(self._window_closed)
        return self.recorder.reports(self.recorder.closed_windows - 1)

    def __iter__(self) -> Iterator[Reports]:
        while not self.is_over:
            yield self.step()

    @property
    def is_over(self) -> bool:
        """Whether there is no window left to fly."""
        return self.recorder.closed_windows == len(self.recorder.window_ends) or not vars(self.network)

    @property
    def windows(self) -> pd.DataFrame:
        """The rows of `windows` so far, without labels."""
        return joined([self.recorder.reports(n).window_columns for n in range(self.recorder.closed_windows)])

    @property
    def links(self) -> pd.DataFrame:
        """The rows of `links` so far."""
        return joined([self.recorder.reports(n).link_columns for n in range(self.recorder.closed_windows)])

    @property
    def delivery_ratio(self) -> float:
        """The share of the packets so far that have arrived."""
        created, delivered = self.recorder.totals
        return delivered / created if created else math.nan

    def ignore(self, node: int, other: int, seconds: float) -> None:
        """Make `node` do `ignore(other, seconds)` now."""
        self._check_nodes(node, other)
        self.network.ignore(int(node), int(other), nanoseconds(self.env.now + lasting("ignoring", seconds)))

    def isolate(self, suspects: Iterable[int], seconds: float) -> None:
        """Make every honest node ignore the `suspects` now, wherever it is."""
        for suspect, node in itertools.product(suspects, self._honest_nodes):
            if node != suspect:
                self.ignore(node, suspect, seconds)

    def forget_routes(self) -> None:
        """Make every honest node do `forget_routes()` now."""
        for node in self._honest_nodes:
            self.network.forget_routes(node)

    @property
    def _honest_nodes(self) -> list[int]:
        return [node for node in range(self.scenario.nodes) if node not in self.attackers]

    @property
    def actions(self) -> dict[str, int]:
        """What all attackers did together, and how many did nothing."""
        total = sum((attacker.actions for attacker in self.attackers.values()), Counter())
        idle = sum(not attacker.actions.total() for attacker in self.attackers.values())
        return {action: total[action] for action in ACTIONS} | {"idle_attackers": idle}

    def _check_nodes(self, *nodes: int) -> None:
        if min(nodes) < 0 or max(nodes) >= self.network.size or len(set(nodes)) < len(nodes):
            raise ValueError(f"expected different nodes from 0 to {self.network.size - 1}, not {nodes}")

    def _send(self, timetable: Timetable) -> Process:
        end = 0.0
        while end < self.scenario.duration:
            end = min(end + timetable.seconds_at_once, self.scenario.duration)
            departures = timetable.take(end, len(self.packet_classes) + 1)
            self.packet_classes += departures["traffic_class"].tolist()
            self.network.set_departures(departures)
            yield self.env.timeout(end - self.env.now)

    def _collect(self) -> Process:
        ends = set(self.recorder.window_ends)
        for time in self.recorder.snapshot_times:
            yield self.env.timeout(time - self.env.now)
            self.observe(time)
            if self._window_closed and time in ends:
                self._window_closed, event = None, self._window_closed
                event.succeed()

    def observe(self, time: float) -> None:
        """Show the recorder what has happened since it last looked."""
        radios = self.network.radios() if self._measures_radios else None
        log, packets = self.network.take_log(), len(self.packet_classes)
        if self._watcher:
            self._watcher(log)
        self.recorder.observe(Snapshot(nanoseconds(time), log, *self.network.tables(), packets, radios))
