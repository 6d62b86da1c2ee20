"""What a node forgets when it goes down, and again when it returns."""

from ....collectors.measuring.observations import SECOND
from ....core.jit.runtime import compiled
from ..core.pools import free_list, free_packet
from ..core.state import NONE, Net
from .route_table import delete
from .sending import unlink


@compiled
def reboot_as_due(net: Net) -> None:
    """As in ns-3 it keeps its sequence number, so section 6.13's wait after a reboot is not needed."""
    for node in range(len(net.routers)):
        if net.is_down[net.status.now // SECOND, node] == net.legs[node].is_down:
            continue
        router = net.routers[node]
        for other in range(len(net.routers)):
            delete(net, net.routes[node, other])
            net.neighbours[node, other] = net.retry_at[node, other] = 0
        free_list(net, router.neighbour_list)
        router.neighbour_list = NONE
        while router.buffered:
            free_packet(net, unlink(net, router, NONE))
