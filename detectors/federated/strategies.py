"""Finding and building a strategy: one of Flower's, ours, or the user's."""

import inspect
import logging
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, get_type_hints

from pydantic import create_model

from ...core import InputError, checked_options, unknown_name
from ..options import CONFIG
from .options import StrategySpec, split_strategy, strategy_key

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"  # Flower reads it on import

from flwr.app import Message
from flwr.serverapp import strategy as flower
from flwr.serverapp.strategy import FedAvg, Strategy


class BestClients(FedAvg):
    """Our reading of "bias towards specific clients": FedAvg over those that validate best."""

    needs_score = True

    def __init__(self, share: float, **options: Any) -> None:
        super().__init__(**options)
        self.share = share

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> Any:
        def score(reply: Any) -> float:
            return reply.content["metrics"]["score"]

        ranked = sorted(replies, key=score, reverse=True)
        return super().aggregate_train(server_round, ranked[: math.ceil(self.share * len(ranked))])


STRATEGIES: dict[str, type] = {"best": BestClients} | {
    name.lower(): kind
    for name, kind in vars(flower).items()
    if isinstance(kind, type) and issubclass(kind, Strategy) and kind is not Strategy
}
TREES = "it merges XGBoost's trees, and these clients train a neural network"
WRAPPER = "it wraps another strategy; give `privacy`, which clips at the server and counts the epsilon"
ADAPTIVE = (
    "it scales its noise by the next round's clipping norm, so its noise multiplier gives no true epsilon; "
    "give `privacy`, which clips at a fixed norm"
)
UNUSABLE = {
    flower.FedXgbBagging: TREES,
    flower.FedXgbCyclic: TREES,
    flower.DifferentialPrivacyServerSideFixedClipping: WRAPPER,
    flower.DifferentialPrivacyClientSideFixedClipping: WRAPPER,
    flower.DifferentialPrivacyServerSideAdaptiveClipping: ADAPTIVE,
    flower.DifferentialPrivacyClientSideAdaptiveClipping: ADAPTIVE,
}
OF_EVALUATION = {"fraction_evaluate", "min_evaluate_nodes", "evaluate_metrics_aggr_fn"}


def strategy_class(kind: str | type) -> type:
    if isinstance(kind, str):
        if strategy_key(kind) not in STRATEGIES:
            raise InputError(unknown_name("strategy", kind, usable_names()))
        kind = STRATEGIES[strategy_key(kind)]
    if not issubclass(kind, Strategy):
        raise InputError(
            f"the strategy {kind.__name__} must subclass one from flwr.serverapp.strategy; "
            "those of flwr.server.strategy have Flower's older interface"
        )
    for unusable, reason in UNUSABLE.items():
        if issubclass(kind, unusable):
            raise InputError(f"the strategy {kind.__name__} cannot be used: {reason}")
    return kind


def is_built_in(kind: type) -> bool:
    return kind in STRATEGIES.values()


def usable_names() -> list[str]:
    return [name for name, kind in STRATEGIES.items() if kind not in UNUSABLE]


def build_strategy(spec: StrategySpec, defaults: Mapping[str, Any]) -> Any:
    """`defaults` are for options that `spec` leaves out. Those that the strategy does not take are ignored."""
    logging.getLogger("flwr").setLevel(logging.ERROR)
    name, given = split_strategy(spec)
    kind, given = strategy_class(name), {key.lower(): value for key, value in given.items()}
    if unused := given.keys() & OF_EVALUATION:
        raise InputError(f"strategy: {min(unused)} has no effect, as models are scored outside Flower; leave it out")
    if is_built_in(kind):  # Flower's own default is to wait for two clients
        defaults = {"min_train_nodes": 1, "min_available_nodes": 1, **defaults}
    try:
        fields = _options_of(kind)
        given = {key: value for key, value in defaults.items() if key in fields} | given
        checked = checked_options(create_model(kind.__name__, __config__=CONFIG, **fields), kind.__name__, given)
        strategy = kind(**{key: value for key, value in checked.items() if key.lower() in given})
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the strategy {kind.__name__} cannot be built: {type(error).__name__}: {error}") from error
    if not 0 < getattr(strategy, "fraction_train", 1) <= 1:
        raise InputError(f"strategy: fraction_train must be above 0 and at most 1 (got {strategy.fraction_train})")
    return strategy


def _options_of(kind: type) -> dict[str, Any]:
    """As pydantic's fields. `**options` stands for those of the base class."""
    fields: dict[str, Any] = {}
    for init in (vars(base)["__init__"] for base in kind.__mro__[:-1] if "__init__" in vars(base)):
        hints, parameters = get_type_hints(init), list(inspect.signature(init).parameters.values())[1:]
        named = [one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        fields = {one.name: (hints.get(one.name, Any), None) for one in named} | fields
        if not any(one.kind is one.VAR_KEYWORD for one in parameters):
            break
    return fields
