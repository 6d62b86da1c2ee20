"""The user's own modules that some code imports: copying their sources, and importing from the copies.

What runs is then what was digested, on a worker that lacks the files and in a process that loaded them before an edit.
"""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module, invalidate_caches
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

OUR_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class Source:
    """One module as it was on disk. The path of a package without `__init__.py` is its folder."""

    name: str
    path: str
    text: bytes

    @property
    def folder(self) -> Path | None:
        """Where its submodules are, if it is a package."""
        path = Path(self.path)
        return path.parent if path.name == "__init__.py" else None if path.suffix == ".py" else path

    @property
    def imports(self) -> frozenset[str]:
        return _imports(self.text, self.name if self.folder else self.name.rpartition(".")[0])


def imported_names(module: str, members: Iterable[str], level: int, package: str) -> Iterator[str]:
    """Every module that `from module import members` may run, with `level` leading dots."""
    parts = (package.rsplit(".", level - 1)[0].split(".") if level else []) + (module.split(".") if module else [])
    yield from (".".join(parts[: length + 1]) for length in range(len(parts)))
    yield from (".".join([*parts, member]) for member in members)


@lru_cache(maxsize=1024)
def _imports(text: bytes, package: str) -> frozenset[str]:
    try:
        tree = ast.parse(text)
    except SyntaxError, ValueError:
        return frozenset()  # running it gives the better message
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names.update(name for alias in aliases for name in imported_names(alias.name, (), 0, package))
            case ast.ImportFrom(module, aliases, level):
                names.update(imported_names(module or "", [alias.name for alias in aliases], level, package))
            case ast.Call(ast.Name(call) | ast.Attribute(attr=call), [ast.Constant(str(name)), *_]) if call in (
                "import_module",
                "__import__",
            ):
                names.update(imported_names(name.lstrip("."), (), len(name) - len(name.lstrip(".")), package))
    return frozenset(names)


def is_library(name: str, path: str | None) -> bool:
    """Whether the module is Python's, ours, or installed. One that is installed for editing is the user's own."""
    top = name.partition(".")[0]
    if top == OUR_PACKAGE or top in sys.stdlib_module_names:
        return True
    return bool(path and {"site-packages", "dist-packages"} & set(Path(path).parts))


def read_sources(names: Iterable[str], beside: Path | None = None) -> tuple[frozenset[Source], frozenset[str]]:
    """The own modules among `names` and all that they import; and the libraries that any of them imports.

    As for a script, modules are also looked for in the folder `beside`.
    """
    invalidate_caches()
    found: dict[str, Source | None] = {}
    libraries: set[str] = set()

    def visit(name: str) -> Source | None:
        if name in found:
            return found[name]
        parent, _, leaf = name.rpartition(".")
        if parent:
            package = visit(parent)
            path = package and package.folder and _path_in(package.folder, leaf)
        else:
            path = _top_level_path(name, beside) if name.isidentifier() and name != "__main__" else None
            if path and (is_library(name, str(path)) or not (path.suffix == ".py" or path.is_dir())):
                libraries.add(name)
                path = None
        source = found[name] = Source(name, str(path), b"" if path.is_dir() else path.read_bytes()) if path else None
        for other in source.imports if source else ():
            visit(other)
        return source

    for name in names:
        visit(name)
    return frozenset(filter(None, found.values())), frozenset(libraries)


def _path_in(folder: Path, name: str) -> Path | None:
    return next(filter(Path.exists, (folder / name / "__init__.py", folder / f"{name}.py")), None) or (
        folder / name if (folder / name).is_dir() else None
    )


def _top_level_path(name: str, beside: Path | None) -> Path | None:
    if is_library(name, None):
        return None
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not _copies)
    spec = next(filter(None, specs), None)
    usual = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    sibling = beside and _path_in(beside, name)
    if sibling and not is_library(name, usual) and not (usual and sibling.is_dir()):
        return sibling
    # A module may have been loaded from a folder that has since left `sys.path`.
    path = usual or getattr(sys.modules.get(name), "__file__", None)
    return Path(path) if path and Path(path).exists() else None


@dataclass
class _Copy(Loader):
    source: Source
    needs: frozenset[Source]
    """Itself and all that it imports, as it may hold values from any of them."""
    module: ModuleType | None = None

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        # The module stays the same object, as after `importlib.reload`, because the user may hold it.
        module, self.module = self.module, None
        if module:
            vars(module).clear()
        return module

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.source.text, self.source.path, "exec"), vars(module))


class _Copies(MetaPathFinder):
    def __init__(self) -> None:
        self.waiting: dict[str, _Copy] = {}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        copy = self.waiting.get(fullname)
        if not copy or target:  # the user's own reload reads the disk
            return None
        spec = ModuleSpec(fullname, copy, origin=copy.source.path)
        spec.has_location = True
        spec.submodule_search_locations = [str(copy.source.folder)] if copy.source.folder else None
        return spec


_copies = _Copies()


def use_sources(sources: Iterable[Source]) -> None:
    """Make imports take these modules from `sources`, and run again those that may be loaded in another form."""
    by_name = {source.name: source for source in sorted(sources, key=lambda source: source.name)}
    if by_name and _copies not in sys.meta_path:
        sys.meta_path.insert(0, _copies)
    stale: dict[str, ModuleType] = {}
    for name, source in by_name.items():
        copy = _copies.waiting[name] = _Copy(source, _needs(name, by_name))
        loader = getattr(getattr(sys.modules.get(name), "__spec__", None), "loader", None)
        if name in sys.modules and not (isinstance(loader, _Copy) and loader.needs == copy.needs):
            copy.module = stale[name] = sys.modules.pop(name)
    try:
        for name in stale:
            import_module(name)
    finally:
        for name in stale.keys() - sys.modules.keys():  # it failed, and is tried again next time
            stale[name].__spec__ = ModuleSpec(name, None)
            sys.modules[name] = stale[name]
    for name in by_name.keys() & sys.modules.keys():  # a package that ran again has forgotten its submodules
        parent, _, leaf = name.rpartition(".")
        if parent in stale:
            vars(stale[parent]).setdefault(leaf, sys.modules[name])


def publish(cls: type) -> None:
    """Put a class that came from another process into its module, where `pickle` looks for it."""
    try:
        module = import_module(cls.__module__)
    except ImportError:
        module = sys.modules[cls.__module__] = ModuleType(cls.__module__)
    setattr(module, cls.__qualname__, cls)
    if module.__spec__:
        module.__spec__.loader = None  # it no longer matches its source


def _needs(name: str, sources: Mapping[str, Source]) -> frozenset[Source]:
    names, new = set[str](), {name}
    while new:
        names |= new
        new = {other for one in new for other in sources[one].imports if other in sources} - names
    return frozenset(sources[one] for one in names)
