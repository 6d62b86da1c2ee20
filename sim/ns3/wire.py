"""AODV's messages as the bytes of RFC 3561 section 5, so that the bridge need not know them."""

import struct

from ...attacks.packets import HeardData, Packet, RouteError, RouteReply, RouteRequest
from ...collectors.measuring.observations import DATA, RERR, RREP, RREQ
from ...topologies import Aodv

FIRST_ADDRESS = 0x0A000001  # as in records.h
GRATUITOUS, DESTINATION_ONLY, UNKNOWN_SEQUENCE = 0x20, 0x10, 0x08
REQUEST, REPLY, ERROR, ERROR_ENTRY, DATA_ID = map(struct.Struct, (">BBxB5I", ">BBxB4I", ">BxxB", ">I4x", ">I"))


def encode(packet: Packet, aodv: Aodv, reply_flags: int = 0) -> bytes:
    if isinstance(packet, RouteError):
        entries = (ERROR_ENTRY.pack(FIRST_ADDRESS + node) for node in packet.destinations)
        return ERROR.pack(RERR, len(packet.destinations)) + b"".join(entries)
    origin, destination = FIRST_ADDRESS + packet.origin, FIRST_ADDRESS + packet.destination
    if isinstance(packet, RouteReply):
        milliseconds = round(packet.lifetime * 1e9) // 10**6
        return REPLY.pack(RREP, reply_flags, packet.hops, destination, packet.sequence, origin, milliseconds)
    if isinstance(packet, RouteRequest):
        flags = GRATUITOUS * aodv.gratuitous_reply | DESTINATION_ONLY * aodv.destination_only
        flags |= 0 if packet.sequence else UNKNOWN_SEQUENCE
        numbers = packet.id, destination, packet.sequence, origin, packet.origin_sequence
        return REQUEST.pack(RREQ, flags, packet.hops, *numbers)
    return DATA_ID.pack(packet.id).ljust(packet.size, b"\0")


def decode(kind: int, sender: int, source: int, target: int, ttl: int, payload: bytes) -> Packet:
    """`source`, `target` and `ttl` are the IP header's."""
    if kind == DATA:
        return HeardData(sender, source, target, len(payload), *DATA_ID.unpack_from(payload))
    if kind == RERR:
        addresses = ERROR_ENTRY.iter_unpack(payload[ERROR.size :])
        return RouteError(sender, tuple(sorted(address - FIRST_ADDRESS for (address,) in addresses)))
    if kind == RREP:
        *_, hops, destination, sequence, origin, milliseconds = REPLY.unpack(payload)
        lifetime = milliseconds / 1000 if milliseconds < 2**31 else 0.0  # one that has run out wraps around
        return RouteReply(sender, origin - FIRST_ADDRESS, destination - FIRST_ADDRESS, sequence, hops, ttl, lifetime)
    *_, hops, request_id, destination, sequence, origin, origin_sequence = REQUEST.unpack(payload)
    ends = origin - FIRST_ADDRESS, destination - FIRST_ADDRESS
    return RouteRequest(sender, *ends, sequence, hops, ttl, request_id, origin_sequence)
