"""Private links between attackers."""

from ....collectors.measuring.observations import NOBODY
from ....core.jit.runtime import compiled
from ...network import TUNNEL_DELAY
from ..core.events import TUNNEL_END, schedule
from ..core.packets import copy_packet
from ..core.pools import free_packet
from ..core.state import Net


@compiled
def send_through_tunnels(net: Net, node: int, receiver: int, packet: int) -> bool:
    """Whether that used the packet up. A broadcast goes on the air as well."""
    for other in range(0 if net.legs[node].is_down else len(net.radios)):
        if net.tunnels[node, other] and receiver in (NOBODY, other) and not net.legs[other].is_down:
            copy = copy_packet(net, packet)
            net.packets[copy].sender = node
            schedule(net, net.status.now + TUNNEL_DELAY, TUNNEL_END, other, copy)
            if receiver == other:
                free_packet(net, packet)
                return True
    return False
