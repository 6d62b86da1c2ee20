"""Dual-impact feature selection (Algorithm 1): what the model relies on, and what the attack's function needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ..detector import Differentiable
from ..metrics import confusion, macro_f1
from ..networks.torch_runtime import PREDICTION_BATCH, tensor
from .clusters import Clusters
from .options import Attribution

RANKING_ROWS = 2000
GRADIENT_ROWS, GRADIENT_STEPS = 512, 16
LIME_ROWS, LIME_SAMPLES = 32, 256
QUADRANTS = {(True, True): "core", (True, False): "vulnerable", (False, True): "ancillary", (False, False): "noise"}


@torch.no_grad()
def answers(model: Differentiable, values: NDArray[Any]) -> torch.Tensor:
    batches = torch.arange(len(values)).split(PREDICTION_BATCH)
    inputs = tensor(values)
    return torch.cat([model(inputs[rows], rows).float().softmax(1) for rows in batches])


def rank_features(
    model: Differentiable,
    X: pd.DataFrame,
    y: NDArray[Any],
    weight: NDArray[Any],
    clusters: Clusters,
    attribution: Attribution = "both",
    alpha: float = 0.5,
) -> pd.DataFrame:
    """`feature`, `mpi`, `fpc`, `score` and `quadrant`, best first. X holds validation rows in random order."""
    values = X.to_numpy(np.float32)
    beliefs = answers(model, values)
    methods = {"integrated_gradients": _integrated_gradients, "lime": _lime}
    chosen = [method for name, method in methods.items() if attribution in (name, "both")]
    mpi = _normalised(np.mean([_normalised(method(model, values, beliefs, weight)) for method in chosen], axis=0))

    def f1(rows: NDArray[Any]) -> float:
        predicted = answers(model, rows).argmax(1).cpu().numpy()
        return macro_f1(confusion(y, predicted, weight, beliefs.shape[1]))

    centres, intact, losses = clusters.around(values, y)[0], f1(values), []
    for column in range(values.shape[1]):
        moved = values.copy()
        moved[:, column] = centres[:, column]
        # The paper takes the F1 lost. But a centroid of the true class sharpens a telling feature and
        # raises F1, which would rank it last; so the size of the change counts.
        losses.append(abs(intact - f1(moved)) if np.any(moved != values) else 0)
    return _ranking(X.columns, mpi, _normalised(np.array(losses)), alpha)


def mean_ranking(rankings: Sequence[pd.DataFrame], alpha: float) -> pd.DataFrame:
    """Of several clients, each of which gives only its two scores for each feature."""
    mean = pd.concat(rankings).groupby("feature", sort=False)[["mpi", "fpc"]].mean()
    mpi, fpc = mean.to_numpy().T
    return _ranking(mean.index, mpi, fpc, alpha)


def _ranking(features: pd.Index, mpi: NDArray[Any], fpc: NDArray[Any], alpha: float) -> pd.DataFrame:
    ranking = pd.DataFrame({"feature": features, "mpi": mpi, "fpc": fpc, "score": alpha * mpi + (1 - alpha) * fpc})
    ranking["quadrant"] = [QUADRANTS[pair] for pair in zip(mpi > np.median(mpi), fpc > np.median(fpc), strict=True)]
    return ranking.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _normalised(scores: NDArray[Any]) -> NDArray[np.float64]:
    return (scores - scores.min()) / (np.ptp(scores) or 1)


def _integrated_gradients(
    model: Differentiable, values: NDArray[Any], beliefs: torch.Tensor, weight: NDArray[Any]
) -> Any:
    from captum.attr import IntegratedGradients

    rows = torch.arange(min(len(values), GRADIENT_ROWS))
    attributions: Any = IntegratedGradients(lambda x, own: model(x, own).float().softmax(1)).attribute(
        tensor(values[: len(rows)]),
        tensor(np.average(values, axis=0, weights=weight))[None],
        beliefs[rows].argmax(1),
        additional_forward_args=rows,
        n_steps=GRADIENT_STEPS,
        internal_batch_size=PREDICTION_BATCH,
    )
    return np.average(attributions.detach().abs().cpu().numpy(), axis=0, weights=weight[: len(rows)])


def _lime(model: Differentiable, values: NDArray[Any], beliefs: torch.Tensor, weight: NDArray[Any]) -> Any:
    """Tabular LIME: local slopes per deviation, on the rows that the model is least sure of, as in the paper."""
    from captum._utils.models.linear_model import SkLearnRidge
    from captum.attr import LimeBase

    deviation, features = tensor(values.std(axis=0)), values.shape[1]
    lime = LimeBase(
        lambda x, row: model(x, torch.full((len(x),), row)).float().softmax(1),
        SkLearnRidge(alpha=1.0),
        similarity_func=lambda _, __, step, **___: torch.exp(-step.square().sum() / (2 * features)),
        perturb_func=lambda _, **__: torch.randn(1, features),
        perturb_interpretable_space=True,
        from_interp_rep_transform=lambda step, row, **_: row + step * deviation,
        to_interp_rep_transform=None,
    )
    options: dict[str, Any] = {"n_samples": LIME_SAMPLES, "perturbations_per_eval": LIME_SAMPLES}
    slopes = [
        lime.attribute(tensor(values[[row]]), int(beliefs[row].argmax()), (row,), **options)
        for row in beliefs.amax(1).argsort(stable=True)[:LIME_ROWS].tolist()
    ]
    return torch.cat(slopes).abs().mean(0).cpu().numpy()
