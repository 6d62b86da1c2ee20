"""What a node does with a packet that its radio has received."""

from ....collectors.measuring.observations import DATA, HELLO, ICMP, NOBODY, RERR, RREP, RREQ, VALID
from ....core.jit.runtime import compiled
from ..core.packets import DEFAULT_TTL, TIME_EXCEEDED_SIZE, copy_packet, discard, new_packet
from ..core.state import Net
from ..wifi.mac import enqueue
from .discovery import receive_reply, receive_reply_ack, receive_request
from .errors import receive_error, report_no_route
from .neighbours import note_neighbour, receive_hello
from .route_table import keep_alive, look_up, note_previous_hop
from .sending import send


@compiled
def receive(net: Net, node: int, packet: int) -> None:
    """The packet stays the caller's."""
    arrived = net.packets[packet]
    if arrived.source == node:  # it went round a loop
        discard(net, node, copy_packet(net, packet))
        return
    if arrived.target != NOBODY and arrived.target != node:
        forward(net, node, copy_packet(net, packet))
        return
    keep_alive(net, node, arrived.source)
    if arrived.target == node and net.routes[node, arrived.source].state == VALID:
        keep_hop_alive(net, node, net.routes[node, arrived.source].next_hop)
    if arrived.kind in (DATA, ICMP):
        return
    note_previous_hop(net, node, arrived.source)
    if arrived.kind == RREQ:
        receive_request(net, node, packet)
    elif arrived.kind == HELLO:
        receive_hello(net, node, packet)
    elif arrived.kind == RREP:
        receive_reply(net, node, packet)
    elif arrived.kind == RERR:
        receive_error(net, node, packet)
    else:
        receive_reply_ack(net, node, arrived.source)


@compiled
def keep_hop_alive(net: Net, node: int, neighbour: int) -> None:
    keep_alive(net, node, neighbour)
    note_neighbour(net, node, neighbour, net.aodv.active_route_timeout)


@compiled
def forward(net: Net, node: int, packet: int) -> None:
    """Using a route keeps it alive in both directions (section 6.2). There is no local repair."""
    relayed = net.packets[packet]
    route = look_up(net, node, relayed.target)
    if route.state != VALID:
        report_no_route(net, node, relayed.target, relayed.source)
        discard(net, node, packet)
        return
    next_hop = route.next_hop
    keep_alive(net, node, relayed.source)
    keep_alive(net, node, relayed.target)
    keep_hop_alive(net, node, next_hop)
    keep_hop_alive(net, node, net.routes[node, relayed.source].next_hop)
    if relayed.ttl <= 1:
        send(net, node, new_packet(net, ICMP, node, relayed.source, DEFAULT_TTL, TIME_EXCEEDED_SIZE))
        discard(net, node, packet)
        return
    relayed.ttl -= 1
    relayed.relayed = True
    enqueue(net, node, next_hop, packet)
