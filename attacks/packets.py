"""The packets that an attack is shown, and may send. Their `sender` is the neighbour that they came from."""

from operator import index
from typing import Any, NamedTuple, Self

MAX_HOPS = 255
MAX_UNREACHABLE = 255  # a route error counts them in one byte
SEQUENCE_SPACE = 2**32
SMALLEST_DATA, LARGEST_DATA = 4, 2268


def within(what: str, value: int, lowest: int, highest: int) -> int:
    # Compiled code checks no bounds, so nothing out of range may reach it.
    if not lowest <= value <= highest:
        raise ValueError(f"{what} must be from {lowest} to {highest}, not {value!r}")
    return index(value)


class RouteRequest(NamedTuple):
    """An AODV route request (RREQ)."""

    sender: int
    origin: int
    destination: int
    sequence: int
    """The newest sequence number of the destination that the request knows of, or 0."""
    hops: int
    """How many relays it has passed."""
    ttl: int = 35
    """How many hops it could go when `sender` sent it."""
    id: int = 0
    """A node ignores a request whose origin and id it has seen within `aodv.path_discovery_time`."""
    origin_sequence: int = 0

    def changed(self, **fields: Any) -> Self:
        return self._replace(**fields)


class RouteReply(NamedTuple):
    """An AODV route reply (RREP), which offers `origin` a route to `destination`."""

    sender: int
    origin: int
    destination: int
    sequence: int
    hops: int
    """The length of the route from `sender` on."""
    ttl: int = 35
    lifetime: float = 11.2
    """Seconds for which the route stays valid."""

    def changed(self, **fields: Any) -> Self:
        return self._replace(**fields)


class RouteError(NamedTuple):
    """An AODV route error (RERR)."""

    sender: int
    destinations: tuple[int, ...]
    """Those that cannot be reached through `sender`."""

    def changed(self, **fields: Any) -> Self:
        return self._replace(**fields)


class DataPacket(NamedTuple):
    """A packet of a flow."""

    sender: int
    origin: int
    destination: int
    size: int = 512
    """Payload in bytes."""
    id: int = 0

    def changed(self, **fields: Any) -> DataPacket:
        """The result is made up, and never counts as delivered."""
        return DataPacket(*self)._replace(**fields)


class HeardData(DataPacket):
    """As a hook was shown it. Only this kind keeps its id when it is sent on."""

    __slots__ = ()
    _replace = DataPacket.changed  # pyright: ignore[reportAssignmentType]


Packet = RouteRequest | RouteReply | RouteError | DataPacket


def checked(packet: Packet, sender: int, nodes: int) -> Packet:
    """`packet` from `sender`, with plain values that fit on the wire."""
    last, kind = nodes - 1, type(packet)
    if isinstance(packet, RouteError):
        destinations = sorted({within("a node id", node, 0, last) for node in packet.destinations})
        within("the number of destinations", len(destinations), 1, MAX_UNREACHABLE)
        return RouteError(sender, tuple(destinations))
    if not isinstance(packet, (RouteReply, RouteRequest, DataPacket)):
        raise TypeError(f"{packet!r} is no packet")
    ends = sender, within("a node id", packet.origin, 0, last), within("a node id", packet.destination, 0, last)
    if isinstance(packet, DataPacket):
        return kind(*ends, within("size", packet.size, SMALLEST_DATA, LARGEST_DATA), packet.id)  # pyright: ignore[reportCallIssue]
    sequence, ttl = index(packet.sequence) % SEQUENCE_SPACE, within("ttl", packet.ttl, 1, MAX_HOPS)
    common = *ends, sequence, within("hops", packet.hops, 0, MAX_HOPS // 2), ttl
    if isinstance(packet, RouteRequest):
        return RouteRequest(*common, index(packet.id) % SEQUENCE_SPACE, index(packet.origin_sequence) % SEQUENCE_SPACE)
    if not 0 <= packet.lifetime <= 1e6:
        raise ValueError(f"lifetime must be from 0 to 1e6 seconds, not {packet.lifetime!r}")
    return tuple.__new__(RouteReply, (*common, packet.lifetime))  # quicker than its own constructor
