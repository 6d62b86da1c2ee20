"""Sending a node's own packets, the buffer for those that lack a route, and the rate limits."""

from ....collectors.measuring.observations import CREATED, DATA, NOBODY, SECOND, VALID
from ....core.jit.runtime import Record, compiled
from ..core.events import HOLD, SEND, schedule
from ..core.packets import DEFAULT_TTL, discard, log, new_packet
from ..core.pools import jitter
from ..core.state import NONE, Net
from ..wifi.mac import enqueue
from .route_table import keep_alive, look_up


@compiled
def send(net: Net, node: int, packet: int) -> None:
    """Route a packet by its IP target. As in ns-3, that goes for AODV's messages to neighbours too."""
    target = net.packets[packet].target
    if target == NOBODY:
        enqueue(net, node, NOBODY, packet)
        return
    route = look_up(net, node, target)
    if route.state == VALID:
        keep_alive(net, node, target)
        keep_alive(net, node, route.next_hop)
        enqueue(net, node, route.next_hop, packet)
    else:
        schedule(net, net.status.now, HOLD, node, packet)


@compiled
def create_data(net: Net, node: int, destination: int, packet_id: int, size: int) -> None:
    packet = new_packet(net, DATA, node, destination, DEFAULT_TTL, size)
    net.packets[packet].sequence = packet_id
    log(net, CREATED, node, NOBODY, packet)
    send(net, node, packet)


@compiled
def send_after_jitter(net: Net, node: int, packet: int) -> None:
    schedule(net, net.status.now + jitter(net), SEND, node, packet)


@compiled
def hold(net: Net, node: int, packet: int) -> None:
    """Append to the buffer (section 6.3). A full one loses its oldest packet."""
    router = net.routers[node]
    drop_stale(net, node)
    if router.buffered == net.aodv.max_queue_len:
        discard(net, node, unlink(net, router, NONE))
    net.packets[packet].queued_at, net.packets[packet].next = net.status.now, NONE
    if router.buffered:
        last = router.buffer
        while net.packets[last].next != NONE:
            last = net.packets[last].next
        net.packets[last].next = packet
    else:
        router.buffer = packet
    router.buffered += 1


@compiled
def release(net: Net, node: int, target: int, next_hop: int) -> None:
    """Send the packets held for `target`, or drop them if `next_hop` is NOBODY."""
    router = net.routers[node]
    drop_stale(net, node)
    previous, packet = NONE, router.buffer
    while packet != NONE:
        following = net.packets[packet].next
        if net.packets[packet].target != target:
            previous = packet
        elif next_hop == NOBODY:
            discard(net, node, unlink(net, router, previous))
        else:
            enqueue(net, node, next_hop, unlink(net, router, previous))
        packet = following


@compiled
def drop_stale(net: Net, node: int) -> None:
    router = net.routers[node]
    while router.buffered and net.packets[router.buffer].queued_at + net.aodv.max_queue_time < net.status.now:
        discard(net, node, unlink(net, router, NONE))


@compiled
def unlink(net: Net, router: Record, previous: int) -> int:
    """Take out the packet that follows `previous`, or the first."""
    router.buffered -= 1
    if previous == NONE:
        packet = router.buffer
        router.buffer = net.packets[packet].next
    else:
        packet = net.packets[previous].next
        net.packets[previous].next = net.packets[packet].next
    return packet


@compiled
def this_second(net: Net, node: int) -> Record:
    """The node's router, its `requests` and `errors` counted from the last whole second."""
    router, second = net.routers[node], net.status.now // SECOND
    if second > router.limited_second:
        router.limited_second, router.requests, router.errors = second, 0, 0
    return router
