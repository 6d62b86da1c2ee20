"""What an attacker does, and the node that it acts through."""

from ..core import InputError
from .attack import Attack
from .behaviour import Verdict
from .catalogue import attack_classes, attack_digest
from .lies.lie import Lie
from .node import Node, Route
from .packets import DataPacket, RouteError, RouteReply, RouteRequest

__all__ = [
    "Attack",
    "DataPacket",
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
]
