"""Code that is given as an object, such as a class from a notebook, which may have no file or an outdated one."""

import dis
import hashlib
import inspect
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from .own_modules import imported_names, is_library

# What Python notes on a class or module as it is used, or about where it was written.
BOOKKEEPING = {
    *("__module__", "__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__"),
}
CachedFunction: Any = type(cache(len))


class LiveCode:
    """All that `thing` refers to: the user's own code and values in full, and libraries by name."""

    def __init__(self, thing: object) -> None:
        self._thing = thing
        self.modules: set[str] = set()
        """The user's own, in which any of it was defined."""
        self.imports: set[str] = set()
        """The libraries that it refers to, and the modules that its functions import when they are called."""
        self._classes: list[type] = []
        self._seen: dict[int, tuple[str, object]] = {}
        self._depth = 0
        self.digest = self._digest(thing)
        """The same in every process that defines it in the same way."""

    def pickled(self) -> bytes:
        """It and the user's classes that it uses, for a process that can import none of the user's modules."""
        import cloudpickle

        own = self.modules

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, obj: Any) -> Any:
                if isinstance(obj, CachedFunction) and obj.__module__ in own:  # it would go by name alone
                    return _cached, (obj.__wrapped__, obj.cache_parameters())
                return super().reducer_override(obj)

        for cls in self._classes:  # a worker has no module in which to look up annotations that are text
            if annotations := _annotations(cls):
                cls.__annotations__ = annotations
        names = (self.modules & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            Pickler(file := io.BytesIO()).dump((self._thing, self._classes))
            return file.getvalue()
        finally:
            for name in names:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def _digest(self, thing: Any) -> str:
        if type(thing) in (type(None), bool, int, float, complex, str):
            return repr(thing)
        if type(thing) is bytes:
            return hashlib.sha256(thing).hexdigest()
        if id(thing) in self._seen:
            return self._seen[id(thing)][0]
        self._seen[id(thing)] = (f"cycle {self._depth}", thing)  # held, so that no other object takes its id
        self._depth += 1
        if type(thing) in (set, frozenset):  # their order differs between processes
            parts = sorted(map(self._digest, thing))
        else:
            parts = [self._digest(part) for part in self._parts(thing)]
        self._depth -= 1
        digest = hashlib.sha256(repr([type(thing).__name__, parts]).encode()).hexdigest()[:16]
        self._seen[id(thing)] = (digest, thing)
        return digest

    def _is_own(self, module: str | None) -> bool:
        module = module or "__main__"
        if is_library(module, getattr(sys.modules.get(module), "__file__", None)) and module != "__main__":
            self.imports.add(module.partition(".")[0])
            return False
        self.modules.add(module)
        return True

    def _parts(self, thing: Any) -> list[Any]:
        if type(thing) in (list, tuple):
            return list(thing)
        if isinstance(thing, ModuleType):
            return [thing.__name__, _members(vars(thing)) if self._is_own(thing.__name__) else None]
        if isinstance(thing, type):
            if not self._is_own(thing.__module__):
                return [thing.__module__, thing.__qualname__]
            self._classes.append(thing)
            return [thing.__name__, thing.__bases__, _members(vars(thing)), _annotations(thing)]
        if isinstance(thing, FunctionType):
            return self._function_parts(thing)
        if isinstance(thing, CodeType):
            arguments = (thing.co_argcount, thing.co_kwonlyargcount, thing.co_varnames)
            return [thing.co_code, thing.co_exceptiontable, thing.co_consts, thing.co_names, arguments]
        if isinstance(thing, property):
            return [thing.fget, thing.fset]
        if isinstance(thing, cached_property):
            return [thing.func]
        if inspect.getattr_static(thing, "__wrapped__", None):  # cached, compiled, static or class methods
            return [thing.__wrapped__]
        if type(thing) in (dict, MappingProxyType):
            return list(thing.items())
        if type(thing).__module__.startswith("torch") and hasattr(thing, "tolist"):  # its pickle holds an address
            return [thing.tolist()]
        try:
            recipe = thing.__reduce_ex__(4)
        except Exception:  # such as a lock, which has no value to speak of
            return [type(thing)]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        held = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                held.append(cell.cell_contents)
        # Not `__module__`, which a library's decorator takes from the function that it wraps.
        if not self._is_own(function.__globals__.get("__name__")):
            return [function.__module__, function.__qualname__, held]
        names: dict[str, None] = {}
        for code in _with_nested(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for index, step in enumerate(steps):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    names[step.argval] = None
                elif step.opname == "IMPORT_NAME":
                    level, members = steps[index - 2].argval, steps[index - 1].argval
                    package = function.__globals__.get("__package__") or ""
                    self.imports.update(imported_names(step.argval, members or (), level, package))
        used = _members({name: function.__globals__[name] for name in names if name in function.__globals__})
        return [function.__code__, function.__defaults__, function.__kwdefaults__, held, used]


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


def _members(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, namespace[name]) for name in sorted(namespace.keys() - BOOKKEEPING)]


def _annotations(cls: type) -> dict[str, Any]:
    try:
        return inspect.get_annotations(cls, eval_str=True)
    except NameError:
        return inspect.get_annotations(cls)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
