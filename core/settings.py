"""The settings of an attack or a collector, which are its annotated class attributes."""

from functools import cache
from typing import Any, ClassVar, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model


@cache
def settings_model(cls: type, *reserved: str) -> type[BaseModel]:
    """Validates them. Private attributes, class variables and the `reserved` names are no settings."""
    fields: dict[str, Any] = {
        name: (hint, getattr(cls, name, ...))
        for name, hint in get_type_hints(cls, include_extras=True).items()
        if get_origin(hint) is not ClassVar and name not in reserved and not name.startswith("_")
    }
    return create_model(cls.__name__, __config__=ConfigDict(allow_inf_nan=False), **fields)
