"""The route request flood."""

from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .node import Node


class Flooding(Attack):
    """Sends a burst of route requests for one random destination in every period."""

    burst: Annotated[int, Field(ge=1, le=1000)] = 10
    """Requests in a burst."""
    period: Annotated[float, Field(ge=0.001)] = 3.0
    """Seconds between bursts."""
    search_space: ClassVar[Ranges] = {"burst": (1, 20), "period": (1.0, 60.0)}

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        # Flooders that began together would jam each other instead of the swarm.
        yield node.wait(node.rng.uniform(0, self.period))
        while True:
            destination = node.others[node.rng.integers(len(node.others))]
            for _ in range(self.burst):
                node.send_route_request(destination)
            yield node.wait(self.period)
