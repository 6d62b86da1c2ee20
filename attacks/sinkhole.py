"""Attacks that attract traffic with forged route replies."""

from typing import Annotated

from pydantic import Field

from .attack import Attack, Verdict
from .node import DataPacket, Node, RouteRequest


class Sinkhole(Attack):
    """Claims a fresh one-hop route to every destination, and tries to pass on what it attracts."""

    boost: Annotated[int, Field(ge=0, le=100_000)] = 1000
    """How far the forged sequence number lies above the one asked for."""

    def on_route_request(self, node: Node, request: RouteRequest) -> Verdict:
        if request.destination == node.id:
            return Verdict.PASS
        node.send_route_reply(request, sequence=request.sequence + self.boost, hops=1)
        return Verdict.DROP

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.ADOPT


class Blackhole(Sinkhole):
    """A sinkhole that drops all data."""

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.DROP
