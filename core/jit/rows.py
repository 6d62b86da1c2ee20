"""The types that compiled code sees in place of NumPy's arrays and records.

They let LLVM keep values in registers: no index counts from the end, and a field can change only through its own name.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel.models import RecordModel
from numba.extending import lower_builtin, lower_getattr_generic, lower_setattr_generic, models, register_model
from numba.np.arrayobj import setitem_array

from .lanes import LANES_DTYPE, LANES_TYPE


class Row(types.Record):
    """A record whose fields overlap nothing else."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        plain: Any = numba.from_dtype(dtype)
        fields: Any = [(name, {"type": field.type, "offset": field.offset}) for name, field in plain.fields.items()]
        super().__init__(fields, plain.size, plain.aligned)
        self.name = f"Row{self.name}"


class Rows(types.Array):
    """A contiguous array for which a negative index is out of bounds."""

    def __init__(self, item: types.Type, ndim: int) -> None:
        super().__init__(item, ndim, "C", name=f"Rows({item}, {ndim})")

    def copy(self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None) -> types.Array:
        view: Any = super().copy(dtype, ndim, layout, readonly)
        return Rows(view.dtype, view.ndim) if view.layout == "C" and view.mutable else view


register_model(Row)(RecordModel)
register_model(Rows)(models.ArrayModel)


def item_type(dtype: np.dtype[Any]) -> types.Type:
    if dtype == LANES_DTYPE:
        return LANES_TYPE
    return Row(dtype) if dtype.names else numba.from_dtype(dtype)


def _mark(builder: Any, since: int, name: str) -> None:
    """Tell LLVM that the loads and stores just built overlap only those of the same name."""
    module, zero = builder.module, ir.IntType(64)(0)
    kind = module.add_metadata([name, module.add_metadata(["fanetlab"]), zero])
    for instruction in builder.block.instructions[since:]:
        if instruction.opname in ("load", "store"):
            instruction.set_metadata("tbaa", module.add_metadata([kind, kind, zero]))


def _field(context: Any, builder: Any, kind: Row, row: Any, name: str) -> Any:
    return cgutils.get_record_member(builder, row, kind.offset(name), context.get_data_type(kind.typeof(name)))


def _load(context: Any, builder: Any, kind: types.Type, pointer: Any, name: str) -> Any:
    since = len(builder.block.instructions)
    value = context.unpack_value(builder, kind, pointer, align=1)
    _mark(builder, since, name)
    return value


def _store(context: Any, builder: Any, kind: types.Type, pointer: Any, value: Any, name: str) -> None:
    since = len(builder.block.instructions)
    context.pack_value(builder, kind, value, pointer, align=1)
    _mark(builder, since, name)


@lower_getattr_generic(Row)
def _get_field(context: Any, builder: Any, kind: Row, row: Any, name: str) -> Any:
    return _load(context, builder, kind.typeof(name), _field(context, builder, kind, row, name), f"{kind}.{name}")


@lower_setattr_generic(Row)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (row, value) = signature.args, arguments
    value = context.cast(builder, value, given, kind.typeof(name))
    _store(context, builder, kind.typeof(name), _field(context, builder, kind, row, name), value, f"{kind}.{name}")


def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where the indexed item lies, or None if the index picks more than one."""
    (kind, index_type, *_), (rows, index, *_) = signature.args, arguments
    is_tuple = isinstance(index_type, types.BaseTuple)
    index_types: Any = index_type if is_tuple else [index_type]
    if len(index_types) != kind.ndim or not all(isinstance(own, types.Integer) for own in index_types):
        return None
    given = cgutils.unpack_tuple(builder, index) if is_tuple else [index]
    indices = [context.cast(builder, *pair, types.intp) for pair in zip(given, index_types, strict=True)]
    array = context.make_array(kind)(context, builder, rows)
    return cgutils.get_item_pointer(context, builder, kind, array, indices, boundscheck=context.enable_boundscheck)


@lower_builtin(operator.getitem, Rows, types.Integer)
@lower_builtin(operator.getitem, Rows, types.BaseTuple)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    if (pointer := _item(context, builder, signature, arguments)) is None:
        plain = signature.replace(args=(types.Array(kind.dtype, kind.ndim, "C"), signature.args[1]))
        return context.get_function(operator.getitem, plain)(builder, arguments)
    return _load(context, builder, kind.dtype, pointer, str(kind.dtype))


@lower_builtin(operator.setitem, Rows, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind, _, given = signature.args
    if (pointer := _item(context, builder, signature, arguments)) is None:
        setitem_array(context, builder, signature, arguments)
    elif isinstance(kind.dtype, Row):  # Numba would move it byte by byte
        cgutils.raw_memmove(builder, pointer, arguments[2], cgutils.intp_t(1), kind.dtype.size, align=1)
    else:
        value = context.cast(builder, arguments[2], given, kind.dtype)
        _store(context, builder, kind.dtype, pointer, value, str(kind.dtype))
