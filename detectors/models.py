"""Naming a torch model and its sizes, without importing torch."""

import importlib
import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..collectors import InputError, unknown_name


class BuiltIn(NamedTuple):
    module: str
    name: str
    about: str


MODELS = {
    "cnn": BuiltIn("small_networks", "Cnn", "The few-shot paper's CNN: filters, kernel, hidden, dropout."),
    "dnn": BuiltIn("small_networks", "Dnn", "The few-shot paper's DNN: width, layers."),
    "ecn": BuiltIn("small_networks", "Ecn", "A member of wv_cnn: filters, kernel, hidden, dropout, pool."),
    "deep_cnn": BuiltIn("large_networks", "DeepCnn", "The CNN of difs_cnn: filters, dense, dropout."),
    "fusion": BuiltIn(
        "large_networks", "Fusion", "The model of cnn_lstm: key, mapper, steps, filters, units, dropout."
    ),
}

ModelSpec = str | type | dict[str, Any]
"""A name or a class, or a mapping with one as its `type` and the model's own options."""


def split_spec(model: ModelSpec) -> tuple[str | type, dict[str, Any]]:
    options = dict(model) if isinstance(model, Mapping) else {"type": model}
    kind = options.pop("type", "cnn")
    return kind.lower() if isinstance(kind, str) else kind, options


def model_class(kind: str | type) -> type:
    if isinstance(kind, type):
        return kind
    if kind not in MODELS:
        raise InputError(unknown_name("model", kind, MODELS))
    module, name, _ = MODELS[kind]
    return getattr(importlib.import_module(f".{module}", __package__), name)


def build_model(model: ModelSpec, features: int, classes: int) -> Any:
    """A model takes `(features, classes, **options)`, and maps scaled rows to one logit per class.

    One with an attribute `steps` above 1 is given (rows, steps, features): each row after its history.
    """
    kind, options = split_spec(model)
    cls = model_class(kind)
    known = list(inspect.signature(cls).parameters)[2:]
    for option in options:
        if option not in known:
            raise InputError(f"model {cls.__name__}: {unknown_name('setting', option, known)}")
    return cls(features, classes, **options)
