"""What a collector is shown: one node's packets and tables, as plain values that lead nowhere else."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple


class Kind(StrEnum):
    """What a packet is. The members are in the order of the log's codes."""

    DATA = auto()
    RREQ = auto()
    RREP = auto()
    RERR = auto()
    RREP_ACK = auto()
    HELLO = auto()
    ICMP = auto()


class Action(StrEnum):
    """What the node did with it. The members are in the order of the log's codes."""

    CREATED = auto()
    SENT = auto()
    FORWARDED = auto()
    RECEIVED = auto()
    OVERHEARD = auto()
    DROPPED = auto()


class Packet(NamedTuple):
    time: float
    """In seconds."""
    action: Action
    """`CREATED` by the application; `SENT` or `FORWARDED`, once however many attempts follow; `RECEIVED`;
    `OVERHEARD`, for data or a reply on its way to another node; or `DROPPED`."""
    kind: Kind
    """`DATA`, `RREQ`, `RREP`, `RERR`, `RREP_ACK`, `HELLO`, or `ICMP`, which reports data whose TTL ran out."""
    peer: int | None
    """The other end of the hop. None for its own broadcasts, and for a packet that never got to the radio."""
    origin: int | None
    """Of the data, or of the request that this is or answers. A HELLO's is its sender. None for other kinds."""
    destination: int | None
    """Likewise."""
    sequence: int | None
    """The destination's sequence number in a request, reply or HELLO."""
    hops: int | None
    """The hop count in those."""
    id: int | None
    """The same whenever this node meets the same data packet. Each node numbers them from 1 as it first meets them."""
    signal: int | None
    """In dBm, for a packet that was received or overheard over the air. It is always 16 on the disc."""


class Route(NamedTuple):
    next_hop: int
    hops: int
    sequence: int
    """The destination's."""
    expires: float
    """In seconds."""


class RadioReading(NamedTuple):
    retries: int = 0
    queue_mean: float = 0.0
    queue_max: int = 0
    busy_share: float = 0.0


class Window(NamedTuple):
    node: int
    """The node's id; 0 is the ground station."""
    start: float
    """In seconds."""
    end: float
    """In seconds."""
    packets: tuple[Packet, ...]
    """All that the node did with packets since `start`, in order."""
    routes: Mapping[int, Route]
    """Its valid routes at `end`, by destination. Each has `next_hop`, `hops`, `sequence` and `expires`."""
    neighbours: frozenset[int]
    """The live entries of its neighbour list at `end`."""
    radio: RadioReading
    """Has `retries`, `queue_mean`, `queue_max` and `busy_share`, as in the collector `radio`."""
