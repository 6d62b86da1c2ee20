"""What an attacker does, and the node that it acts through."""

from .attack import Attack, Verdict
from .catalogue import attack_classes, attack_digest
from .errors import InputError, checked_options, explain, unknown_name
from .node import DataPacket, Node, Route, RouteRequest
from .plugins import (
    Plugin,
    PluginsLike,
    entry_point_digests,
    object_digest,
    plugin_members,
    plugin_name,
    read_plugins,
    snake_case,
    source_digest,
)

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
    "attack_digest",
    "checked_options",
    "entry_point_digests",
    "explain",
    "object_digest",
    "plugin_members",
    "plugin_name",
    "read_plugins",
    "snake_case",
    "source_digest",
    "unknown_name",
]
