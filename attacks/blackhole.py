"""An attack that attracts traffic and drops it."""

from .behaviour import Verdict
from .node import Node
from .packets import DataPacket
from .sinkhole import Sinkhole


class Blackhole(Sinkhole):
    """A sinkhole that drops all data."""

    def on_data(self, node: Node, packet: DataPacket) -> Verdict:
        return Verdict.DROP
