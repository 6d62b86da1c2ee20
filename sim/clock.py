"""SimPy's clock, with a network kept in step."""

from collections.abc import Callable

import simpy
from simpy.core import Infinity

from ..collectors.observations import SECOND
from .network import Network


class Clock(simpy.Environment):
    """Brings the network up to each SimPy event. At equal times the network's events come first."""

    def __init__(self, network: Network, judge: Callable[..., int]) -> None:
        """`judge` takes a hook's arguments after the time, and returns the verdict."""
        super().__init__()
        self._network, self._judge = network, judge
        self._reached = 0
        network.hook = self._hook

    def step(self) -> None:
        due = self.peek()
        if due != Infinity and (until := round(due * SECOND)) > self._reached:
            self._reached = until
            self._network.advance(until)
        super().step()

    def _hook(self, now: int, *packet: int) -> tuple[int, int]:
        # No SimPy event lies before the network's time, so SimPy can simply be there.
        self._now = min(now / SECOND, self.peek())
        verdict = self._judge(*packet)
        self._reached = round(self.peek() * SECOND)
        return verdict, self._reached
