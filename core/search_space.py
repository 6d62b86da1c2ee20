"""Drawing a setting from its range in a `search_space`."""

import inspect
import math
from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from .errors import InputError


def suggest(trial: Any, name: str, bounds: Sequence[float], is_integer: bool | None, log: bool = False) -> float:
    """Ask an Optuna trial for a value. With `is_integer` None, the value is whole if both bounds are."""
    is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
    if not (is_pair and all(isinstance(b, int | float) and math.isfinite(b) for b in bounds)) or bounds[0] > bounds[1]:
        raise InputError(f"search_space: {name} needs two numbers, the lower one first (got {bounds!r})")
    low, high = bounds
    if is_integer is None:
        is_integer = isinstance(low, int) and isinstance(high, int)
    if not is_integer:
        return trial.suggest_float(name, low, high, log=log and low > 0)
    if math.ceil(low) > math.floor(high):
        raise InputError(f"search_space: {name} is a whole number, and there is none in {bounds!r}")
    return trial.suggest_int(name, math.ceil(low), math.floor(high), log=log and low > 0)


def is_integer_setting(owner: type, name: str) -> bool | None:
    """Whether a class's attribute or argument is a whole number, or None if nothing says so.

    Its annotation decides. A default decides only if it is a float: `dropout=0` is no promise of whole values.
    """
    numbers = _number_types((get_type_hints(owner.__init__) | get_type_hints(owner)).get(name))
    if numbers:
        return float not in numbers
    parameter = inspect.signature(owner).parameters.get(name)
    return False if isinstance(parameter.default if parameter else getattr(owner, name, None), float) else None


def _number_types(hint: Any) -> set[type]:
    parts = get_args(hint)[:1] if get_origin(hint) is Annotated else get_args(hint)
    return {hint} if hint in (int, float) else {kind for part in parts for kind in _number_types(part)}
