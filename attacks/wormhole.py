"""An attack that joins distant parts of the swarm."""

import math
from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .behaviour import Verdict
from .node import Node
from .packets import DataPacket, RouteReply, RouteRequest


class Wormhole(Attack):
    """Opens a tunnel to its farthest accomplice, makes routes through it look short, and drops the data that comes."""

    drop_rate: Annotated[float, Field(ge=0, le=1)] = 1.0
    """The chance that it drops a packet. At 0 the tunnel is only a shortcut."""
    search_space: ClassVar[Ranges] = {"drop_rate": (0.1, 1.0)}
    least_attackers: ClassVar[int] = 2

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        partner = max(node.accomplices, key=lambda other: math.dist(other.position, node.position))
        node.open_tunnel(partner)
        node.shared.setdefault("tunnels", set()).add(frozenset((node.id, partner.id)))
        yield from ()

    def on_route_request(self, node: Node, request: RouteRequest) -> RouteRequest | None:
        # Even a search among neighbours must get in, through and out again.
        return None if _is_tunnelled(node, request) else request.changed(ttl=max(request.ttl, 3))

    def on_route_reply(self, node: Node, reply: RouteReply) -> RouteReply | None:
        return reply.changed(hops=0) if _is_tunnelled(node, reply) else None

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.DROP if node.rng.random() < self.drop_rate else Verdict.PASS


def _is_tunnelled(node: Node, packet: RouteRequest | RouteReply) -> bool:
    return {node.id, packet.sender} in node.shared.get("tunnels", ())
