"""The scenario's `vary`: keys for which each topology draws a value of its own."""

import hashlib
import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_serializer, model_validator
from pydantic.fields import FieldInfo

from ...core.errors import explain
from ...core.section import Section, plain_name

FIXED = {
    "engine": "one dataset never mixes engines; use compare-engines",
    "seed": "it decides the draws, and every topology differs already",
    "stream": "every topology has its own backoffs already",
    "topologies": "it only counts them",
    "attacks": "every topology meets them all; vary a setting, such as attacks.blackhole.boost",
    "attacker_ratios": "every topology meets them all",
    "attackers": "the table `runs` has a column of that name; make a dataset for each rule",
    "collectors": "all runs of a dataset have the same columns",
    "cells_per_topology": "it changes no run",
    "plugins": "list them all",
    "sweep": "every topology meets all of its values",
    "vary": "list its keys side by side",
    "allow_disconnected": "it changes no run",
}


def _two_numbers(ends: Any) -> Any:
    is_pair = isinstance(ends, list | tuple) and len(ends) == 2
    if not is_pair or not all(
        isinstance(end, Real) and not isinstance(end, bool) and math.isfinite(end) for end in ends
    ):
        raise ValueError(f"give two numbers, [low, high] (got {ends!r})")
    return ends


Bounds = Annotated[tuple[int | float, int | float], BeforeValidator(_two_numbers)]


class Distribution(Section):
    """How a key's value is drawn. Give one of the three."""

    between: Bounds | None = None
    """Evenly from the first value to the second. A key that takes whole numbers gets those, with both ends."""
    log_between: Bounds | None = None
    """The same on a logarithmic scale: 1 to 10 is as likely as 10 to 100."""
    one_of: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    """One of these values, which may be null or whole sections. List one twice to make it twice as likely."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_form(cls, given: Any) -> Any:
        if not isinstance(given, Mapping | cls):
            raise ValueError(
                f"give {{between: [low, high]}}, {{log_between: ...}} or {{one_of: [...]}} (got {given!r})"
            )
        return given

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if [self.between, self.log_between, self.one_of].count(None) != 2:
            raise ValueError("give exactly one of between, log_between and one_of")
        if not self.one_of and self.values[0] > self.values[1]:
            raise ValueError(f"give the lower end first (got {list(self.values)})")
        if self.log_between and self.log_between[0] <= 0:
            raise ValueError(f"log_between needs ends above 0 (got {list(self.values)})")
        return self

    @model_serializer(mode="wrap")
    def _without_other_forms(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {form: values for form, values in dump(self).items() if values is not None}

    @property
    def values(self) -> tuple[Any, ...]:
        """The two ends, or all choices."""
        return self.between or self.log_between or self.one_of or ()

    def typed(self, validate: Callable[[Any], Any]) -> Self:
        """A copy with values as their key reads them. From then on, whole ends mean whole draws."""
        read = [validate(value) for value in self.values]
        if self.one_of:
            pairs = zip(read, self.one_of, strict=True)
            return self.model_copy(
                update={"one_of": tuple(a if isinstance(a, str | int | float) else b for a, b in pairs)}
            )
        kind = int if all(isinstance(end, int) for end in read) else float
        return self.model_copy(update={"between" if self.between else "log_between": tuple(map(kind, self.values))})

    def draw(self, seed: int, topology: int, key: str) -> Any:
        """A hash is its random stream, so the value depends on no other key, and on no library's release."""
        digest = hashlib.sha256(f"{seed} {topology} {key}".encode()).digest()
        share = (int.from_bytes(digest[:8]) >> 11) / 2**53
        if self.one_of:
            return self.one_of[int(share * len(self.one_of))]
        low, high = self.values
        is_whole = isinstance(low, int) and isinstance(high, int)
        top = high + 1 if is_whole else high
        value = low + share * (top - low) if self.between else low * (top / low) ** share
        # Six digits hide the last bits of a power, which differ between machines.
        return min(max(math.floor(value) if is_whole else float(f"{value:.6g}"), low), high)


def by_dotted_key(vary: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Keys may also be nested. Null takes a key's draw away."""
    flat: dict[str, Any] = {}
    for key, value in vary.items():
        name = prefix + plain_name(str(key))
        parent, _, form = name.rpartition(".")
        if parent and form in Distribution.model_fields:
            flat[parent] = {form: value}
        elif isinstance(value, Mapping) and any(isinstance(inner, Mapping) for inner in value.values()):
            flat |= by_dotted_key(value, f"{name}.")
        else:
            flat[name] = value
    return {name: value for name, value in flat.items() if value is not None}


def attack_of(key: str) -> str | None:
    """The name of the attack whose setting `key` is."""
    return key.split(".")[1] if key.startswith("attacks.") else None


def checked(key: str, distribution: Distribution, scenario: type[Section]) -> Distribution:
    """Refuse values that `key` could never take. An attack's own settings must wait until its class is loaded."""
    parts = key.split(".")
    if parts[0] in FIXED and not (attack_of(key) and len(parts) > 2):
        raise ValueError(f"{key} cannot vary: {FIXED[parts[0]]}")
    if parts[-1] == "name" or (attack_of(key) and parts[-1] in ("type", "of")):
        raise ValueError(f"{key} cannot vary, as it says what the tables' names stand for")
    if not (field := _field_at(scenario, parts)):
        return distribution
    try:
        return distribution.typed(TypeAdapter(field.rebuild_annotation()).validate_python)
    except ValidationError as error:
        raise ValueError(f"{key}: {explain(error)}") from None


def _field_at(annotation: Any, parts: list[str]) -> FieldInfo | None:
    if not parts:
        return None
    if get_origin(annotation) is tuple:
        return _field_at(get_args(annotation)[0], parts[1:])  # a part of the key picks the entry
    if isinstance(annotation, type) and issubclass(annotation, Section):
        field = annotation.model_fields.get(parts[0])
        return _field_at(field.annotation, parts[1:]) if field and parts[1:] else field
    return next(filter(None, (_field_at(option, parts) for option in get_args(annotation))), None)


def still_varied(vary: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`vary` without the keys to which `changes` give a value, or whose section they take away."""
    return {
        key: distribution
        for key, distribution in vary.items()
        if all(
            _leaves_open(value, key.split(".")[changed.count(".") + 1 :])
            for changed, value in changes.items()
            if f"{key}.".startswith(f"{plain_name(changed)}.")
        )
    }


def _leaves_open(value: Any, parts: list[str]) -> bool:
    if not parts or value is None:
        return False
    if isinstance(value, Mapping) and not (len(parts) > 1 and _entry_name(value)):
        given = {plain_name(key): inner for key, inner in value.items()}
        return _leaves_open(given[parts[0]], parts[1:]) if parts[0] in given else len(parts) == 1
    entries = {_entry_name(entry): entry for entry in (value if isinstance(value, list | tuple) else [value])}
    entry = entries.get(parts[0])
    return isinstance(entry, str) or _leaves_open(entry, parts[1:])


def _entry_name(entry: Any) -> str:
    name = entry.get("name") or entry.get("type") if isinstance(entry, Mapping) else entry
    return plain_name(name) if isinstance(name, str) else ""
