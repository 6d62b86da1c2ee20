"""Checking a detector's options against their annotations."""

import inspect
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from ..core import InputError, checked_options


def _whole_or_share(keep: float) -> float:
    if keep > 1 and keep % 1:
        raise ValueError(f"give a whole number, or a share below 1 (got {keep})")
    return keep


Selector = Literal["chi2", "f_test", "mutual_information", "weighted", "rfe", "trees"]
Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
NumberOrShare = Annotated[float, Field(gt=0), AfterValidator(_whole_or_share)]
CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, protected_namespaces=())


@cache
def options_model(detector: type) -> type[BaseModel]:
    hints = get_type_hints(detector, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(detector).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    return create_model(detector.__name__, __config__=CONFIG, **fields)


def changed_options(detector: Any) -> dict[str, Any]:
    """Those that are not at their defaults."""
    fields = options_model(type(detector)).model_fields
    values = detector.get_params(deep=False)
    return {name: value for name, value in values.items() if repr(value) != repr(fields[name].default)}


def check_values(detector: Any) -> None:
    """For a detector that was built in Python, whose options nothing has checked yet."""
    checked_options(options_model(type(detector)), type(detector).__name__, changed_options(detector))


def refuse_unused(given: Collection[str], option: str, is_used: bool, reason: str) -> None:
    if option in given and not is_used:
        raise InputError(f"{option} has no effect {reason}; leave it out")
