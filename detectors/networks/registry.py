"""Naming a torch model and its sizes, without importing torch."""

import importlib
import inspect
from collections.abc import Mapping, Sized
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, create_model

from ...core import InputError, checked_options, unknown_name
from ..options import CONFIG, NumberOrShare, Positive, Selector, refuse_unused

Count = Annotated[int, Field(ge=0)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[tuple[Positive, ...], Field(min_length=1)]
Mapper = Literal["cnn_lstm", "cnn", "lstm", "bpnn", "transformer"]
VoteWeights = tuple[Annotated[float, Field(gt=0)], ...]

# Table 3 of the weighted vote's paper.
VOTERS = (
    {"filters": 5, "kernel": 4, "hidden": 5},
    {"filters": 4, "kernel": 4, "hidden": 6, "dropout": 0.2},
    {"filters": 6, "kernel": 4},
)
VOTE_WEIGHTS = (0.4, 0.3, 0.3)
FUSION_SIZES = {"mapper": Mapper, "steps": Positive, "filters": Positive, "units": Widths, "dropout": Dropout}


class BuiltIn(NamedTuple):
    module: str
    name: str
    title: str
    sizes: dict[str, Any]
    """What each argument of the class may be, so that it can be checked without torch."""

    @property
    def about(self) -> str:
        return f"{self.title}: {', '.join(self.sizes)}."


MODELS = {
    "cnn": BuiltIn(
        "small",
        "Cnn",
        "The few-shot paper's CNN",
        {"filters": Positive, "kernel": Positive, "hidden": Positive, "dropout": Dropout},
    ),
    "dnn": BuiltIn("small", "Dnn", "The few-shot paper's DNN", {"width": Positive, "layers": Count}),
    "ecn": BuiltIn(
        "small",
        "Ecn",
        "A member of wv_cnn",
        {"filters": Count, "kernel": Positive, "hidden": Count, "dropout": Dropout, "pool": Positive},
    ),
    "deep_cnn": BuiltIn(
        "large",
        "DeepCnn",
        "The CNN of difs_cnn",
        {"filters": Widths, "dense": tuple[Positive, ...], "dropout": Dropout},
    ),
    "fusion": BuiltIn("large", "Fusion", "The layers of cnn_lstm", {"key": tuple[Count, ...]} | FUSION_SIZES),
    "cnn_lstm": BuiltIn(
        "large",
        "Fusion",
        "fusion, with key features that are chosen in training",
        {"selector": Selector, "key_features": NumberOrShare} | FUSION_SIZES,
    ),
    "wv_cnn": BuiltIn(
        "small",
        "Vote",
        "A weighted vote of ecn models",
        {"members": tuple[dict[str, Any], ...], "weights": VoteWeights},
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
    if str(kind) not in MODELS:
        raise InputError(unknown_name("model", kind, MODELS))
    module, name, *_ = MODELS[kind]
    return getattr(importlib.import_module(f".{module}", __package__), name)


def build_model(model: ModelSpec, features: int, classes: int) -> Any:
    """A model takes `(features, classes, **options)`, and maps scaled rows to one logit per class.

    One with an attribute `steps` above 1 is given (rows, steps, features): each row after its history.
    """
    kind, options = split_spec(model)
    with suppress(InputError):  # training has checked them; a saved model may be older than a limit
        options = checked_sizes(kind, options)
    return model_class(kind)(features, classes, **options)


def checked_sizes(kind: str | type, sizes: Mapping[str, Any]) -> dict[str, Any]:
    """A built-in model's sizes are checked by name and value, and those of a user's class by name."""
    if isinstance(kind, str) and kind in MODELS:
        return {
            name: value
            for name, value in checked_options(_sizes_model(kind), f"model {kind}", sizes).items()
            if value is not None
        }
    cls = model_class(kind)
    known = list(inspect.signature(cls).parameters)[2:]
    for size in sizes:
        if size not in known:
            raise InputError(f"model {cls.__name__}: {unknown_name('setting', size, known)}")
    return dict(sizes)


@cache
def _sizes_model(kind: str) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (hint, None) for name, hint in MODELS[kind].sizes.items()}
    return create_model(kind, __config__=CONFIG, **fields)


def refuse_unused_sizes(kind: str | type, sizes: Mapping[str, Any]) -> None:
    if kind == "ecn":
        refuse_unused(
            sizes, "dropout", bool(sizes.get("hidden")) or not sizes.get("dropout"), "on ecn without `hidden`"
        )
    elif kind == "dnn":
        refuse_unused(sizes, "width", sizes.get("layers") != 0, "on dnn with no layers")
    elif kind == "deep_cnn":
        refuse_unused(sizes, "dropout", sizes.get("dense") != (), "on deep_cnn with no `dense` layers")
    elif kind == "wv_cnn":
        members = sizes.get("members", VOTERS)
        check_vote(members, sizes.get("weights", VOTE_WEIGHTS))
        for member in members:
            refuse_unused_sizes("ecn", checked_sizes("ecn", member))
    elif kind in ("fusion", "cnn_lstm"):
        mapper = sizes.get("mapper", "cnn_lstm")
        refuse_unused(sizes, "filters", "cnn" in mapper, f"with the mapper {mapper}")
        refuse_unused(sizes, "units", "lstm" in mapper, f"with the mapper {mapper}")


def check_vote(members: Sized, weights: Sized) -> None:
    if not len(members) or len(weights) != len(members):
        raise InputError(f"there are {len(members)} members but {len(weights)} weights")
