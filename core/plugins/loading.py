"""Loading the user's own Python files, modules and classes, and finding what they offer."""

import hashlib
import importlib
import inspect
import os
import pickle
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points, packages_distributions, version
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from ..errors import InputError
from .live_code import LiveCode
from .own_modules import Source, publish, read_sources, use_sources

FILE_MODULE_PREFIX = "fanetlab_plugin_"


@dataclass(frozen=True)
class Plugin:
    """An importable module. Every plug-in carries all of the user's code that it needs, so workers need no disk."""

    location: str
    sources: frozenset[Source] = field(default=frozenset(), repr=False)
    """The user's own modules that it imports, directly or not."""
    libraries: frozenset[str] = frozenset()
    """The installed ones."""

    @staticmethod
    def read(given: str | os.PathLike[str] | type) -> Plugin:
        """`given` is a class, a file if it ends in `.py`, and otherwise the name of a module."""
        if isinstance(given, type):
            return ClassPlugin.of(given)
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"plugins: give a Python file, the name of a module, or a class (got {given!r})")
        location = os.fspath(given)
        if not location.endswith(".py"):
            return Plugin(location)._with_sources()
        try:
            return FilePlugin(str(Path(location).resolve()), text=Path(location).read_bytes())._with_sources()
        except OSError as error:
            raise InputError(f"cannot read the plug-in {location}: {error.strerror}") from None

    def load(self) -> Any:
        """Run the plug-in's code, unless this process has run that very code."""
        with self._loading():
            use_sources(self.sources)
            return self._run()

    def members(self) -> list[tuple[str, object]]:
        """What it offers: its public members, less imported classes."""
        module = self.load()
        return [
            (name, member)
            for name, member in vars(module).items()
            if not name.startswith("_")
            and (not inspect.isclass(member) or f"{member.__module__}.".startswith(f"{module.__name__}."))
        ]

    def digest(self) -> str:
        """Changes with any of the user's code that it may run, and with the versions of the libraries it imports."""
        return _digest(self._code(), self.sources, self.libraries)

    def files_digest(self) -> str:
        """Of its own files alone, without what they import."""
        return source_digest(_files_of(self.load()))

    def _run(self) -> Any:
        return importlib.import_module(self.location)

    def _code(self) -> str:
        """A digest of what is not among `sources`."""
        top = self.location.partition(".")[0]
        return "" if any(source.name == top for source in self.sources) else _installed_digest(top)

    def _read_sources(self, names: Iterable[str]) -> tuple[frozenset[Source], frozenset[str]]:
        # A package may load its submodules by computed names.
        folders = [s.folder for s in read_sources([self.location])[0] if s.name == self.location and s.folder]
        inside = [file.relative_to(folder).with_suffix("").parts for folder in folders for file in folder.rglob("*.py")]
        submodules = [".".join([self.location, *parts]).removesuffix(".__init__") for parts in inside]
        return read_sources([self.location, *submodules, *names])

    def _with_sources(self) -> Self:
        """Running it can show more of them, as it may extend `sys.path` or import by a computed name."""
        plugin, names, failure = None, set[str](), None
        while True:
            with self._loading():
                sources, libraries = self._read_sources(names)
            if plugin and (sources, libraries) == (plugin.sources, plugin.libraries):
                if failure:
                    raise failure
                return plugin
            plugin, failure = replace(self, sources=sources, libraries=libraries), None
            try:
                names |= _modules_held(plugin.load())
            except InputError as error:
                failure = error

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            own = {self.location, *(source.path for source in self.sources)}
            where = ""
            for frame in traceback.extract_tb(error.__traceback__):
                if frame.filename in own:
                    where = f" at line {frame.lineno}" + f" of {frame.filename}" * (frame.filename != self.location)
            raise InputError(
                f"the plug-in {self.location} failed to load{where}: {type(error).__name__}: {error}"
            ) from error


@dataclass(frozen=True)
class FilePlugin(Plugin):
    text: bytes = field(default=b"", repr=False)

    def files_digest(self) -> str:
        return self._code()[:16]

    def _run(self) -> ModuleType:
        module = _run_file(self)
        sys.modules[module.__name__] = module
        return module

    def _code(self) -> str:
        return hashlib.sha256(self.text).hexdigest()

    def _read_sources(self, names: Iterable[str]) -> tuple[frozenset[Source], frozenset[str]]:
        return read_sources([*Source("", self.location, self.text).imports, *names], Path(self.location).parent)


