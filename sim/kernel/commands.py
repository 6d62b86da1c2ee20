"""What Python may start inside the kernel. Each returns whether the pools must grow before the next call."""

from ...collectors.measuring.observations import ABSENT, DATA, HELLO, NOBODY, RREQ, SEARCHING, VALID
from ...core.jit.runtime import compiled
from ..network import INSTEAD
from .aodv.discovery import new_request
from .aodv.errors import new_error, report_broken_link
from .aodv.route_table import delete, look_up, note_previous_hop
from .aodv.sending import create_data, send
from .core.events import HELLO_TIMER, JAM, MOVE, schedule
from .core.packets import DEFAULT_TTL, REQUEST_SIZE, list_unreachable, new_packet, new_reply
from .core.pools import draw, find_flood, free_packet, mark_seen
from .core.state import MILLISECOND, Net
from .wifi.mac import ACK_BYTES, enqueue
from .wifi.radio import FRACTION_BITS, SIFS, airtime


def start(net: Net) -> bool:
    net.phy.difs, net.phy.ack_duration = SIFS + 2 * net.phy.slot, airtime(net, ACK_BYTES)
    # Division would be the slowest step of carrier sense.
    net.phy.slots_per_ns = -(-(1 << FRACTION_BITS) // net.phy.slot)
    schedule(net, 0, MOVE, 0, 0)
    for node in range(len(net.routers) if net.aodv.enable_hello else 0):
        schedule(net, int(draw(net) * 101) * MILLISECOND, HELLO_TIMER, node, 0)
    return net.status.short_of_room


def send_data(net: Net, node: int, destination: int, packet_id: int, size: int) -> bool:
    create_data(net, node, destination, packet_id, size)
    return net.status.short_of_room


def send_request(net: Net, node: int, destination: int, ttl: int) -> bool:
    enqueue(net, node, NOBODY, new_request(net, node, destination, ttl))
    return net.status.short_of_room


def transmit_data(net: Net, node: int, origin: int, destination: int, size: int, packet_id: int) -> bool:
    packet = new_packet(net, DATA, origin, destination, DEFAULT_TTL, size)
    net.packets[packet].sequence, net.packets[packet].relayed = packet_id, origin != node
    send(net, node, packet)
    return net.status.short_of_room


def transmit_request(
    net: Net,
    node: int,
    to: int,
    sender: int,
    origin: int,
    destination: int,
    sequence: int,
    hops: int,
    ttl: int,
    request_id: int,
    origin_sequence: int,
) -> bool:
    packet = new_packet(net, RREQ, sender, NOBODY, ttl, REQUEST_SIZE)
    request = net.packets[packet]
    request.origin, request.destination, request.hops, request.relayed = origin, destination, hops, origin != node
    request.sequence, request.sequence_known, request.origin_sequence = sequence, sequence != 0, origin_sequence
    request.request_id, request.flood = request_id, find_flood(net, origin, request_id)
    if to != INSTEAD:
        mark_seen(net, request.flood, node)
    return hand_over(net, node, to, packet)


def transmit_reply(
    net: Net,
    node: int,
    to: int,
    sender: int,
    origin: int,
    destination: int,
    sequence: int,
    hops: int,
    ttl: int,
    lifetime: int,
) -> bool:
    packet = new_reply(net, sender, to, ttl, origin, destination, sequence, hops, lifetime)
    if to == NOBODY:
        net.packets[packet].kind = HELLO
    return hand_over(net, node, to, packet)


def transmit_error(net: Net, node: int, to: int, sender: int) -> bool:
    """It says that the nodes in `net.argument` are unreachable."""
    error = new_error(net, sender)
    for destination in net.argument:
        list_unreachable(net, error, destination)
    return hand_over(net, node, to, error)


@compiled
def hand_over(net: Net, node: int, to: int, packet: int) -> bool:
    made = net.packets[packet]
    if to == INSTEAD:
        hooked = net.packets[net.status.hooked_packet]
        made.target, made.wants_ack = hooked.target, hooked.wants_ack
        free_packet(net, net.status.hooked_packet)
        net.status.hooked_packet = packet
    else:
        made.relayed |= made.source != node
        enqueue(net, node, to, packet)
        made.sender = made.source
    return net.status.short_of_room


def ignore(net: Net, node: int, other: int, until: int) -> bool:
    net.ignored_until[node, other], net.routers[node].has_ignored = until, True
    for destination in range(len(net.routers) if until > net.status.now else 0):
        route = net.routes[node, destination]
        if route.next_hop == other and route.state == VALID and route.expires >= net.status.now:
            if look_up(net, node, other).state == ABSENT:  # AODV reports no link that it has no entry for
                note_previous_hop(net, node, other)
            report_broken_link(net, node, other)
            break
    return net.status.short_of_room


def forget_routes(net: Net, node: int) -> bool:
    for destination in range(len(net.routers)):
        route = net.routes[node, destination]
        if route.state == SEARCHING:
            route.sequence_valid, route.sequence = False, 0
        elif route.hops > 1:
            delete(net, route)
    return net.status.short_of_room


def jam(net: Net, node: int, until: int) -> bool:
    radio = net.radios[node]
    radio.jam_until = until
    if not radio.jamming:
        radio.jamming = True
        schedule(net, net.status.now, JAM, node, 0)
    return net.status.short_of_room
