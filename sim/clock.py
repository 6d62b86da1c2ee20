"""SimPy's clock, with a network kept in step."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Protocol

import simpy
from simpy.core import Infinity

from ..attacks.packets import Packet
from ..collectors.measuring.observations import SECOND
from ..core import InputError
from .network import Network

EVENTS_PER_ATTACKER = 20_000
"""Per simulated second: several for each frame that a radio could send or hear."""
BURST_S = 2
EVENTS_PER_CHECK = 10_000


class Judge(Protocol):
    def judge(self, packet: Packet) -> int: ...


class Clock(simpy.Environment):
    """Brings the network up to each SimPy event. At equal times the network's events come first."""

    def __init__(self, network: Network, on_duty: Mapping[int, Judge]) -> None:
        """`on_duty` has, by node, who gives the verdicts on its packets."""
        super().__init__()
        self._network, self._on_duty = network, on_duty
        self._reached = 0
        network.hook = self._hook
        self._attacks: dict[int, str] = {}
        self._backlog, self._checked_at = 0.0, 0.0
        self._eid = self._event_ids(0)  # pyright: ignore[reportAttributeAccessIssue]

    def watch(self, node: int, attack: str) -> None:
        """From now on, end the run if events come so thick that time all but stands still."""
        self._attacks[node] = attack

    def count_event(self) -> None:
        """For work that schedules nothing."""
        next(self._eid)

    def _event_ids(self, first: int) -> Iterator[int]:
        # SimPy numbers each event that it schedules, so checking between batches of numbers costs a run nothing.
        return itertools.chain.from_iterable(map(self._check_pace, itertools.count(first, EVENTS_PER_CHECK)))

    def _check_pace(self, first: int) -> range:
        allowed = EVENTS_PER_ATTACKER * len(self._attacks)
        self._backlog = max(0, self._backlog - allowed * (self.now - self._checked_at))
        self._backlog += EVENTS_PER_CHECK if self._attacks else 0
        self._checked_at = self.now
        if self._backlog > allowed * BURST_S:
            self._eid = itertools.count(first)  # SimPy needs one more to pass the error on
            raise InputError(
                f"time stands still at {self.now:.6g} s: {' or '.join(sorted(set(self._attacks.values())))} schedules "
                f"over {EVENTS_PER_ATTACKER:,} events per attacker and simulated second. Each turn of a loop must "
                "yield a new `node.wait`, and that or a repeating `node.after` should last 0.001 s or more"
            )
        return range(first, first + EVENTS_PER_CHECK)

    def step(self) -> None:
        due = self.peek()
        if due != Infinity and (until := round(due * SECOND)) > self._reached:
            self._reached = until
            self._network.advance(until)
        super().step()

    def _hook(self, now: int, node: int, packet: Packet) -> tuple[int, int]:
        queue = self._queue  # `peek` would cost more than a short hook
        due, seconds = queue[0][0], now / SECOND
        # No SimPy event lies before the network's time, so SimPy can simply be there.
        self._now = seconds if seconds < due else due
        verdict = self._on_duty[node].judge(packet)
        if queue[0][0] != due:
            self._reached = round(queue[0][0] * SECOND)
        return verdict, self._reached
