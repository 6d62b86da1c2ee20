"""HELLO messages and local connectivity (sections 6.9 and 6.10)."""

from ....collectors.measuring.observations import HELLO, NOBODY, VALID
from ....core.jit.runtime import compiled
from ..core.events import HELLO_TIMER, NEIGHBOUR_TIMER, schedule
from ..core.packets import new_reply
from ..core.pools import append, free_first
from ..core.state import NONE, Net
from .errors import report_broken_link
from .route_table import look_up
from .sending import send_after_jitter

LONG_AGO = 1


@compiled
def hello_lifetime(net: Net) -> int:
    return net.aodv.allowed_hello_loss * net.aodv.hello_interval


@compiled
def hello_timer(net: Net, node: int) -> None:
    """A request that was broadcast within the interval stands in for the HELLO."""
    router, last = net.routers[node], net.status.now
    if router.last_broadcast:
        last, router.last_broadcast = min(router.last_broadcast, last), 0
    else:
        hello = new_reply(net, node, NOBODY, 1, node, node, router.sequence, 0, hello_lifetime(net))
        net.packets[hello].kind = HELLO
        send_after_jitter(net, node, hello)
    schedule(net, max(net.status.now, last + net.aodv.hello_interval), HELLO_TIMER, node, 0)


@compiled
def receive_hello(net: Net, node: int, packet: int) -> None:
    hello = net.packets[packet]
    route = look_up(net, node, hello.source)
    route.state, route.next_hop, route.hops, route.attempts = VALID, hello.source, 1, 0
    route.sequence, route.sequence_valid = hello.sequence, True
    route.expires = max(route.expires, net.status.now + hello.lifetime)
    note_neighbour(net, node, hello.source, hello.lifetime)


@compiled
def note_neighbour(net: Net, node: int, neighbour: int, lifetime: int) -> None:
    if neighbour == NOBODY:
        return
    listed_until = net.neighbours[node, neighbour]
    net.neighbours[node, neighbour] = max(listed_until, net.status.now + lifetime)
    if not listed_until:
        net.routers[node].neighbour_list = append(net, net.routers[node].neighbour_list, neighbour)
        check_neighbours(net, node)


@compiled
def lose_link(net: Net, node: int, neighbour: int) -> None:
    """The radio gave up on a frame."""
    if net.neighbours[node, neighbour]:
        net.neighbours[node, neighbour] = LONG_AGO
    check_neighbours(net, node)


@compiled
def check_neighbours(net: Net, node: int) -> None:
    """Report the silent ones. As in ns-3 this happens when the list changes, or an interval after that.

    The oldest goes first. The order matters: an error for a precursor that is lost next sets off a search.
    """
    router = net.routers[node]
    previous, cell = NONE, router.neighbour_list
    if cell == NONE:
        return
    while cell != NONE:
        neighbour = net.cells[cell].value
        if net.neighbours[node, neighbour] >= net.status.now:
            previous, cell = cell, net.cells[cell].next
            continue
        net.neighbours[node, neighbour] = 0
        cell = free_first(net, cell)
        if previous == NONE:
            router.neighbour_list = cell
        else:
            net.cells[previous].next = cell
        report_broken_link(net, node, neighbour)
    router.check_neighbours_at = net.status.now + net.aodv.hello_interval
    if not router.check_pending:
        router.check_pending = True
        schedule(net, router.check_neighbours_at, NEIGHBOUR_TIMER, node, 0)


@compiled
def neighbour_timer(net: Net, node: int) -> None:
    router = net.routers[node]
    if router.check_neighbours_at > net.status.now:
        schedule(net, router.check_neighbours_at, NEIGHBOUR_TIMER, node, 0)
    else:
        router.check_pending = False
        check_neighbours(net, node)
