"""Route errors (section 6.11)."""

from ....collectors.measuring.observations import ABSENT, NOBODY, RERR, VALID
from ....core.jit.runtime import compiled
from ..core.packets import ERROR_SIZE, list_unreachable, new_packet
from ..core.pools import free_packet
from ..core.state import NONE, Net
from .route_table import invalidate, look_up
from .sending import send, send_after_jitter, this_second


@compiled
def new_error(net: Net, node: int) -> int:
    return new_packet(net, RERR, node, NOBODY, 1, ERROR_SIZE)


@compiled
def report_broken_link(net: Net, node: int, neighbour: int) -> None:
    """Case (i). As in ns-3, routes that are already invalid are listed again."""
    if look_up(net, node, neighbour).state == ABSENT:
        return
    error = new_error(net, node)
    for destination in range(len(net.routers)):
        affected = destination == neighbour or net.routes[node, destination].next_hop == neighbour
        if affected and look_up(net, node, destination).state != ABSENT:
            list_unreachable(net, error, destination)
    warn_precursors(net, node, error)


@compiled
def report_no_route(net: Net, node: int, destination: int, source: int) -> None:
    """Case (ii). As in ns-3 it goes towards the packet's source, at once, and is not counted."""
    if this_second(net, node).errors >= net.aodv.rerr_ratelimit:
        return
    error, back = new_error(net, node), look_up(net, node, source)
    list_unreachable(net, error, destination)
    if back.state == VALID:
        net.packets[error].target = back.next_hop
    send(net, node, error)


@compiled
def receive_error(net: Net, node: int, packet: int) -> None:
    """Case (iii)."""
    error, cell = new_error(net, node), net.packets[packet].unreachable
    while cell != NONE:
        route = look_up(net, node, net.cells[cell].value)
        if route.state != ABSENT and route.next_hop == net.packets[packet].source:
            list_unreachable(net, error, net.cells[cell].value)
        cell = net.cells[cell].next
    warn_precursors(net, node, error)


@compiled
def warn_precursors(net: Net, node: int, error: int) -> None:
    """Unicast to a lone precursor, or broadcast to several; then invalidate the listed routes."""
    first, several, reachable = NOBODY, False, False
    listed = net.packets[error].unreachable
    while listed != NONE:
        cell = net.routes[node, net.cells[listed].value].precursors
        while cell != NONE:
            precursor = net.cells[cell].value
            first = precursor if first == NOBODY else first
            several |= precursor != first
            reachable |= look_up(net, node, precursor).state == VALID
            cell = net.cells[cell].next
        listed = net.cells[listed].next

    listed = net.packets[error].unreachable
    while listed != NONE:
        invalidate(net, net.routes[node, net.cells[listed].value])
        listed = net.cells[listed].next

    router = this_second(net, node)
    if not reachable or router.errors >= net.aodv.rerr_ratelimit:
        free_packet(net, error)
        return
    if not several:  # ns-3 counts only these against the limit
        net.packets[error].target = first
        router.errors += 1
    send_after_jitter(net, node, error)
