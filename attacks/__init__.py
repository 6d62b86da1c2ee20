"""What an attacker does, and the node that it acts through."""

from ..core import InputError
from .attack import Attack, Verdict
from .catalogue import attack_classes, attack_digest
from .lies.lie import Lie
from .node import DataPacket, Node, Route, RouteRequest

__all__ = [
    "Attack",
    "DataPacket",
    "InputError",
    "Lie",
    "Node",
    "Route",
    "RouteRequest",
    "Verdict",
    "attack_classes",
    "attack_digest",
]
