"""What every other folder shares. Nothing here knows about swarms or detectors."""

from .errors import InputError, checked_options, explain, unknown_name
from .plugins.loading import (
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
    "InputError",
    "Plugin",
    "PluginsLike",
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
