"""An attack that attracts traffic and drops a share of it."""

from typing import Annotated, ClassVar

from pydantic import Field

from .attack import Ranges
from .behaviour import Verdict
from .node import Node
from .packets import DataPacket
from .sinkhole import Sinkhole


class Grayhole(Sinkhole):
    """A sinkhole that drops some of the data."""

    drop_rate: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The chance that a packet is dropped."""
    search_space: ClassVar[Ranges] = Sinkhole.search_space | {"drop_rate": (0.1, 1.0)}

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.DROP if node.rng.random() < self.drop_rate else Verdict.ADOPT
