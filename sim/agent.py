"""Runs one attack or defence on one node: its schedule, its process and its hooks."""

import contextlib
import math
from collections import Counter
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import simpy

from ..attacks import DataPacket, Node, Route, RouteError, RouteReply, RouteRequest, Verdict
from ..attacks.behaviour import Behaviour
from ..attacks.packets import HeardData, Packet, checked, within
from ..collectors.measuring.observations import DATA, MADE_UP, NOBODY, RERR, RREP, RREQ, nanoseconds
from ..topologies import AttackSpec, Topology
from .clock import Clock
from .network import INSTEAD, Network

Process = Generator[simpy.Event, Any]
Deed = tuple[float, int, str, float]
"""The time, the attacker, what it did, and a value."""
HOOKS: dict[type, tuple[int, str, str]] = {
    RouteRequest: (RREQ, "on_route_request", "requests_swallowed"),
    RouteReply: (RREP, "on_route_reply", "replies_swallowed"),
    RouteError: (RERR, "on_route_error", "errors_swallowed"),
    HeardData: (DATA, "on_data", "data_swallowed"),
}
SENDING: Mapping[type, str] = {
    RouteRequest: "forged_requests",
    RouteReply: "forged_replies",
    RouteError: "forged_errors",
    DataPacket: "forged_data",
    HeardData: "data_resent",
}
ACTIONS = (
    *SENDING.values(),
    "forged_hellos",
    *(swallowed for *_, swallowed in HOOKS.values()),
    "packets_changed",
    "jam_bursts",
    "tunnels_opened",
)


@dataclass
class Coalition:
    """What all attackers of a run have in common. A defender is alone in its own."""

    network: Network
    env: Clock
    topology: Topology
    reply_ttl: int
    packet_classes: list[int]
    on_duty: dict[int, Agent]
    """By node of the whole swarm, the agent that was last switched on there."""
    members: dict[int, Agent] = field(default_factory=dict)
    shared: dict[Any, Any] = field(default_factory=dict)
    deeds: list[Deed] | None = None
    """Kept only for a trace."""


def _as_generator(events: Process) -> Process:
    yield from events  # `run` may also return a list


