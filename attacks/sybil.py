"""An attack under many names."""

import itertools
from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .node import Node
from .packets import RouteRequest


class Sybil(Attack):
    """Sends HELLOs and offers routes under the ids of honest UAVs, so that its neighbours send their data to those."""

    identities: Annotated[int, Field(ge=1, le=200)] = 5
    """How many UAVs each attacker poses as, if there are that many."""
    period: Annotated[float, Field(ge=0.05)] = 1.0
    """Seconds between the HELLOs of one of them."""
    answer_rate: Annotated[float, Field(ge=0, le=1)] = 1.0
    """The share of requests that one of them answers."""
    search_space: ClassVar[Ranges] = {"identities": (1, 20), "period": (0.2, 10.0), "answer_rate": (0.02, 1.0)}
    _disguises: tuple[Node, ...] = ()

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        if not self._disguises:  # they stay the same after each pause
            honest = sorted(set(node.others) - {0, *(other.id for other in node.accomplices)})
            self._disguises = tuple(map(node.posing_as, node.rng.permutation(honest)[: self.identities].tolist()))
        for disguise in itertools.cycle(self._disguises):
            yield node.wait(node.rng.uniform(0.9, 1.1) * self.period / len(self._disguises))
            disguise.send_hello()

    def on_route_request(self, node: Node, request: RouteRequest) -> None:
        if self._disguises and request.destination != node.id and node.rng.random() < self.answer_rate:
            self._disguises[node.rng.integers(len(self._disguises))].send_route_reply(request, request.sequence + 1)
