"""The interface that both packet-level networks offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..attacks import Route
from ..collectors.measuring.observations import VALID


class HookCall(NamedTuple):
    """A route request or data packet that has arrived at a node whose attack wants to see it."""

    now: int
    node: int
    kind: int
    sender: int
    origin: int
    destination: int
    sequence: int
    hops: int


Hook = Callable[[HookCall], tuple[int, int]]
"""Returns the verdict, and the time at which the current `advance` must end, which may have come forward."""


class Network(ABC):
    """802.11b and AODV among `size` flying nodes. Times are integer nanoseconds unless named otherwise.

    In a second in which the topology says that a node is down, nobody hears it and it hears nobody. Its AODV runs on
    into the void, which the collector ignores. When it goes down and when it returns, it forgets all but its sequence
    number.
    """

    size: int
    hook: Hook

    @abstractmethod
    def advance(self, until: int) -> None:
        """Run all events up to and including `until`, or the earlier time that a hook returns."""

    @abstractmethod
    def set_hooks(self, node: int, requests: bool, data: bool) -> None:
        """Choose which of a node's arrivals go to `hook`."""

    @abstractmethod
    def send_data(self, node: int, destination: int, packet_id: int, size: int) -> None: ...

    @abstractmethod
    def send_request(self, node: int, destination: int, ttl: int) -> None: ...

    @abstractmethod
    def send_reply(
        self, node: int, to: int, origin: int, destination: int, sequence: int, hops: int, lifetime: float
    ) -> None:
        """Straight to the neighbour `to`, whatever the route table says. `lifetime` is in seconds."""

    @abstractmethod
    def send_error(self, node: int, destinations: Sequence[int]) -> None: ...

    @abstractmethod
    def take_log(self) -> NDArray[Any]:
        """The `LOG_ENTRY` records since the last call. They are valid until the network next acts."""

    @abstractmethod
    def tables(self, node: int | None = None) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """`ROUTE` records, and until when each neighbour is alive, both by node and other node.

        With `node`, only its rows are sure to be current. Reading changes nothing in the network.
        """

    @property
    @abstractmethod
    def now(self) -> int: ...

    def close(self) -> None:  # noqa: B027
        """Release what the network holds outside Python."""

    def active_routes(self, node: int) -> dict[int, Route]:
        routes = self.tables(node)[0][node]
        active = np.flatnonzero((routes["state"] == VALID) & (routes["expires"] >= self.now))
        found = routes[active][list(Route._fields)].tolist()
        return {destination: Route(*route) for destination, route in zip(active.tolist(), found, strict=True)}