@dataclass(frozen=True)
class ClassPlugin(Plugin):
    """A class as it is in memory, whatever has since happened to the file that it may have come from."""

    code: str = ""
    pickled: bytes = field(default=b"", repr=False, compare=False)
    loaded: list[type] = field(default_factory=list, repr=False, compare=False)

    @classmethod
    def of(cls, given: type) -> Self:
        plugin = cls(given.__name__, *read_sources(LiveCode(given).imports), loaded=[given])
        plugin.load()  # first, as this may run modules again that the class refers to
        code = LiveCode(given)
        try:
            return replace(plugin, code=code.digest, pickled=code.pickled())
        except Exception as error:
            raise InputError(f"the class {given.__name__} uses something that cannot go to a worker: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"loaded": []}

    def members(self) -> list[tuple[str, object]]:
        return [(self.location, self.load())]

    def _run(self) -> type:
        if not self.loaded:
            given, used = pickle.loads(self.pickled)
            self.loaded.append(given)
            for cls in used:
                publish(cls)
        return self.loaded[0]

    def _code(self) -> str:
        return self.code


PluginLike = str | os.PathLike[str] | type | Plugin
PluginsLike = PluginLike | Iterable[PluginLike] | None
"""One or several files, names of modules, or classes."""


def read_plugins(*given: PluginsLike) -> tuple[Plugin, ...]:
    """Every plug-in in `given`, once. Those that have been read already stay as they are."""
    listed: list[Any] = [
        one
        for some in given
        if some is not None
        for one in (some if isinstance(some, Iterable) and not isinstance(some, str | type) else [some])
    ]
    listed.sort(key=lambda one: isinstance(one, type | ClassPlugin))  # the others may run modules again that these use
    plugins = tuple(dict.fromkeys(one if isinstance(one, Plugin) else Plugin.read(one) for one in listed))
    seen: dict[str, Source] = {}
    for source in (source for plugin in plugins for source in plugin.sources):
        if (other := seen.setdefault(source.name, source)).text != source.text:
            raise InputError(f"the plug-ins import two modules named {source.name}: {other.path} and {source.path}")
    return plugins


def plugin_name(plugin: str | type) -> str:
    """What a published file calls it. That should not give away the layout of its author's disk."""
    return plugin.__name__ if isinstance(plugin, type) else Path(plugin).name


def plugin_members(plugins: Iterable[Plugin], group: str) -> list[tuple[str, object]]:
    """The installed entry points of `group`, then what `plugins` offer."""
    return [(name, member) for name, member, _ in offers(plugins, group)]


def offers(plugins: Iterable[Plugin], group: str) -> Iterator[tuple[str, object, Plugin]]:
    """As `plugin_members`, each with the plug-in that it comes from."""
    for point in _entry_points(group):
        plugin = Plugin.read(point.module)
        module = plugin.load()
        with plugin._loading():
            member = reduce(getattr, point.attr.split(".") if point.attr else (), module)
        yield point.name, member, plugin
    yield from ((name, member, plugin) for plugin in plugins for name, member in plugin.members())


def entry_point_digests(group: str) -> dict[str, str]:
    return {point.name: f"{point.value} {Plugin.read(point.module).digest()}" for point in _entry_points(group)}


def object_digest(thing: object) -> str:
    """Covers `thing` as it is in memory, and the files from which a worker would import it."""
    code = LiveCode(thing)
    return _digest(code.digest, *read_sources(code.modules | code.imports))


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower()


def source_digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _digest(code: str, sources: Iterable[Source], libraries: Iterable[str]) -> str:
    # Every result already names NumPy's release, and its patches change no numbers.
    versions = [_versions(library) for library in sorted(set(libraries) - {"numpy"})]
    texts = sorted((source.name, source.text) for source in sources)
    return hashlib.sha256(repr([code, texts, versions]).encode()).hexdigest()[:16]


_distributions = cache(packages_distributions)


@cache
def _versions(library: str) -> list[str]:
    return sorted({version(name) for name in _distributions().get(library, ())})


@cache
def _installed_digest(name: str) -> str:
    """Cached, as this process keeps the code that it loaded first."""
    return source_digest(_files_of(importlib.import_module(name)))


def _files_of(module: ModuleType) -> list[Path]:
    files = [file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")]
    return files or [Path(file) for file in [getattr(module, "__file__", None)] if file]


def _modules_held(module: ModuleType) -> set[str]:
    """The modules among its members, and those that its classes and functions come from."""
    members = vars(module).values()
    names = {member.__name__ for member in members if inspect.ismodule(member)}
    names |= {member.__module__ for member in members if inspect.isfunction(member)}
    names |= {base.__module__ for member in members if inspect.isclass(member) for base in member.__mro__}
    return {name for name in names if name and not name.startswith(FILE_MODULE_PREFIX)}


@cache
def _run_file(plugin: FilePlugin) -> ModuleType:
    # Saved models name their classes by module, so this name must survive edits and moves.
    name = FILE_MODULE_PREFIX + re.sub(r"\W", "_", Path(plugin.location).stem)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = plugin.location
    exec(compile(plugin.text, plugin.location, "exec"), module.__dict__)
    return module


@cache
def _entry_points(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=group))
