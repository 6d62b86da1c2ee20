"""Runs one attack on one node: its schedule, its process and its hooks."""

import contextlib
import math
from collections import Counter
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import simpy

from ..attacks import Attack, DataPacket, Node, Route, RouteRequest, Verdict
from ..collectors.measuring.observations import DATA
from ..topologies import AttackSpec
from .clock import Clock
from .network import HookCall, Network

Process = Generator[simpy.Event, Any, None]
ACTIONS = ("forged_requests", "forged_replies", "forged_errors", "requests_swallowed", "data_swallowed")


def _as_generator(events: Process) -> Process:
    yield from events  # `run` may also return a list


class Attacker:
    """Stands between a `Node` and the network, and counts in `actions` what the attack does."""

    def __init__(
        self,
        id: int,
        attack: Attack,
        spec: AttackSpec,
        network: Network,
        env: Clock,
        rng: np.random.Generator,
    ) -> None:
        self.size = network.size
        self.actions = Counter(dict.fromkeys(ACTIONS, 0))
        self._attack, self._network, self._env = attack, network, env
        self._node = Node(id, self, env, rng)
        self._is_on = False
        env.process(self._follow_schedule(spec))

    def _follow_schedule(self, spec: AttackSpec) -> Process:
        begin, stop = spec.start, spec.stop or math.inf
        while begin < stop:
            yield self._env.timeout(begin - self._env.now)
            self._env.watch(self._node.id, self._attack.name)
            self._switch(on=True)
            process, end = self._env.process(self._run()), min(stop, begin + (spec.on_for or math.inf))
            yield self._env.timeout(end - begin)
            self._switch(on=False)
            if process.is_alive:
                process.interrupt()
            begin = end + (spec.off_for or 0)

    def _switch(self, on: bool) -> None:
        self._is_on = on
        defines = self._attack.defines
        self._network.set_hooks(self._node.id, on and defines("on_route_request"), on and defines("on_data"))

    def _run(self) -> Process:
        steps = self._attack.run(self._node)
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

    def judge(self, call: HookCall) -> int:
        if not self._is_on:
            return Verdict.PASS
        kind = call.kind
        if kind == DATA:
            verdict = self._attack.on_data(self._node, DataPacket(call.sender, call.origin, call.destination))
        else:
            verdict = self._attack.on_route_request(
                self._node, RouteRequest(call.sender, call.origin, call.destination, call.sequence, call.hops)
            )
        if verdict is None:
            return Verdict.PASS
        if verdict is Verdict.DROP:
            self.actions["data_swallowed" if kind == DATA else "requests_swallowed"] += 1
        elif verdict is not Verdict.PASS and (verdict is not Verdict.ADOPT or kind != DATA):
            hook, allowed = ("on_data", "PASS, DROP or ADOPT") if kind == DATA else ("on_route_request", "PASS or DROP")
            raise TypeError(f"{self._attack.name}.{hook} returned {verdict!r}, not None or Verdict.{allowed}")
        return verdict

    # What was put off until after `stop` is not sent, or the labels would be wrong.

    def send_request(self, node: int, destination: int, ttl: int) -> None:
        if self._is_on:
            self.actions["forged_requests"] += 1
            self._network.send_request(node, destination, ttl)

    def send_reply(
        self, node: int, to: int, origin: int, destination: int, sequence: int, hops: int, lifetime: float
    ) -> None:
        if self._is_on:
            self.actions["forged_replies"] += 1
            self._network.send_reply(node, to, origin, destination, sequence, hops, lifetime)

    def send_error(self, node: int, destinations: Sequence[int]) -> None:
        if self._is_on:
            self.actions["forged_errors"] += 1
            self._network.send_error(node, destinations)

    def active_routes(self, node: int) -> dict[int, Route]:
        return self._network.active_routes(node)
