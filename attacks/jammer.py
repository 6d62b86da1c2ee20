"""An attack on the radio itself."""

from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .node import Node


class Jammer(Attack):
    """Sends noise at a radio's usual power, in bursts or steadily."""

    duty: Annotated[float, Field(ge=0.001, le=1)] = 0.3
    """The share of the time in which it jams. 1 is steady."""
    burst: Annotated[float, Field(ge=0.002, le=3600)] = 0.5
    """Seconds of each burst. The gaps between them are random, so that no timer falls in step."""
    search_space: ClassVar[Ranges] = {"duty": (0.02, 1.0), "burst": (0.005, 5.0)}

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        while True:
            yield node.wait(node.rng.uniform(0, 2 * self.burst * (1 / self.duty - 1)))
            node.jam(self.burst)
            yield node.wait(self.burst)
