"""An attack that attracts traffic with forged route replies."""

from typing import Annotated, ClassVar

from pydantic import Field

from .attack import Attack, Ranges
from .behaviour import Verdict
from .node import Node
from .packets import DataPacket, RouteRequest


class Sinkhole(Attack):
    """Claims a fresh one-hop route to every destination, and tries to pass on what it attracts."""

    boost: Annotated[int, Field(ge=0, le=100_000)] = 1000
    """How far the forged sequence number lies above the one asked for."""
    answer_rate: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of requests that it answers."""
    search_space: ClassVar[Ranges] = {"boost": (1, 1000), "answer_rate": (0.02, 1.0)}

    def on_route_request(self, node: Node, request: RouteRequest) -> Verdict:
        if request.destination == node.id or (self.answer_rate < 1 and node.rng.random() >= self.answer_rate):
            return Verdict.PASS
        node.send_route_reply(request, sequence=request.sequence + self.boost, hops=1)
        return Verdict.DROP

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.ADOPT
