"""Making packets, and writing the log that the collectors read."""

from ....collectors.measuring.observations import DROPPED, NOBODY, OVERHEARD, RREP
from ....core.jit.runtime import compiled
from .pools import check_room, free_packet, prepend, take_packet
from .state import NONE, Net

# UDP payloads in bytes (section 5).
REQUEST_SIZE, REPLY_SIZE, REPLY_ACK_SIZE, ERROR_SIZE, ERROR_ENTRY_SIZE = 24, 20, 2, 4, 8
TIME_EXCEEDED_SIZE = 28
DEFAULT_TTL = 64


@compiled
def new_packet(net: Net, kind: int, node: int, target: int, ttl: int, size: int) -> int:
    """A packet from `node` to the IP address of `target`, or a broadcast to NOBODY."""
    packet = take_packet(net)
    new = net.packets[packet]
    new.kind, new.source, new.target, new.ttl, new.payload = kind, node, target, ttl, size
    new.origin, new.destination = node, target
    new.sequence = new.origin_sequence = new.hops = 0
    new.unreachable = NONE
    new.wants_ack = new.relayed = False
    return packet


@compiled
def new_reply(
    net: Net,
    node: int,
    to: int,
    ttl: int,
    origin: int,
    destination: int,
    sequence: int,
    hops: int,
    lifetime: int,
) -> int:
    packet = new_packet(net, RREP, node, to, ttl, REPLY_SIZE)
    reply = net.packets[packet]
    reply.origin, reply.destination = origin, destination
    reply.sequence, reply.hops, reply.lifetime = sequence, hops, lifetime
    return packet


@compiled
def list_unreachable(net: Net, error: int, destination: int) -> None:
    net.packets[error].unreachable = prepend(net, destination, net.packets[error].unreachable)
    net.packets[error].payload += ERROR_ENTRY_SIZE


@compiled
def copy_packet(net: Net, original: int) -> int:
    packet = take_packet(net)
    net.packets[packet] = net.packets[original]
    copy, cell = net.packets[packet], net.packets[original].unreachable
    copy.unreachable = NONE
    while cell != NONE:
        copy.unreachable = prepend(net, net.cells[cell].value, copy.unreachable)
        cell = net.cells[cell].next
    return packet


@compiled
def log(net: Net, action: int, node: int, peer: int, packet: int) -> None:
    check_room(net, len(net.log) - net.status.logged)
    entry, logged = net.log[net.status.logged], net.packets[packet]
    entry.time, entry.action, entry.node, entry.peer = net.status.now, action, node, peer
    entry.kind, entry.origin, entry.destination = logged.kind, logged.origin, logged.destination
    entry.sequence, entry.hops, entry.signal = logged.sequence, logged.hops & 255, 0
    entry.origin_sequence, entry.receiver = logged.origin_sequence, logged.receiver if action == OVERHEARD else 0
    net.status.logged += 1


@compiled
def discard(net: Net, node: int, packet: int) -> None:
    log(net, DROPPED, node, NOBODY, packet)
    free_packet(net, packet)
