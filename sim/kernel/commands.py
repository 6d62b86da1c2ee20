"""What Python may start inside the kernel. Each returns whether the pools must grow before the next call."""

from ...collectors.measuring.observations import CREATED, DATA, NOBODY
from .aodv.discovery import new_request
from .aodv.errors import new_error
from .aodv.sending import send
from .core.events import HELLO_TIMER, MOVE, schedule
from .core.packets import DEFAULT_TTL, list_unreachable, log, new_packet, new_reply
from .core.pools import draw
from .core.state import MILLISECOND, Net
from .wifi.mac import ACK_BYTES, enqueue
from .wifi.radio import SIFS, airtime


def start(net: Net) -> bool:
    net.phy.difs, net.phy.ack_duration = SIFS + 2 * net.phy.slot, airtime(net, ACK_BYTES)
    net.phy.slots_per_ns = 1 / net.phy.slot  # division would be the slowest step of carrier sense
    schedule(net, 0, MOVE, 0, 0)
    for node in range(len(net.routers) if net.aodv.enable_hello else 0):
        schedule(net, int(draw(net) * 101) * MILLISECOND, HELLO_TIMER, node, 0)
    return net.status.short_of_room


def send_data(net: Net, node: int, destination: int, packet_id: int, size: int) -> bool:
    packet = new_packet(net, DATA, node, destination, DEFAULT_TTL, size)
    net.packets[packet].sequence = packet_id
    log(net, CREATED, node, NOBODY, packet)
    send(net, node, packet)
    return net.status.short_of_room


def send_request(net: Net, node: int, destination: int, ttl: int) -> bool:
    enqueue(net, node, NOBODY, new_request(net, node, destination, ttl))
    return net.status.short_of_room


def send_reply(
    net: Net, node: int, to: int, origin: int, destination: int, sequence: int, hops: int, lifetime: int
) -> bool:
    ttl = net.aodv.net_diameter
    enqueue(net, node, to, new_reply(net, node, to, ttl, origin, destination, sequence, hops, lifetime))
    return net.status.short_of_room


def send_error(net: Net, node: int) -> bool:
    """Broadcast that the nodes in `net.argument` are unreachable."""
    error = new_error(net, node)
    for destination in net.argument:
        list_unreachable(net, error, destination)
    enqueue(net, node, NOBODY, error)
    return net.status.short_of_room
