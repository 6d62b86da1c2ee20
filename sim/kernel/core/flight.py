"""Where the nodes are, and which of them can be within range during the current second."""

import math

from ....collectors.measuring.observations import SECOND
from ....core.jit.runtime import compiled, inlined
from .events import MOVE, schedule
from .state import Net


@compiled
def begin_legs(net: Net) -> None:
    second, legs = net.status.now // SECOND, net.legs
    here, there = net.flights[second], net.flights[min(second + 1, len(net.flights) - 1)]
    net.status.leg_start = net.status.now
    for node in range(len(legs)):
        leg = legs[node]
        leg.x, leg.y, leg.z = here[3 * node], here[3 * node + 1], here[3 * node + 2]
        leg.vx, leg.vy, leg.vz = (
            there[3 * node] - leg.x,
            there[3 * node + 1] - leg.y,
            there[3 * node + 2] - leg.z,
        )
        leg.speed, leg.nearby = math.sqrt(leg.vx**2 + leg.vy**2 + leg.vz**2), 0
        leg.is_down = net.is_down[second, node]
        for other in range(0 if leg.is_down else node):
            far = legs[other]
            reach = net.phy.range + leg.speed + far.speed
            if (leg.x - far.x) ** 2 + (leg.y - far.y) ** 2 <= reach**2 and not far.is_down:
                net.nearby[node, leg.nearby], net.nearby[other, far.nearby] = other, node
                leg.nearby += 1
                far.nearby += 1
    if second + 1 < len(net.flights):
        schedule(net, net.status.now + SECOND, MOVE, 0, 0)


@inlined
def position_of(net: Net, node: int) -> tuple[float, float, float]:
    leg, elapsed = net.legs[node], (net.status.now - net.status.leg_start) * 1e-9
    return leg.x + leg.vx * elapsed, leg.y + leg.vy * elapsed, leg.z + leg.vz * elapsed


@inlined
def squared_distance(net: Net, node: int, other: int) -> float:
    a, b, elapsed = net.legs[node], net.legs[other], (net.status.now - net.status.leg_start) * 1e-9
    x = a.x - b.x + (a.vx - b.vx) * elapsed
    y = a.y - b.y + (a.vy - b.vy) * elapsed
    z = a.z - b.z + (a.vz - b.vz) * elapsed
    return x * x + y * y + z * z
