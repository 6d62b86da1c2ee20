"""A job as the command that repeats it."""

import json
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...core import Plugin, plugin_name


def invocation(
    command: str, given: Mapping[str, Any], changes: Mapping[str, Any], plugins: Iterable[Plugin]
) -> dict[str, Any]:
    """For a job's record. `given` are its arguments, by the name that stands in for one that is no file.

    Only the files' own names are kept, as a published record should not give away the layout of its author's disk.
    """
    words = [Path(value).name if isinstance(value, str | Path) else name for name, value in given.items()]
    for key, value in changes.items():
        is_path = isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute())
        text = Path(value).name if is_path else value if isinstance(value, str) else json.dumps(value, default=str)
        words += ["--set", f"{key}={text}"]
    digests = {plugin_name(plugin.location): plugin.digest() for plugin in plugins}
    words += [word for name in digests for word in ("--plugin", name)]
    return {
        "command": shlex.join(["fanetlab", command, *words, "-o", "DIR"]),
        "is_from_python": not all(isinstance(value, str | Path) for value in given.values()),
        "plugins": digests,
    }
