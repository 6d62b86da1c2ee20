"""The flood of data packets."""

from collections.abc import Generator
from typing import Annotated, Any, ClassVar

import simpy
from pydantic import Field

from .attack import Attack, Ranges
from .node import Node
from .packets import LARGEST_DATA, SMALLEST_DATA


class DataFlood(Attack):
    """Sends useless data to the ground station, which takes up the air and the relays' queues."""

    packets_per_second: Annotated[float, Field(ge=0.01, le=2000)] = 200.0
    """The rate of each attacker."""
    packet_size: Annotated[int, Field(ge=SMALLEST_DATA, le=LARGEST_DATA)] = 1400
    """Payload in bytes."""
    search_space: ClassVar[Ranges] = {"packets_per_second": (5.0, 500.0), "packet_size": (64, LARGEST_DATA)}

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        interval = 1 / self.packets_per_second
        yield node.wait(node.rng.uniform(0, interval))
        while True:
            node.send_data(0, self.packet_size)
            yield node.wait(interval)
