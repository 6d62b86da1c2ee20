"""The user's classes in a scenario or experiment that is written in Python, where a file would have names."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from ...core import plugin_name, snake_case
from ...core.section import OneOrMany, plain_name


def _checked(plugin: Any) -> str | type:
    if not isinstance(plugin, str | os.PathLike | type):
        raise ValueError(f"give a Python file, the name of a module, or a class (got {plugin!r})")
    return plugin if isinstance(plugin, type) else os.fspath(plugin)


PluginList = Annotated[
    tuple[
        Annotated[
            str | type,
            PlainValidator(_checked, json_schema_input_type=str),
            PlainSerializer(lambda one: one if isinstance(one, str) else plugin_name(one), str, when_used="json"),
        ],
        ...,
    ],
    OneOrMany,
]


def with_classes_as_plugins(given: Any, *keys: str) -> Any:
    """`given` with each class among the entries under `keys` replaced by its name, and added to `plugins`."""
    if not isinstance(given, Mapping):
        return given
    classes: list[type] = []

    def named(entry: Any) -> Any:
        if isinstance(entry, type):
            classes.append(entry)
            return vars(entry).get("name", snake_case(entry.__name__))
        if isinstance(entry, Mapping):
            return {k: named(v) if plain_name(k) in (*keys, "type", "of", "reports") else v for k, v in entry.items()}
        return [named(one) for one in entry] if isinstance(entry, list | tuple) else entry

    values = {plain_name(key): value for key, value in named(given).items()}
    if not classes:
        return given
    listed = values.get("plugins") or []
    return values | {"plugins": [*(listed if isinstance(listed, list | tuple) else [listed]), *dict.fromkeys(classes)]}
