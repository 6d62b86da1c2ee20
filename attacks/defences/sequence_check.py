"""A defence against forged route replies."""

from typing import Annotated, Any

from pydantic import Field

from ..behaviour import Verdict
from ..node import LONGEST_S, Node
from ..packets import RouteReply, RouteRequest
from .defence import Defence


class SequenceCheck(Defence):
    """Discards a reply whose sequence number is more than its destination can have counted up to."""

    margin: Annotated[int, Field(ge=0)] = 30
    """How far a number may always lie above the newest one that this node has heard of."""
    rate: Annotated[float, Field(ge=0)] = 2.0
    """How much further for each second since then. A node's number grows by one with each of its requests."""
    ignore_for: Annotated[float, Field(ge=0, le=LONGEST_S)] = 60.0
    """Seconds for which it ignores a neighbour that claims such a route as its own."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._newest: dict[int, tuple[int, float]] = {}

    def on_route_request(self, node: Node, request: RouteRequest) -> None:
        self._note(request.origin, request.origin_sequence, node.now)

    def on_route_reply(self, node: Node, reply: RouteReply) -> Verdict:
        sequence, heard_at = self._newest.get(reply.destination, (0, 0.0))
        is_credible = reply.sequence <= sequence + self.margin + self.rate * (node.now - heard_at)
        if is_credible or reply.sender == reply.destination:
            self._note(reply.destination, reply.sequence, node.now)
            return Verdict.PASS
        if reply.hops <= 1 and reply.sender != node.id:  # with more, it may only have passed the reply on
            node.ignore(reply.sender, self.ignore_for)
        return Verdict.DROP

    def _note(self, destination: int, sequence: int, now: float) -> None:
        if sequence >= self._newest.get(destination, (0, 0.0))[0]:
            self._newest[destination] = sequence, now
