"""How a fitted detector fares against a fresh adversary, over a sweep of ε."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..adversarial.difs_ranking import RANKING_ROWS, rank_features
from ..adversarial.options import Form
from ..adversarial.perturbation import BIM_STEPS, Constraints, attack
from ..context import Rows
from ..methods.central import Central
from ..networks.torch_runtime import repeatable, tensor
from ..preprocessing.preprocessed import Preprocessed
from ..sampling import spread
from ..tasks.problem import Mask, Problem, Trial
from ..threads import one_thread
from ..training.neural import Neural, moments, scaler_from
from .score import Score

TRAINING_ROWS = 20_000
KEY_FEATURES = 10
SURROGATE = {"type": "dnn", "width": 64}


@dataclass(frozen=True)
class Adversary:
    epsilons: Sequence[float]
    methods: Sequence[str]
    features: Sequence[str]
    forms: Sequence[Form]
    rows: int
    seed: int = 0


@one_thread()
def score_robustness(
    detector: Preprocessed, problem: Problem, trials: Sequence[Trial], training: Mask, test: Mask, adversary: Adversary
) -> list[Score]:
    """Attack success rate and robust accuracy by topology, on a sample of the test rows.

    A detector without gradients is attacked through a network that was trained to imitate it.
    """
    rng = np.random.default_rng(adversary.seed)

    def sample(side: Mask, count: int) -> tuple[Rows, pd.DataFrame, Any]:
        rows, weight = problem.rows_of(trials, side)
        kept, weight = spread(weight, count, rng)
        order = rng.permutation(len(kept))
        X, context = problem.present(rows[kept][order], side, weight[order])
        return rows[kept][order], detector.encode(X), context

    def known_classes(rows: Rows) -> Any:
        return np.minimum(np.searchsorted(detector.present_, problem.y[rows]), len(detector.present_) - 1)

    known_rows, known, known_context = sample(training, TRAINING_ROWS)
    rows, X, context = sample(test, adversary.rows)
    deviation = scaler_from(moments(known.to_numpy(np.float32), known_context.weight))[1]
    constraints = Constraints(
        list(X.columns), known.to_numpy(np.float32), known_classes(known_rows), deviation, adversary.seed
    )
    target: Any = detector
    if not detector.differentiable(X, context):
        imitated = np.searchsorted(
            detector.present_, next(detector.predict_encoded(known, known_context)).argmax(axis=1)
        )
        imitated[: len(detector.present_)] = np.arange(len(detector.present_))  # so that it has every output
        target = Central(model=SURROGATE, seed=adversary.seed).fit(known, imitated, known_context)

    values, y = X.to_numpy(np.float32), known_classes(rows)
    records = []
    with repeatable(adversary.seed, 1):
        attacked = {
            "all": list(X.columns),
            "key": detector.detector_.attacked_features() if isinstance(detector.detector_, Neural) else None,
        }
        if "key" in adversary.features and not attacked["key"]:
            few = slice(RANKING_ROWS)
            model = target.differentiable(known.iloc[few], known_context.take(few))[0]
            ranked = (known.iloc[few], known_classes(known_rows[few]), known_context.weight[few], constraints.clusters)
            attacked["key"] = list(rank_features(model, *ranked)["feature"][:KEY_FEATURES])

        for member, model in enumerate(target.differentiable(X, context)):

            def is_right(changed: Any, member: int = member) -> Mask:
                answers = detector.predict_encoded(pd.DataFrame(changed, columns=X.columns), context)
                return next(itertools.islice(answers, member, None)).argmax(axis=1) == problem.y[rows]

            was_right = is_right(values)
            for method, features, form in itertools.product(adversary.methods, adversary.features, adversary.forms):
                still_right = was_right
                for epsilon in sorted(adversary.epsilons):
                    region = constraints.region(values, y, epsilon, attacked[features] or (), form)
                    changed = attack(model, region, tensor(y, torch.long), 1 if method == "fgsm" else BIM_STEPS)
                    # What worked within a smaller ball still works within this one.
                    still_right = still_right & is_right(changed.cpu().numpy())
                    keys = {"adversary": f"{method} {features} {form}", "epsilon": epsilon}
                    records += [
                        score.under(**keys)
                        for score in _by_topology(problem, rows, context.weight, was_right, still_right)
                    ]
    return records


def _by_topology(problem: Problem, rows: Rows, weight: Any, was_right: Mask, still_right: Mask) -> list[Score]:
    records, names = [], np.array(problem.topologies, object)[problem.group[rows]]
    for topology in dict.fromkeys(names):
        own = weight * (names == topology)
        values = {
            "attack_success_rate": 1 - own @ still_right / (own @ was_right) if own @ was_right else np.nan,
            "robust_accuracy": own @ still_right / own.sum(),
        }
        cell = {"attack": "all", "attacker_ratio": None}
        records += [Score("node", cell, topology, metric, float(value)) for metric, value in values.items()]
    return records
