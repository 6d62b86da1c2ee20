"""Loading the user's own Python files and modules, and finding classes in them."""

import hashlib
import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Self

from .errors import InputError

FILE_MODULE_PREFIX = "fanetlab_plugin_"


@dataclass(frozen=True)
class Plugin:
    """A file or an importable module. A file carries its source, so workers need no shared disk."""

    location: str
    source: bytes | None = None

    @classmethod
    def read(cls, location: str | os.PathLike[str] | type) -> Self:
        """`location` is a file if it ends in `.py`, and otherwise the name of a module."""
        if not str(location).endswith(".py"):
            return cls(str(location))
        try:
            return cls(str(Path(location).resolve()), Path(location).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the plug-in {location}: {error.strerror}") from None

    def load(self) -> ModuleType:
        """Run the plug-in's code, once per process."""
        try:
            if self.source is None:
                return importlib.import_module(self.location)
            return _run_file(self.location, self.source)
        except Exception as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == self.location]
            where = f" at line {lines[-1]}" if lines else ""
            raise InputError(
                f"the plug-in {self.location} failed to load{where}: {type(error).__name__}: {error}"
            ) from error

    def digest(self) -> str:
        """Changes when the plug-in's code does. For a package that is all of its Python files."""
        if self.source is not None:
            return hashlib.sha256(self.source).hexdigest()[:16]
        module = self.load()
        folders = getattr(module, "__path__", None)
        files = [f for folder in folders for f in Path(folder).rglob("*.py")] if folders else [inspect.getfile(module)]
        return source_digest(map(Path, files))


PluginLike = str | os.PathLike[str] | type | Plugin
PluginsLike = PluginLike | Iterable[PluginLike] | None
"""One or several files, names of modules, or classes."""


def read_plugins(*given: PluginsLike) -> tuple[Plugin, ...]:
    """Every plug-in in `given`, once. Those that have been read already stay as they are."""
    listed = [
        one
        for some in given
        if some is not None
        for one in (some if isinstance(some, Iterable) and not isinstance(some, str | type) else [some])
    ]
    return tuple(dict.fromkeys(one if isinstance(one, Plugin) else Plugin.read(one) for one in listed))


def plugin_name(plugin: str | type) -> str:
    """What a published file calls it. That should not give away the layout of its author's disk."""
    return plugin.__name__ if isinstance(plugin, type) else Path(plugin).name


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower()


def source_digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _run_file(location: str, source: bytes) -> ModuleType:
    # Saved models name their classes by module, so this name must survive edits and moves.
    name = FILE_MODULE_PREFIX + re.sub(r"\W", "_", Path(location).stem)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = location
    exec(compile(source, location, "exec"), module.__dict__)
    return module


def plugin_members(plugins: Iterable[Plugin], group: str) -> list[tuple[str, object]]:
    """The installed entry points of `group`, then the public members of `plugins`, less imported classes."""
    members = list(_installed(group))
    for plugin in plugins:
        module = plugin.load()
        members += [
            (name, member)
            for name, member in vars(module).items()
            if not name.startswith("_")
            and (not inspect.isclass(member) or f"{member.__module__}.".startswith(f"{module.__name__}."))
        ]
    return members


@cache
def _installed(group: str) -> tuple[tuple[str, object], ...]:
    return tuple((point.name, point.load()) for point in entry_points(group=group))
