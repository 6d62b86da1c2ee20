"""The node that an attack or a defence acts through."""

import copy
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import simpy

from .packets import (
    MAX_HOPS,
    MAX_UNREACHABLE,
    SEQUENCE_SPACE,
    DataPacket,
    Packet,
    RouteError,
    RouteReply,
    RouteRequest,
    checked,
    within,
)

EVERYBODY = -1
LONGEST_S = 86_400


def lasting(what: str, seconds: float) -> float:
    if not 0 <= seconds <= LONGEST_S:
        raise ValueError(f"{what} must last from 0 to {LONGEST_S:,} seconds, not {seconds!r}")
    return seconds


class Route(NamedTuple):
    """An active entry of a node's route table."""

    next_hop: int
    hops: int
    sequence: int


class Equipment(Protocol):
    """What one node needs from a simulation."""

    size: int
    reply_ttl: int
    shared: dict[Any, Any]

    def send_request(self, destination: int, ttl: int) -> None: ...

    def transmit(self, packet: Packet, to: int) -> None: ...

    def jam(self, seconds: float) -> None: ...

    def open_tunnel(self, accomplice: int) -> None: ...

    def ignore(self, neighbour: int, seconds: float) -> None: ...

    def forget_routes(self) -> None: ...

    def active_routes(self) -> dict[int, Route]: ...

    def position(self) -> tuple[float, float, float]: ...

    def accomplices(self) -> list[Node]: ...


class Node:
    """One node's view of the simulation. It behaves the same on both engines."""

    def __init__(self, id: int, equipment: Equipment, env: simpy.Environment, rng: np.random.Generator) -> None:
        self.id = id
        self.env = env
        self.rng = rng
        """This node's own seeded random numbers. Any other source makes a run unrepeatable."""
        self.others = [other for other in range(equipment.size) if other != id]
        """The ids of all other nodes. The ground station is 0."""
        self._equipment, self._claimed_id = equipment, id

    @property
    def now(self) -> float:
        """Simulated seconds. Inside a hook, the moment at which the packet arrived."""
        return self.env.now

    @property
    def position(self) -> tuple[float, float, float]:
        """Where it is now, in metres."""
        return self._equipment.position()

    @property
    def accomplices(self) -> list[Node]:
        """The nodes of the other attackers, which an attack may act through from any distance. A defence has none."""
        return self._equipment.accomplices()

    @property
    def shared(self) -> dict[Any, Any]:
        """One dictionary for all attackers of this run. A defence shares it with nobody."""
        return self._equipment.shared

    def wait(self, seconds: float) -> simpy.Timeout:
        """An event for `run` to yield."""
        return self.env.timeout(seconds)

    def after(self, seconds: float, action: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        """Call `action(*args, **kwargs)` later. Hooks use this, as they cannot wait."""

        def delayed(timeout: simpy.Timeout) -> Generator[simpy.Event]:
            yield timeout
            action(*args, **kwargs)

        self.env.process(delayed(self.wait(seconds)))

    def routes(self) -> dict[int, Route]:
        """This node's active routes, by destination."""
        return self._equipment.active_routes()

    def posing_as(self, other: int) -> Self:
        """This node, but what it sends bears the id `other`. What is sent to that id still goes to its owner."""
        disguised = copy.copy(self)
        disguised._claimed_id = self._node(other)
        return disguised

    def send(self, packet: Packet, to: int | None = None) -> None:
        """Send a packet that a hook was shown, now or later, as it is or `changed`. Data follows this node's routes.
        A reply goes to the neighbour `to`, or towards its origin if there is a route. The others are broadcast."""
        packet = checked(packet, self._claimed_id, self._equipment.size)
        if not isinstance(packet, RouteReply):
            if to is not None:
                raise ValueError("only a route reply can be sent `to` a chosen neighbour")
            if isinstance(packet, DataPacket) and packet.destination in (self.id, packet.origin):
                raise ValueError(f"data for node {packet.destination} cannot start from that node")
            self._equipment.transmit(packet, EVERYBODY)
        elif to is not None:
            self._equipment.transmit(packet, self._node(to))
        elif route := self.routes().get(packet.origin):
            self._equipment.transmit(packet, route.next_hop)

    def send_data(self, destination: int, size: int = 512) -> None:
        """Make up a data packet. It is routed like any other, but never counts as sent or delivered."""
        self.send(DataPacket(self.id, self._claimed_id, destination, size))

    def send_hello(self, sequence: int = 0, lifetime: float = 2.0) -> None:
        """Tell all in range that this node is their neighbour for the next `lifetime` seconds."""
        claimed = self._claimed_id
        hello = RouteReply(claimed, claimed, claimed, sequence, 0, 1, lifetime)
        self._equipment.transmit(checked(hello, claimed, self._equipment.size), EVERYBODY)

    def send_route_request(self, destination: int, ttl: int = 35) -> None:
        """Broadcast a new request at once, past AODV's rate limit and without starting a search."""
        if self._claimed_id == self.id:
            self._equipment.send_request(self._node(destination), within("ttl", ttl, 1, MAX_HOPS))
        else:  # with an id that its supposed origin will not reach by counting
            unused = int(self.rng.integers(SEQUENCE_SPACE // 2, SEQUENCE_SPACE))
            self.send(RouteRequest(self.id, self._claimed_id, destination, 0, 0, ttl, unused))

    def send_route_reply(self, request: RouteRequest, sequence: int, hops: int = 1, lifetime: float = 11.2) -> None:
        """Answer `request`, claiming a route of `hops` hops that stays valid for `lifetime` seconds."""
        fields = self.id, request.origin, request.destination, sequence, hops, self._equipment.reply_ttl, lifetime
        reply = checked(tuple.__new__(RouteReply, fields), self._claimed_id, self._equipment.size)
        self._equipment.transmit(reply, self._node(request.sender))

    def send_route_error(self, destinations: Iterable[int]) -> None:
        """Tell all neighbours that `destinations` cannot be reached through this node."""
        unreachable = sorted(set(destinations))
        for first in range(0, len(unreachable), MAX_UNREACHABLE):
            self.send(RouteError(self.id, tuple(unreachable[first : first + MAX_UNREACHABLE])))

    def jam(self, seconds: float) -> None:
        """Send noise from now on, whoever else is sending, in whole frames of 1,500 bytes. It then hears nothing."""
        self._equipment.jam(lasting("a jam", seconds))

    def ignore(self, neighbour: int, seconds: float) -> None:
        """Break all routes through `neighbour`, and discard all that comes from it for `seconds`. A later call
        replaces the time, so 0 ends it."""
        if self._node(neighbour) == self.id:
            raise ValueError(f"node {self.id} cannot ignore itself")
        self._equipment.ignore(self._node(neighbour), lasting("ignoring", seconds))

    def forget_routes(self) -> None:
        """Delete all routes but those to neighbours. A forged sequence number otherwise outlives its forger."""
        self._equipment.forget_routes()

    def open_tunnel(self, accomplice: Node) -> None:
        """Make the two neighbours for AODV, over a private, lossless link, until the attack stops or pauses."""
        if accomplice.id not in (other.id for other in self.accomplices):
            raise ValueError(f"node {accomplice.id} is no accomplice of node {self.id}")
        self._equipment.open_tunnel(accomplice.id)

    def _node(self, node: int) -> int:
        return within("a node id", node, 0, self._equipment.size - 1)
