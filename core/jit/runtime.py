"""How the collectors and the network kernel are compiled. NUMBA_DISABLE_JIT=1 runs both as plain Python.

Compiled code reaches all its NumPy tables through one pointer, and Python owns every table. That
lets it run without Numba's reference counting, which would cost more than the simulation itself.
"""

import platform
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, get_type_hints

import numba
import numpy as np
from llvmlite.binding import set_option
from numba.core import cgutils, config, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

from .cache import cache_folder, code_digest
from .rows import Rows, item_type

Record = Any
"""One row of a table, with its fields as attributes."""

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit
_OWN_SOURCE = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
_WORDS = 3  # per table: its address and up to two dimensions

if platform.machine() in ("x86_64", "AMD64"):
    # LLVM would turn `max` inside a loop into a branch, which random backoffs make unpredictable.
    set_option("fanetlab", "-x86-cmov-converter=false")


def record_type(**fields: str) -> np.dtype[Any]:
    """A record laid out as a C struct. Uncompiled, a field named like an attribute of arrays is hidden."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


class _Table:
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = np.dtype(dtype), ndim
        self._item = (self.dtype.base, ndim + self.dtype.ndim, self.dtype.shape)

    def __set_name__(self, owner: type[Tables], name: str) -> None:
        self.name, self.position = name, len(owner.layout)
        owner.layout = {**owner.layout, name: self}

    def __set__(self, tables: Tables, array: Any) -> None:
        shape, item = array.shape[: self.ndim], (array.dtype, array.ndim, array.shape[self.ndim :])
        if item != self._item or not array.flags.c_contiguous:
            raise TypeError(f"{self.name} must be a contiguous {self.ndim}-dimensional array of {self.dtype}")
        tables.directory[self.position, : 1 + self.ndim] = (array.ctypes.data, *shape)
        vars(tables)[self.name] = array if self.ndim else array[()]


def table(dtype: Any, ndim: int = 1) -> Any:
    """Declare a table of a `Tables` subclass. With `ndim=0` it is a single record."""
    return _Table(dtype, ndim)


class Tables:
    """Named arrays that Python and compiled code share. Assigning a larger array is how one grows."""

    layout: dict[str, _Table] = {}  # noqa: RUF012

    def __init__(self, **shapes: int | tuple[int, ...]) -> None:
        """Every table starts as zeros of the shape given, or else empty."""
        self.directory = np.zeros((len(self.layout), _WORDS), np.int64)
        self.address = self.directory.ctypes.data
        for name, declared in self.layout.items():
            setattr(self, name, np.zeros(shapes.get(name, (0,) * declared.ndim), declared.dtype))

    def grow(self, name: str, rows: int) -> None:
        """Append `rows` rows of zeros to a table."""
        old = getattr(self, name)
        new = np.zeros((len(old) + rows, *old.shape[1:]), old.dtype)
        new[: len(old)] = old
        setattr(self, name, new)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that only compiled code calls. It cannot allocate."""
    return _njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """`compiled`, and copied into its callers: for short functions that every reception passes through."""
    return _njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def bind(function: Callable[..., Any], tables: Tables) -> Callable[..., Any]:
    """`function`, compiled for its annotations or loaded from the cache, with `tables` as first argument."""
    return partial(_entry_point(function), tables)


@cache
def _entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    if config.DISABLE_JIT:  # pyright: ignore[reportAttributeAccessIssue]
        return function
    hints = [hint for name, hint in get_type_hints(function).items() if name != "return"]
    signature = tuple(_TablesType(hint) if issubclass(hint, Tables) else numba.typeof(hint()) for hint in hints)
    settings: Any = config
    layouts = [
        (name, declared.dtype, declared.ndim)
        for hint in hints
        if issubclass(hint, Tables)
        for name, declared in hint.layout.items()
    ]
    # Numba's own key covers one file: not callees elsewhere, constants, layouts, bounds checks or this compiler glue.
    key = code_digest(function, layouts, settings.BOUNDSCHECK, numba.__version__, _OWN_SOURCE)
    with cache_folder(key) as folder:  # the second worker waits for the first one's result
        previous, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            dispatcher = _njit(function, cache=True, **_OPTIONS)
        finally:
            settings.CACHE_DIR = previous
        return dispatcher.compile(signature)


class _TablesType(types.Type):
    def __init__(self, tables: type[Tables]) -> None:
        self.fields = {}
        for name, declared in tables.layout.items():
            item = item_type(declared.dtype)
            self.fields[name] = Rows(item, declared.ndim) if declared.ndim else item
        super().__init__(f"{tables.__module__}.{tables.__name__}")


register_model(_TablesType)(models.OpaqueModel)


@unbox(_TablesType)
def _unbox_tables(_: _TablesType, tables: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(tables, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _TableTypes(AttributeTemplate):
    key = _TablesType

    def generic_resolve(self, tables: _TablesType, name: str) -> types.Type | None:
        return tables.fields.get(name)


@lower_getattr_generic(_TablesType)
def _load_table(context: Any, builder: Any, tables: _TablesType, pointer: Any, name: str) -> Any:
    kind, first = tables.fields[name], list(tables.fields).index(name) * _WORDS
    directory = builder.bitcast(pointer, cgutils.intp_t.as_pointer())
    address, *shape = (builder.load(cgutils.gep(builder, directory, first + word)) for word in range(_WORDS))
    for word in (address, *shape):  # only Python moves a table
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(kind, types.Record):
        return builder.inttoptr(address, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    item_size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [builder.mul(shape[1], item_size), item_size][-kind.ndim :]
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=shape[: kind.ndim], strides=strides, itemsize=item_size, meminfo=None
    )
    return array._getvalue()
