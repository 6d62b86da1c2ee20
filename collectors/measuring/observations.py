"""What either network shows the collectors: a log of packets, and the nodes' tables.

`sim/ns3/records.h` repeats these layouts and codes for C++. Times are integer nanoseconds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.jit.runtime import Record, compiled, record_type

SECOND = 1_000_000_000
NOBODY = -1
"""As a receiver: everybody in range."""

NO_SIGNAL = -128
"""The `signal` of a packet that came through a tunnel."""

MADE_UP = -1
"""As the traffic class of a data packet: no flow created it."""

# Kinds of packet. HELLO is a reply on the wire, and ICMP reports data whose TTL ran out.
DATA, RREQ, RREP, RERR, RREP_ACK, HELLO, ICMP = range(7)

# What a node did with a packet. CREATED is the application's hand-over. SENT and FORWARDED are the
# hand-over to the radio, once however many attempts follow. OVERHEARD is data or a reply meant for another.
CREATED, SENT, FORWARDED, RECEIVED, OVERHEARD, DROPPED = range(6)

LOG_ENTRY = record_type(
    time="i8",
    sequence="u4",  # the destination's, or a data packet's id
    origin_sequence="u4",  # of a request
    node="i2",
    peer="i2",  # the other end of the hop
    receiver="i2",  # of a packet that was overheard
    origin="i2",
    destination="i2",
    action="u1",
    kind="u1",
    hops="u1",
    signal="i1",  # of a frame that was received or overheard, in dBm; set only while radios are measured
)

RADIO_STATE = record_type(
    unacknowledged="i8",  # transmissions so far that got no ACK
    busy_ns="i8",  # time so far in which it sent, received or sensed a signal
    queued="i8",
)

ABSENT, VALID, INVALID, SEARCHING = range(4)

ROUTE = record_type(
    expires="i8",
    sequence="u4",
    precursors="i4",  # this and the last two are the kernel's own, and no collector reads them
    next_hop="i2",
    hops="i2",
    state="u1",
    sequence_valid="?",
    attempts="u1",
)


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def has_signal(log: NDArray[Any]) -> NDArray[np.bool_]:
    """Which entries are of packets that came in over the air."""
    return ((log["action"] == RECEIVED) | (log["action"] == OVERHEARD)) & (log["signal"] != NO_SIGNAL)


@compiled
def route_state(route: Record, now: int, delete_period: int) -> int:
    """A route's state at `now`. Tables age lazily, so the stored state may be out of date."""
    if route.expires >= now or route.state == SEARCHING:
        return route.state
    return INVALID if route.state == VALID and route.expires + delete_period >= now else ABSENT


@compiled
def sequence_lead(sequence: int, other: int) -> int:
    """How much newer `sequence` is, across the 32-bit rollover (RFC 3561, 6.1)."""
    return int((np.int64(sequence) - np.int64(other) + 2**31) & (2**32 - 1)) - 2**31
