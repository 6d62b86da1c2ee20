"""Everything that the kernel remembers. Times are integer nanoseconds."""

import numpy as np

from ....collectors.measuring.observations import LOG_ENTRY, ROUTE
from ....core.jit.runtime import Tables, record_type, table
from ....topologies import Aodv
from ...network import DEPARTURE

MICROSECOND = 1_000
MILLISECOND = 1_000_000
NONE = 0
"""The end of a linked list. Row 0 of `packets` and of `cells` is never used."""


def _integers(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "i8")


STATUS = record_type(
    **_integers("now", "events", "logged", "drawn", "next_flood", "hooked_packet", "hooked_node", "hooked_kind"),
    **_integers("free_packet", "free_packets", "free_cell", "free_cells", "leg_start", "frames", "departed"),
    reserve="i8",  # how many rows of each pool one event may need
    short_of_room="?",
)
PHY = record_type(
    range="f8",  # within which a frame is decoded or sensed
    horizon="f8",  # within which it interferes
    exponent="f8",  # of the path loss, or 0 for the disc
    rate_mbps="f8",
    **_integers("slot", "slots_per_ns", "difs", "ack_duration", "longest_frame"),
    is_measured="?",
)
EVENT = record_type(key="i8", subject="i8")
FLOOD = record_type(**_integers("origin", "request_id", "forgotten_at", "in_use_until"))
CELL = record_type(value="i4", next="i4")
LEG = record_type(x="f8", y="f8", z="f8", vx="f8", vy="f8", vz="f8", speed="f8", nearby="i4", is_down="?")
RECEPTION = record_type(hazard="f8", power="f8", delay="i8", node="i8")
FRAME = record_type(x="f4", y="f4", z="f4", **_integers("sender", "start", "end", "fade"))
SIGNAL = record_type(power="f8", start="i8", end="i8")

PACKET = record_type(
    # Hooks are shown these, in this order.
    **_integers("sender", "origin", "destination", "payload", "sequence", "hops", "ttl"),
    **_integers("request_id", "origin_sequence", "lifetime", "unreachable"),
    **_integers("next", "queued_at", "receiver"),  # this hop
    **_integers("source", "target"),  # the IP addresses
    **_integers("kind", "flood"),
    **dict.fromkeys(("sequence_known", "wants_ack", "relayed", "delivered"), "?"),
)

RADIO = record_type(
    **_integers("busy_from", "busy_until", "signal_until", "eifs_until"),
    **_integers("locked_from", "locked_until", "locked_sender", "locked_row", "interferers", "interfered_until"),
    **_integers("slots", "backoff_from", "access_at", "failures", "attempts"),
    **_integers("queue_head", "queue_tail", "queued", "audience", "frame"),
    **_integers("sending_until", "unacknowledged", "busy_ns", "measured_until", "jam_until"),
    tunnels="i4",
    jamming="?",
    contending="?",
    exchanging="?",
)

ROUTER = record_type(
    **_integers("sequence", "last_broadcast", "neighbour_list", "check_neighbours_at", "buffer", "buffered"),
    **_integers("limited_second", "requests", "errors", "hooks", "request_id"),
    check_pending="?",
    has_ignored="?",
)


class Net(Tables):
    status = table(STATUS, 0)
    phy = table(PHY, 0)
    aodv = table(record_type(**_integers(*Aodv.model_fields)), 0)
    hazards = table(np.float64)  # loss per nanosecond of overlap, by number of interferers
    argument = table(np.int64)  # a list that Python passes to a command
    departures = table(DEPARTURE)  # the last one never leaves

    flights = table(np.float64, 2)  # by second, then x, y, z of each node
    is_down = table(np.bool_, 2)  # by second and node
    legs = table(LEG)
    nearby = table(np.int16, 2)  # who may come within range during this second
    metres = table(np.float64)  # scratch: how far those are
    in_range = table(RECEPTION)  # scratch: who hears the frame being sent
    audiences = table(RECEPTION, 2)  # who is decoding each sender's frame
    radios = table(RADIO)
    tunnels = table(np.bool_, 2)

    # Only with `log_distance`.
    fades = table(np.float32)  # by how much each multiplies the power
    powers = table(np.float32)  # without fading, by distance
    sinr_hazards = table(np.float64, 2)  # loss per nanosecond of header and of payload, by SINR
    frames = table(FRAME)  # the latest, in a ring
    overlapping = table(FRAME)  # scratch: some of those
    listeners = table(np.uint32)  # scratch, as are the next five: a few radios, and how they hear those frames
    places = table(np.float32, 2)
    steps = table(np.uint32)
    delays = table(np.int32, 2)  # by frame and listener
    heard = table(np.float32, 2)
    most_heard = table(np.float32)  # by listener, if all frames were there at once
    signals = table(SIGNAL)  # scratch: those frames as one radio hears them

    routers = table(ROUTER)
    routes = table(ROUTE, 2)
    neighbours = table(np.int64, 2)  # when each neighbour counts as lost; 0 if it is not listed
    ignored_until = table(np.int64, 2)
    retry_at = table(np.int64, 2)  # when each search times out

    # Pools, which Python enlarges between events.
    events = table(EVENT)
    packets = table(PACKET)
    cells = table(CELL)
    log = table(LOG_ENTRY)
    draws = table(np.float64)
    floods = table(FLOOD)
    flood_seen = table(np.bool_, 2)
