"""Breaking routes with false route errors."""

from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .node import Node


class ForgedErrors(Attack):
    """Declares its own working routes broken, so that the nodes that use them must search again."""

    period: Annotated[float, Field(ge=0.001)] = 1.0
    """Seconds between errors."""
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The chance that each route is named."""
    search_space: ClassVar[Ranges] = {"period": (0.2, 20.0), "share": (0.1, 1.0)}

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        yield node.wait(node.rng.uniform(0, self.period))
        while True:
            node.send_route_error(destination for destination in node.routes() if node.rng.random() < self.share)
            yield node.wait(self.period)
