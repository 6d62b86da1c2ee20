"""The node that an attack acts through, and the packets that its hooks are shown."""

from collections.abc import Callable, Generator, Iterable, Sequence
from operator import index
from typing import Any, NamedTuple, Protocol

import numpy as np
import simpy

MAX_HOPS = 255
SEQUENCE_SPACE = 2**32


class RouteRequest(NamedTuple):
    """An AODV route request (RREQ) as it arrived."""

    sender: int
    """The neighbour that it came from."""
    origin: int
    destination: int
    sequence: int
    """The newest sequence number of the destination that the request knows of, or 0."""
    hops: int
    """How many relays it has passed."""


class DataPacket(NamedTuple):
    """A data packet that this node was given to pass on."""

    sender: int
    """The neighbour that it came from."""
    origin: int
    destination: int


class Route(NamedTuple):
    """An active entry of a node's route table."""

    next_hop: int
    hops: int
    sequence: int


class Transmitter(Protocol):
    """What a node needs from a network."""

    size: int

    def send_request(self, node: int, destination: int, ttl: int) -> None: ...

    def send_reply(
        self, node: int, to: int, origin: int, destination: int, sequence: int, hops: int, lifetime: float
    ) -> None: ...

    def send_error(self, node: int, destinations: Sequence[int]) -> None: ...

    def active_routes(self, node: int) -> dict[int, Route]: ...


class Node:
    """One attacker's view of the simulation. It behaves the same on both engines."""

    def __init__(self, id: int, network: Transmitter, env: simpy.Environment, rng: np.random.Generator) -> None:
        self.id = id
        self.env = env
        self.rng = rng
        """This attacker's own seeded random numbers. Any other source makes a run unrepeatable."""
        self.others = [other for other in range(network.size) if other != id]
        """The ids of all other nodes. The ground station is 0."""
        self._network = network

    @property
    def now(self) -> float:
        """Simulated seconds. Inside a hook, the moment at which the packet arrived."""
        return self.env.now

    def wait(self, seconds: float) -> simpy.Timeout:
        """An event for `Attack.run` to yield."""
        return self.env.timeout(seconds)

    def after(self, seconds: float, action: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        """Call `action(*args, **kwargs)` later. Hooks use this, as they cannot wait."""

        def delayed(timeout: simpy.Timeout) -> Generator[simpy.Event, None, None]:
            yield timeout
            action(*args, **kwargs)

        self.env.process(delayed(self.wait(seconds)))

    def routes(self) -> dict[int, Route]:
        """This node's active routes, by destination."""
        return self._network.active_routes(self.id)

    def send_route_request(self, destination: int, ttl: int = 35) -> None:
        """Broadcast a new request at once, past AODV's rate limit and without starting a search."""
        self._network.send_request(self.id, self._node(destination), _within("ttl", ttl, 1, MAX_HOPS))

    def send_route_reply(self, request: RouteRequest, sequence: int, hops: int = 1, lifetime: float = 11.2) -> None:
        """Answer `request`, claiming a route of `hops` hops that stays valid for `lifetime` seconds."""
        if not 0 <= lifetime <= 1e6:
            raise ValueError(f"lifetime must be from 0 to 1e6 seconds, not {lifetime!r}")
        self._network.send_reply(
            self.id,
            self._node(request.sender),
            self._node(request.origin),
            self._node(request.destination),
            index(sequence) % SEQUENCE_SPACE,
            _within("hops", hops, 0, MAX_HOPS // 2),
            lifetime,
        )

    def send_route_error(self, destinations: Iterable[int]) -> None:
        """Tell all neighbours that `destinations` cannot be reached through this node."""
        unreachable = sorted({self._node(destination) for destination in destinations})
        for first in range(0, len(unreachable), 255):  # the message counts them in one byte
            self._network.send_error(self.id, unreachable[first : first + 255])

    def _node(self, node: int) -> int:
        return _within("a node id", node, 0, self._network.size - 1)


def _within(what: str, value: int, lowest: int, highest: int) -> int:
    # Compiled code checks no bounds, so nothing out of range may reach it.
    if not lowest <= value <= highest:
        raise ValueError(f"{what} must be from {lowest} to {highest}, not {value!r}")
    return index(value)
