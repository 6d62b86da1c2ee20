"""Detectors and models by name, the user's own among them."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone

from ..core import InputError, checked_options, snake_case, unknown_name
from .detector import (
    Classifier,
    Detector,
    Majority,
    check_classifier,
    is_sklearn_classifier,
    is_sklearn_outlier_detector,
    last_step,
)
from .federated.options import is_strategy, split_strategy, strategy_key
from .methods.autoencoder import Autoencoder
from .methods.baselines import BASELINES
from .methods.central import Central
from .methods.difs import Difs
from .methods.feature_fusion import CnnLstm
from .methods.fl import Federated
from .methods.fsfl import FewShotFederated
from .methods.local import Local
from .methods.sentinel import Sentinel
from .methods.watchdog import Watchdog
from .methods.weighted_vote import WeightedVote
from .networks.registry import MODELS, ModelSpec, split_spec
from .one_class import OutlierDetector
from .options import changed_options, options_model
from .training.neural import Neural

BUILT_IN: dict[str, Any] = {
    "majority": Majority,
    "sentinel": Sentinel,
    "central": Central,
    "local": Local,
    "fl": Federated,
    "fsfl": FewShotFederated,
    "difs_cnn": Difs,
    "wv_cnn": WeightedVote,
    "cnn_lstm": CnnLstm,
    "autoencoder": Autoencoder,
    "watchdog": Watchdog,
    **BASELINES,
}


def _is_torch_model(member: object) -> bool:
    torch = sys.modules.get("torch")  # whoever defined one has imported it
    return bool(torch) and isinstance(member, type) and issubclass(member, torch.nn.Module)


def _is_detector(member: object) -> bool:
    if isinstance(member, type):
        return issubclass(member, Detector) or (issubclass(member, BaseEstimator) and hasattr(member, "predict"))
    return isinstance(member, Detector) or is_sklearn_classifier(member) or is_sklearn_outlier_detector(member)


class Catalogue:
    """`members` are the named contents of plug-ins. Those that are no detector, model or strategy are ignored."""

    def __init__(self, members: Iterable[tuple[str, object]] = ()) -> None:
        self.detectors, self.models = dict(BUILT_IN), dict[str, Any](zip(MODELS, MODELS, strict=True))
        self.strategies: dict[str, Any] = {}
        """The plug-ins' own."""
        self.own_classes: list[type] = []
        self._other_estimators: dict[str, BaseEstimator] = {}  # kept only to say why they cannot be used
        for given, member in members:
            name = vars(member).get("name", snake_case(given)) if isinstance(member, type) else given.lower()
            if isinstance(member, type):
                self.own_classes.append(member)
            elif isinstance(member, BaseEstimator) and not _is_detector(member):
                self._other_estimators[name] = member
            if is_strategy(member):
                self._add_strategy(name, member)
            shelf = self.models if _is_torch_model(member) else self.detectors if _is_detector(member) else {}
            if shelf.setdefault(name, member) is not member:
                raise InputError(f"a plug-in's {given} has the same name as another detector or model: {name!r}")

    def make(self, name: str, options: Mapping[str, Any] | None = None, seed: int | None = None) -> Detector:
        """A model's name means `central` with that model; `sklearn.svm.SVC` means that class."""
        options = dict(options or {})
        if name.lower() in self.models and name.lower() not in self.detectors:
            options = {key.lower(): value for key, value in options.items()}
            sizes = options.get("model", {})
            if not isinstance(sizes, dict) or "type" in sizes:
                raise InputError(f"{name} is itself a model, so `model` may hold only its sizes (got {sizes!r})")
            name, options = "central", options | {"model": {"type": name} | sizes}
        found = _scikit_learn_class(name) if name.startswith("sklearn.") else self.detectors.get(name.lower())
        if found is None:
            if name.lower() in self._other_estimators:
                check_classifier(self._other_estimators[name.lower()])
            raise InputError(unknown_name("detector", name, [*self.detectors, *self.models]))
        if issubclass(found if isinstance(found, type) else type(found), Neural):
            options = {
                key: self._model(value, found.model) if key.lower() == "model" else value
                for key, value in options.items()
            }
        if issubclass(found if isinstance(found, type) else type(found), Federated):
            options = {
                key: self._strategy(value) if key.lower() == "strategy" else value for key, value in options.items()
            }
        if isinstance(found, type) and issubclass(found, Detector):
            detector = found(**checked_options(options_model(found), name, options))
        else:
            detector = _configured(name, found, options)
        options = {key.lower(): value for key, value in options.items()}
        built_with = changed_options(found) if isinstance(found, Neural | WeightedVote) else {}
        try:
            detector.check_options([*options, *built_with])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if seed is not None and "seed" in detector.get_params(deep=False):
            detector.set_params(seed=(seed + int(options.get("seed", 0))) % 2**32)
        return detector

    def _add_strategy(self, name: str, member: object) -> None:
        from .federated.strategies import STRATEGIES

        if strategy_key(name) in STRATEGIES or self.strategies.setdefault(strategy_key(name), member) is not member:
            raise InputError(f"a plug-in's strategy has the same name as another strategy: {name!r}")

    def _strategy(self, strategy: Any) -> Any:
        kind, options = split_strategy(strategy)
        if not (self.strategies and isinstance(kind, str)):
            return strategy
        from .federated.strategies import STRATEGIES, usable_names

        if strategy_key(kind) in STRATEGIES:
            return strategy
        if strategy_key(kind) not in self.strategies:
            raise InputError(unknown_name("strategy", kind, [*self.strategies, *usable_names()]))
        return {"type": self.strategies[strategy_key(kind)], **options}

    def _model(self, model: Any, usual: ModelSpec) -> Any:
        if not isinstance(model, str | type | dict):
            raise InputError(f"model: give a name, or a mapping with `type` (got {model!r})")
        kind, sizes = split_spec({"type": split_spec(usual)[0]} | model if isinstance(model, dict) else model)
        if not isinstance(kind, type) and str(kind) not in self.models:
            raise InputError(unknown_name("model", kind, self.models))
        return {"type": kind if isinstance(kind, type) else self.models[kind], **sizes}


def _scikit_learn_class(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except ImportError, AttributeError:
        raise InputError(f"scikit-learn has no {name}") from None
    if not (isinstance(found, type) and _is_detector(found)):
        raise InputError(f"{name} is not a classifier or an outlier detector")
    return found


def _configured(name: str, found: Any, options: Mapping[str, Any]) -> Detector:
    """A copy of an instance, or a new one of a class or factory, with `options` set on its last step."""
    try:
        estimator: Any = found() if isinstance(found, type) or inspect.isfunction(found) else clone(found)
    except TypeError as error:
        raise InputError(f"{name} cannot be built: {error}. Give a classifier that is ready to fit") from None
    detector, last = as_detector(estimator), last_step(estimator)
    ours = ("quantile", "fit_rows") if is_sklearn_outlier_detector(estimator) else ()
    for option, value in options.items():
        if option not in (known := [*last.get_params(), *ours]):
            raise InputError(f"{name}: {unknown_name('setting', option, known)}")
        (detector if option in ours else last).set_params(**{option: value})
    return detector


def as_detector(estimator: Any) -> Detector:
    if isinstance(estimator, Detector):
        return estimator
    if is_sklearn_outlier_detector(estimator):
        return OutlierDetector(estimator)
    check_classifier(estimator)
    return Classifier(estimator)
