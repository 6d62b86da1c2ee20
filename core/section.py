"""What all sections of a scenario or experiment file share: strict keys and forgiving spellings."""

import copy
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from .errors import InputError, explain, unknown_name


def _as_list(value: Any) -> Any:
    if value is None:
        raise ValueError("has no value; write [] for an empty list")
    return value if isinstance(value, list | tuple) else [value]


def _from_percent(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        try:
            return float(Decimal(value[:-1].strip()) / 100)
        except InvalidOperation:
            pass
    return value


def plain_name(value: Any) -> Any:
    """`Gauss-Markov` as `gauss_markov`. Anything but text is left for validation to refuse."""
    return value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else value


OneOrMany = BeforeValidator(_as_list)
AnyCase = BeforeValidator(plain_name)
OrPercent = BeforeValidator(_from_percent)


class Section(BaseModel):
    """A frozen mapping whose unknown keys are refused with the nearest valid one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            return given
        values = {plain_name(str(key)): value for key, value in given.items()}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be {str(value).lower()}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str = "") -> Self:
        """Validate `values`, or raise an `InputError` that names `source`, the key and the bad value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: {explain(error)}" if source else explain(error)) from None


class Entry(Section):
    """An attack or a detector: a name, or a mapping with `type`, whose further keys are its own settings."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if isinstance(given, str):
            return cls._completed({"type": given})
        if not isinstance(given, Mapping):
            return given
        spelling = {key: plain_name(str(key)) for key in given}
        return cls._completed({spelling[k] if spelling[k] in cls.model_fields else str(k): given[k] for k in given})

    @classmethod
    def _completed(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def with_changes(values: Mapping[str, Any], changes: Mapping[str, Any], fold_case: bool = True) -> dict[str, Any]:
    """A copy of `values` with dotted keys set. In a list, a part of the key picks the entry of that name."""
    changed = copy.deepcopy(dict(values))
    for key, value in changes.items():
        *parents, leaf = (plain_name(key) if fold_case else key).split(".")
        if parents[:1] in (["sweep"], ["vary"]):  # their own keys are dotted
            parents, leaf = parents[:1], ".".join([*parents[1:], leaf])
        target: Any = changed
        for part in parents:
            target = _child(target, part, key)
        if not isinstance(target, dict):
            raise InputError(f"cannot set {key}: {parents[-1]} has no keys of its own")
        target[leaf] = copy.deepcopy(value)  # a later key may reach into it
    return changed


def _child(parent: Any, part: str, key: str) -> Any:
    if isinstance(parent, dict):
        if parent.get(part) is None:
            parent[part] = {}
        return parent[part]
    if isinstance(parent, list | tuple) and all(isinstance(entry, dict) for entry in parent):
        entries = {entry.get("name") or entry["type"]: entry for entry in parent}
        if part in entries:
            return entries[part]
        raise InputError(f"cannot set {key}: {unknown_name('entry', part, entries)}")
    raise InputError(f"cannot set {key}: there is no section {part!r}")
