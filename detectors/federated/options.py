"""How a strategy and privacy are asked for. Flower is not imported here."""

import json
import sys
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ...core import InputError

StrategySpec = str | type | dict[str, Any]
ALIASES = {"median": "fedmedian", "trimmedmean": "fedtrimmedavg"}


class Privacy(BaseModel):
    """Differential privacy for whole clients, by a server that they trust."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    noise_multiplier: Annotated[float, Field(gt=0)]
    """The standard deviation of the noise on the sum of the updates, in clipping norms."""
    clipping_norm: Annotated[float, Field(gt=0)] = 0.5
    """Longer updates are cut to this length."""
    delta: Annotated[float, Field(gt=0, lt=1)] = 1e-5
    """The delta at which epsilon is stated."""


def strategy_key(name: str) -> str:
    """The same for all names of one strategy, such as `FedMedian`, `fed_median` and `median`."""
    key = name.lower().replace("_", "")
    return ALIASES.get(key, key)


def split_strategy(spec: Any) -> tuple[str | type, dict[str, Any]]:
    """A name or a class, and its options."""
    options = {str(key): value for key, value in spec.items()} if isinstance(spec, Mapping) else {"type": spec}
    kind = options.pop(next((key for key in options if key.lower() == "type"), "type"), None)
    if not isinstance(kind, str | type):
        raise InputError(f"strategy: give a name, a class, or a mapping with `type` (got {spec!r})")
    return kind, options


def is_strategy(member: object) -> bool:
    """Of either of Flower's interfaces. Whoever defined one has imported it."""
    modules = [sys.modules.get(name) for name in ("flwr.serverapp.strategy", "flwr.server.strategy")]
    return isinstance(member, type) and issubclass(member, tuple(module.Strategy for module in modules if module))


def in_words(spec: StrategySpec) -> StrategySpec:
    """With names in place of classes and functions. A trained model needs none of them."""
    return json.loads(json.dumps(spec, default=lambda code: getattr(code, "__name__", repr(code))))
