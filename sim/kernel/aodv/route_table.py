"""Route table entries and precursor lists (section 6.2). Entries age when they are looked up."""

from ....collectors.measuring.observations import ABSENT, INVALID, NOBODY, VALID, route_state
from ....core.jit.runtime import Record, compiled, inlined
from ..core.pools import free_list, prepend
from ..core.state import NONE, Net


@inlined
def look_up(net: Net, node: int, destination: int) -> Record:
    route = net.routes[node, destination]
    if route.expires < net.status.now:
        age(net, route)
    return route


@compiled
def age(net: Net, route: Record) -> None:
    state = route_state(route, net.status.now, net.aodv.delete_period)
    if state == ABSENT:
        delete(net, route)
    elif state == INVALID:
        route.state, route.attempts = INVALID, 0
        route.expires += net.aodv.delete_period


@compiled
def delete(net: Net, route: Record) -> None:
    free_list(net, route.precursors)
    route.state, route.precursors, route.next_hop, route.sequence_valid = ABSENT, NONE, NOBODY, False
    route.sequence = route.hops = route.attempts = route.expires = 0


@compiled
def replace(net: Net, route: Record, next_hop: int, hops: int, expires: int) -> None:
    """A new valid entry with no sequence number. As in ns-3, the old entry's precursors are forgotten."""
    delete(net, route)
    route.state, route.next_hop, route.hops, route.expires = VALID, next_hop, hops, expires


@compiled
def invalidate(net: Net, route: Record) -> None:
    """ns-3 leaves the sequence number as it is, where section 6.11 would raise it."""
    if route.state == VALID:
        route.state, route.attempts, route.expires = INVALID, 0, net.status.now + net.aodv.delete_period


@inlined
def keep_alive(net: Net, node: int, destination: int) -> None:
    if destination != NOBODY:
        route = look_up(net, node, destination)
        if route.state == VALID:
            route.expires = max(route.expires, net.status.now + net.aodv.active_route_timeout)


@compiled
def add_precursor(net: Net, route: Record, precursor: int) -> None:
    cell = route.precursors
    while cell != NONE and net.cells[cell].value != precursor:
        cell = net.cells[cell].next
    if cell == NONE and route.state != ABSENT:
        route.precursors = prepend(net, precursor, route.precursors)


@inlined
def note_previous_hop(net: Net, node: int, sender: int) -> None:
    """Any AODV message gives a route to its sender, without a sequence number (sections 6.5 and 6.7)."""
    route = look_up(net, node, sender)
    if not (route.sequence_valid and route.hops == 1):
        replace(net, route, sender, 1, max(route.expires, net.status.now + net.aodv.active_route_timeout))
