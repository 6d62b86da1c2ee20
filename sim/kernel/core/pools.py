"""Storage. Each taker asks Python for room while `reserve` rows remain, and raises if none do."""

from ....collectors.measuring.observations import SECOND
from ....core.jit.runtime import compiled
from .state import MILLISECOND, NONE, Net

CELL_RESERVE = 8  # times the reserve: one lost link can list every node


@compiled
def check_room(net: Net, remaining: int) -> None:
    if remaining <= net.status.reserve:
        if remaining <= 0:
            raise OverflowError("one event exhausted the kernel's reserve")
        net.status.short_of_room = True


@compiled
def draw(net: Net) -> float:
    """Uniform on [0, 1)."""
    check_room(net, len(net.draws) - net.status.drawn)
    net.status.drawn += 1
    return net.draws[net.status.drawn - 1]


@compiled
def jitter(net: Net) -> int:
    """0 to 10 ms. Whole milliseconds, as in ns-3, so one pair of neighbours in eleven collides."""
    return int(draw(net) * 11) * MILLISECOND


@compiled
def take_packet(net: Net) -> int:
    check_room(net, net.status.free_packets)
    packet = net.status.free_packet
    net.status.free_packet = net.packets[packet].next
    net.status.free_packets -= 1
    return packet


@compiled
def free_packet(net: Net, packet: int) -> None:
    free_list(net, net.packets[packet].unreachable)
    net.packets[packet].next = net.status.free_packet
    net.status.free_packet = packet
    net.status.free_packets += 1


@compiled
def prepend(net: Net, value: int, rest: int) -> int:
    """A list of node ids with `value` in front of `rest`."""
    check_room(net, (net.status.free_cells + CELL_RESERVE - 1) // CELL_RESERVE)
    cell = net.status.free_cell
    net.status.free_cell = net.cells[cell].next
    net.status.free_cells -= 1
    net.cells[cell].value, net.cells[cell].next = value, rest
    return cell


@compiled
def append(net: Net, first: int, value: int) -> int:
    """The list that starts at `first`, with `value` at its end."""
    cell, last = prepend(net, value, NONE), first
    if first == NONE:
        return cell
    while net.cells[last].next != NONE:
        last = net.cells[last].next
    net.cells[last].next = cell
    return first


@compiled
def free_first(net: Net, cell: int) -> int:
    """Release a list's first cell and return the rest."""
    rest = net.cells[cell].next
    net.cells[cell].next = net.status.free_cell
    net.status.free_cell = cell
    net.status.free_cells += 1
    return rest


@compiled
def free_list(net: Net, cell: int) -> None:
    while cell != NONE:
        cell = free_first(net, cell)


@compiled
def take_flood(net: Net, origin: int, request_id: int) -> int:
    """A row of `floods` and `flood_seen`, which stands for a request. One per event at most."""
    flood = net.status.next_flood
    for node in range(len(net.routers)):
        net.flood_seen[flood, node] = False
    new = net.floods[flood]
    new.origin, new.request_id = origin, request_id
    new.forgotten_at = new.in_use_until = net.status.now + net.aodv.path_discovery_time
    net.status.next_flood = (flood + 1) % len(net.floods)
    if net.floods[net.status.next_flood].in_use_until >= net.status.now:
        net.status.short_of_room = True
    return flood


@compiled
def find_flood(net: Net, origin: int, request_id: int) -> int:
    """The row of a request that an attacker sends again. All nodes forget it at once; in ns-3 each has a timer."""
    for flood in range(len(net.floods)):
        known = net.floods[flood]
        if known.request_id == request_id and known.origin == origin and known.forgotten_at > net.status.now:
            return flood
    return take_flood(net, origin, request_id)


@compiled
def mark_seen(net: Net, flood: int, node: int) -> None:
    net.flood_seen[flood, node] = True
    # No copy outlives its last reception by a second: radios discard frames after half of one.
    net.floods[flood].in_use_until = max(net.floods[flood].in_use_until, net.status.now + SECOND)
