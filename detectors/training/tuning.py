"""Hyperband, on training rows only."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, Protocol, cast

import numpy as np
import optuna
import pandas as pd
from sklearn.base import clone

from ...core.search_space import is_integer_setting, suggest
from ..context import Context
from ..detector import Labels, Probabilities
from ..networks.registry import ModelSpec, model_class, split_spec

LEARNING_RATES = (0.001, 0.01)
HELD_OUT = 0.2


class Tunable(Protocol):
    model: ModelSpec
    tune: int
    seed: int
    tuned_: dict[str, Any]

    @property
    def steps_of_training(self) -> int: ...

    def fit_stepwise(self, X: pd.DataFrame, y: Labels, context: Context, classes: int) -> Generator[None]: ...

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]: ...


def hyperband(detector: Tunable, X: pd.DataFrame, y: Labels, context: Context) -> dict[str, Any]:
    """The best `learning_rate` and `model` of `detector.tune` trials. Sizes that the user gave stay fixed."""
    training, validation = context.hold_out(HELD_OUT, detector.seed)
    held_X, held_context = X.iloc[validation], context.take(validation)
    kind, given = split_spec(detector.model)
    cls = model_class(kind)
    space = {name: bounds for name, bounds in getattr(cls, "search_space", {}).items() if name not in given}

    def settings(trial: Any) -> dict[str, Any]:
        sizes = {name: suggest(trial, name, bounds, is_integer_setting(cls, name)) for name, bounds in space.items()}
        rate = trial.suggest_float("learning_rate", *LEARNING_RATES, log=True)
        return {"learning_rate": rate, "model": {"type": kind, **given, **sizes}}

    def objective(trial: optuna.Trial) -> float:
        candidate = cast(Tunable, clone(detector))
        candidate.tuned_, accuracy = settings(trial), 0.0
        steps = candidate.fit_stepwise(X.iloc[training], y[training], context.take(training), int(y.max()) + 1)
        with closing(steps):
            for step, _ in enumerate(steps, 1):
                answers = candidate.predict_members(held_X, held_context)
                right = np.mean([answer.argmax(axis=1) == y[validation] for answer in answers], axis=0)
                accuracy = float(np.average(right, weights=held_context.weight))
                trial.report(accuracy, step)
                if step < detector.steps_of_training and trial.should_prune():
                    raise optuna.TrialPruned
        return accuracy

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name="fanetlab",  # Hyperband assigns brackets by this name, which is otherwise random
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(detector.seed % 2**32),
        pruner=optuna.pruners.HyperbandPruner(max_resource=detector.steps_of_training),
    )
    study.optimize(objective, n_trials=detector.tune)
    return settings(optuna.trial.FixedTrial(study.best_params))
