"""Taking fewer rows without changing how much each cell and class counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import InputError
from .context import Context, Rows

PAPER_SHOTS = 36


def rows_by(key: NDArray[Any]) -> list[Rows]:
    """The rows of each value of `key`, both in ascending order."""
    order = np.argsort(key, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(key) else []


def spread(weight: NDArray[Any], count: int, rng: np.random.Generator) -> tuple[Rows, NDArray[np.float64]]:
    """`count` different rows at even steps of cumulative weight, and the weights that keep the totals."""
    if count >= len(weight):
        return np.arange(len(weight)), weight
    chance = weight * count / weight.sum()
    while chance.max() > 1 + 1e-9:  # heavy rows are taken for certain, and the others share the rest
        certain = chance >= 1
        chance = np.where(certain, 1, chance * (count - certain.sum()) / chance[~certain].sum())
    steps = np.arange(count) + rng.uniform(1e-3, 1 - 1e-3)
    rows = np.searchsorted(np.cumsum(chance), steps)
    return rows, weight[rows] / chance[rows]


def thin(y: NDArray[Any], weight: NDArray[Any], count: int, seed: int) -> tuple[Rows, NDArray[np.float64]]:
    """`spread`, with each class given its share to within one row."""
    order = np.argsort(y, kind="stable")
    kept, weight = spread(weight[order], count, np.random.default_rng(seed))
    back = np.argsort(order[kept])
    return order[kept][back], weight[back]


def even_out(y: NDArray[Any], weight: NDArray[Any], seed: int) -> tuple[Rows, NDArray[np.float64]]:
    """The most rows in which the classes are as frequent as their weights say. No class goes missing."""
    totals = np.bincount(y, weight)
    row_weight = min((totals / np.bincount(y)).max(), totals.min() / 2)
    return thin(y, weight, round(totals.sum() / row_weight), seed)


def resample(weight: NDArray[Any], most: int, rng: np.random.Generator) -> Rows:
    """Rows that count equally, for methods that take no weights. Heavy rows may repeat."""
    if np.ptp(weight) == 0:
        return np.sort(rng.permutation(len(weight))[:most])
    return np.sort(rng.choice(len(weight), min(most, len(weight)), p=weight / weight.sum()))


def take_shots(
    y: NDArray[Any], context: Context, shots: int, seed: int, at_most: bool = False
) -> tuple[Rows, NDArray[np.float64]]:
    """`shots` rows of each class that a client has, evenly through its runs, and their weights.

    Fewer than the paper's 36 are drawn at random from those 36. A client that was down gives the rows it has,
    as long as another has enough.
    """
    rng, chosen, weights = np.random.default_rng(seed), [], []
    holdings = rows_by(context.client.astype(np.int64) * (int(y.max()) + 1) + y)
    any_has_enough = max(map(len, holdings)) >= shots
    for rows in holdings:
        if len(rows) < shots and not at_most and not (any_has_enough and len(context.outages(rows[0]))):
            raise InputError(
                f"shots is {shots}, but a client has only {len(rows)} training rows of one class; "
                "lower shots, or fly longer runs"
            )
        taken, weight = spread(context.weight[rows], max(shots, PAPER_SHOTS), rng)
        kept = np.sort(rng.permutation(len(taken))[:shots])
        chosen.append(rows[taken[kept]])
        weights.append(weight[kept] * weight.sum() / weight[kept].sum())
    weight = np.concatenate(weights)
    return np.concatenate(chosen), weight / weight.mean()
