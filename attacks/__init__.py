"""What an attacker does, and the node that it acts through."""

from .attack import Attack, Verdict
from .catalogue import attack_classes
from .errors import InputError, checked_options, explain, unknown_name
from .node import DataPacket, Node, Route, RouteRequest
from .plugins import Plugin, PluginsLike, plugin_members, plugin_name, read_plugins, snake_case, source_digest

__all__ = [
    "Attack",
    "DataPacket",
    "InputError",
    "Node",
    "Plugin",
    "PluginsLike",
    "Route",
    "RouteRequest",
    "Verdict",
    "attack_classes",
    "checked_options",
    "explain",
    "plugin_members",
    "plugin_name",
    "read_plugins",
    "snake_case",
    "source_digest",
    "unknown_name",
]
