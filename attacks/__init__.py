"""What attackers and defenders do, and the node that they act through."""

from ..core import InputError
from .attack import Attack
from .behaviour import Verdict
from .catalogue import attack_classes, attack_digest
from .defences.catalogue import defence_classes
from .defences.defence import Defence
from .lies.lie import Lie
from .node import Node, Route
from .packets import DataPacket, RouteError, RouteReply, RouteRequest

__all__ = [
    "Attack",
    "DataPacket",
    "Defence",
    "InputError",
    "Lie",
    "Node",
    "Route",
    "RouteError",
    "RouteReply",
    "RouteRequest",
    "Verdict",
    "attack_classes",
    "attack_digest",
    "defence_classes",
]