class Agent:
    """Stands between a `Node` and the network, and counts in `actions` what the behaviour does."""

    def __init__(
        self, id: int, behaviour: Behaviour, spec: AttackSpec, coalition: Coalition, rng: np.random.Generator
    ) -> None:
        self.size, self.reply_ttl, self.shared = coalition.network.size, coalition.reply_ttl, coalition.shared
        self.actions = Counter(dict.fromkeys(ACTIONS, 0))
        self._id, self._behaviour, self._coalition = id, behaviour, coalition
        self._network, self._env = coalition.network, coalition.env
        self._node = Node(id, self, self._env, rng)
        self._hooks = {kind: getattr(behaviour, name) for kind, (_, name, _) in HOOKS.items()}
        self._is_on = self.has_begun = False
        self._tunnels: list[int] = []
        self._shown: Packet | None = None
        self._env.process(self._follow_schedule(spec))

    def _follow_schedule(self, spec: AttackSpec) -> Process:
        begin, stop = spec.start, spec.stop or math.inf
        while begin < stop:
            yield self._env.timeout(begin - self._env.now)
            self._env.watch(self._node.id, self._behaviour.name)
            self._switch(on=True)
            process, end = self._env.process(self._run()), min(stop, begin + (spec.on_for or math.inf))
            yield self._env.timeout(end - begin)
            self._switch(on=False)
            if process.is_alive:
                process.interrupt()
            begin = end + (spec.off_for or 0)

    def _switch(self, on: bool) -> None:
        on_duty = self._coalition.on_duty
        if on and self._id in on_duty:
            on_duty[self._id]._is_on = False  # an attack takes over from the node's defence for good
        self._is_on, self.has_begun, on_duty[self._id] = on, True, self
        kinds = sum(1 << kind for kind, name, _ in HOOKS.values() if on and self._behaviour.defines(name))
        self._network.set_hooks(self._id, kinds)
        if not on and self.actions["jam_bursts"]:
            self._network.jam(self._id, 0)
            self._note("jammed", 0)
        while not on and self._tunnels:
            self._note("closed", self._tunnels[-1])
            self._network.set_tunnel(self._id, self._tunnels.pop(), False)

    def _note(self, what: str, value: float) -> None:
        if self._coalition.deeds is not None:
            self._coalition.deeds.append((self._env.now, self._id, what, value))

    def _run(self) -> Process:
        steps = self._behaviour.run(self._node)
        if steps is None:  # one that never waits has already done its work
            return
        steps = _as_generator(steps)
        # `yield from`, but SimPy would spin unseen on a loop that yields an event which is already over.
        with contextlib.suppress(simpy.Interrupt, StopIteration):
            event = next(steps)
            while True:
                if getattr(event, "processed", False):
                    self._env.count_event()
                try:
                    value = yield event
                except Exception as error:
                    event = steps.throw(error)
                else:
                    event = steps.send(value)

    def judge(self, packet: Packet) -> int:
        if not self._is_on:
            return Verdict.PASS
        kind, self._shown = type(packet), packet
        verdict = self._hooks[kind](self._node, packet)
        self._shown = None
        if verdict is None or verdict is Verdict.PASS:
            return Verdict.PASS
        if verdict is Verdict.DROP:
            self.actions[HOOKS[kind][2]] += 1
            if isinstance(packet, HeardData):
                self._note("swallowed", packet.id)
            return verdict
        if kind is HeardData and verdict is Verdict.ADOPT:
            return verdict
        if kind is HeardData or type(verdict) is not kind:
            allowed = "PASS, DROP or ADOPT" if kind is HeardData else "PASS or DROP, or the packet changed"
            hook = f"{self._behaviour.name}.{HOOKS[kind][1]}"
            raise TypeError(f"{hook} returned {verdict!r}, not None or Verdict.{allowed}")
        if verdict != packet:
            self.actions["packets_changed"] += 1
            sender = within("a node id", verdict.sender, 0, self.size - 1)
            self._network.transmit(self._id, checked(verdict, sender, self.size), INSTEAD)
        return Verdict.PASS

    # What was put off until after `stop` is not sent, or the labels would be wrong.

    def send_request(self, destination: int, ttl: int) -> None:
        if self._is_on:
            self.actions["forged_requests"] += 1
            self._network.send_request(self._id, destination, ttl)

    def transmit(self, packet: Packet, to: int) -> None:
        if not self._is_on:
            return
        kind = type(packet)
        if kind is RouteRequest is type(self._shown):
            # AODV must get its copy first, or it would take that for an echo of this one.
            self._node.after(0, self.transmit, packet, to)
            return
        self.actions["forged_hellos" if to == NOBODY and kind is RouteReply else SENDING[kind]] += 1
        if kind is DataPacket:
            self._coalition.packet_classes.append(MADE_UP)
            packet = packet.changed(id=len(self._coalition.packet_classes))
        self._network.transmit(self._id, packet, to)

    def jam(self, seconds: float) -> None:
        if self._is_on and seconds:
            self.actions["jam_bursts"] += 1
            self._note("jammed", seconds)
            self._network.jam(self._id, nanoseconds(self._env.now + seconds))

    def open_tunnel(self, accomplice: int) -> None:
        if self._is_on and accomplice not in self._tunnels:
            self.actions["tunnels_opened"] += 1
            self._tunnels.append(accomplice)
            self._note("opened", accomplice)
            self._network.set_tunnel(self._id, accomplice, True)

    def ignore(self, neighbour: int, seconds: float) -> None:
        if self._is_on:
            self._network.ignore(self._id, neighbour, nanoseconds(self._env.now + seconds))

    def forget_routes(self) -> None:
        if self._is_on:
            self._network.forget_routes(self._id)

    def active_routes(self) -> dict[int, Route]:
        return self._network.active_routes(self._id)

    def position(self) -> tuple[float, float, float]:
        return tuple(self._coalition.topology.positions_at(np.array([self._env.now]))[0, self._id].tolist())

    def accomplices(self) -> list[Node]:
        return [member._node for member in self._coalition.members.values() if member is not self]
