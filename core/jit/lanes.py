"""Sixteen floats that compiled code works on at once, with `+`, `-`, `*`, `/` and the functions here.

Numba leaves that to LLVM, which gives up on short loops. Uncompiled, they are NumPy's rows.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv.castgraph import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model
from numpy.typing import NDArray

LANES = 16
LANES_DTYPE = np.dtype((np.float32, LANES))
Lanes = Any
_VECTOR, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


def zero_lanes(*shape: int) -> NDArray[np.float32]:
    """A table in which no item straddles two of the processor's cache lines."""
    floats = math.prod(shape) * LANES
    spare = np.zeros(floats + LANES, np.float32)
    return spare[-spare.ctypes.data % LANES_DTYPE.itemsize // spare.itemsize :][:floats].reshape(*shape, LANES)


def in_all_lanes(value: float) -> Lanes:
    return np.full(LANES, value, np.float32)


def with_lane(lanes: Lanes, lane: int, value: float) -> Lanes:
    return np.where(np.arange(LANES) == lane, np.float32(value), lanes)


def if_above(value: Lanes, limit: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(value > limit, then, otherwise).astype(np.float32)


def lane_sum(lanes: Lanes) -> float:
    return lanes.sum()


def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def exp(lanes: Lanes) -> Lanes:
    return np.exp(lanes)


def log(lanes: Lanes) -> Lanes:
    return np.log(lanes)


class _LanesType(types.Type):
    def can_convert_from(self, typingctx: Any, other: types.Type) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


LANES_TYPE = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


@lower_cast(types.Number, _LanesType)
def _from_number(context: Any, builder: Any, given: types.Type, _: _LanesType, value: Any) -> Any:
    return _spread(builder, context.cast(builder, value, given, types.float32))


def _define(function: Any, build: Callable[..., Any], *parameters: types.Type, result: types.Type = LANES_TYPE) -> None:
    """`build` takes LLVM's builder and the arguments. A number may stand for `Lanes`, but not for all of them."""

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, kws: Any) -> Any:
            is_ours = LANES_TYPE in args or LANES_TYPE not in parameters
            fits = all(isinstance(own, _LanesType | types.Number) for own in args)
            return result(*parameters) if is_ours and fits else None

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, *parameters)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)


def _call(name: str, builder: Any, *arguments: Any, result: ir.Type = _VECTOR, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **options)


def _arithmetic(name: str, builder: Any, left: Any, right: Any) -> Any:
    return getattr(builder, name)(left, right, flags=["contract"])


def _sum(builder: Any, lanes: Any) -> Any:
    return _call("vector.reduce.fadd", builder, ir.FloatType()(0), lanes, result=ir.FloatType(), fastmath=["reassoc"])


def _select(builder: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, limit), then, otherwise)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (_name, f"i{_name}"):
        _define(getattr(operator, _operator), partial(_arithmetic, _instruction), LANES_TYPE, LANES_TYPE)
for _function, _name in ((sqrt, "sqrt"), (exp, "exp"), (log, "log"), (abs, "fabs")):
    _define(_function, partial(_call, _name), LANES_TYPE)
_define(in_all_lanes, _spread, types.float32)
_define(
    with_lane, lambda b, lanes, lane, own: b.insert_element(lanes, own, lane), LANES_TYPE, types.intp, types.float32
)
_define(if_above, _select, *[LANES_TYPE] * 4)
_define(lane_sum, _sum, LANES_TYPE, result=types.float32)
