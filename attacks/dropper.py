"""An attack that forges nothing."""

from typing import Annotated, ClassVar

from pydantic import Field

from .attack import Attack, Ranges
from .behaviour import Verdict
from .node import Node
from .packets import DataPacket


class Dropper(Attack):
    """Routes honestly, and drops a share of the data that it should relay."""

    drop_rate: Annotated[float, Field(gt=0, le=1)] = 0.8
    """The chance that a packet is dropped."""
    search_space: ClassVar[Ranges] = {"drop_rate": (0.1, 1.0)}

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.DROP if node.rng.random() < self.drop_rate else Verdict.PASS
