"""Decision trees, forests and boosted trees as arrays, and the compiled walk through them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ...core import InputError
from ...core.jit.runtime import Record, Tables, bind, compiled, record_type, table

BRANCH = record_type(threshold="f8", feature="i4", left="i4", right="i4", missing="i4", first="i4", end="i4")
ROWS_AT_ONCE, ROWS_ABREAST = 2**10, 64


@dataclass(frozen=True, eq=False)
class Trees:
    """The sum of the leaves that a row reaches. A node is the number of a branch, or `~n` for leaf n."""

    features: int
    link: Literal["mean", "logit"]
    """`mean` averages a forest's probabilities. `logit` takes the sum as logits, as boosting does."""
    start: NDArray[np.float64]
    """The sums before the first tree."""
    roots: NDArray[np.int32]
    columns: NDArray[np.int32]
    """For each tree, the first of the sums that its leaves add to."""
    leaves: NDArray[np.float64]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    """A value up to this goes left."""
    children: NDArray[np.int32]
    """For each branch: the left node, the right one, and the one for a missing value."""
    on_categories: NDArray[np.int32]
    """For each branch that has no threshold: its number, and its slice of `categories`."""
    categories: NDArray[np.float64]
    """These go left, and all other values count as missing."""

    def __post_init__(self) -> None:
        """The walk follows indices unchecked, and ends only because every branch leads further on."""
        branches, leaves, slices = len(self.feature), len(self.leaves), self.on_categories
        indices = (self.roots, self.columns, self.feature, self.children, slices)
        sound = (
            all(part.dtype == np.int32 for part in indices)
            and self.feature.shape == self.threshold.shape == (branches,)
            and self.children.shape == (branches, 3)
            and self.roots.shape == self.columns.shape == (len(self.roots),)
            and (self.start.ndim, self.categories.ndim, self.leaves.ndim, slices.shape[1:]) == (1, 1, 2, (3,))
            and _within(self.roots, -leaves, branches)
            and _within(self.children, -leaves, branches)
            and ((self.children < 0) | (self.children > np.arange(branches)[:, None])).all()
            and _within(self.feature, 0, self.features)
            and _within(self.columns, 0, len(self.start) - self.leaves.shape[1] + 1)
            and _within(slices[:, 0], 0, branches)
            and _within(slices[:, 1:], 0, len(self.categories) + 1)
        )
        if not sound:
            raise ValueError("a decision tree points outside itself")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        values = np.asarray(X, np.float32 if self.link == "mean" else None)  # forests learn in single precision
        if values.shape[1:] != (self.features,):
            raise InputError(f"the model's trees take {self.features} features, but the rows have {values.shape[1]}")
        sums, tables = (
            np.tile(self.start.astype(float), (len(values), 1)),
            _Walk(walking=ROWS_ABREAST, reached=ROWS_ABREAST),
        )
        tables.branches, tables.roots, tables.columns = self._branches, self.roots, self.columns
        tables.leaves, tables.categories = np.ascontiguousarray(self.leaves, float), self.categories.astype(float)
        for first in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            tables.values, tables.sums = np.ascontiguousarray(values[rows], float), sums[rows]
            bind(_add_leaves, tables)()
        return sums / len(self.roots) if self.link == "mean" else from_logits(sums)

    @cached_property
    def _branches(self) -> NDArray[Any]:
        """Each in one place in memory."""
        branches = np.zeros(len(self.feature), BRANCH)
        branches["threshold"], branches["feature"] = self.threshold, self.feature
        branches["left"], branches["right"], branches["missing"] = self.children.T
        which, first, end = self.on_categories.T
        branches["threshold"][which], branches["first"][which], branches["end"][which] = np.nan, first, end
        return branches


def from_logits(logits: NDArray[Any]) -> NDArray[Any]:
    """A single column is the logit of the second of two classes."""
    if logits.shape[1] > 1:
        return softmax(logits, axis=1)
    second = expit(logits)
    return np.hstack([1 - second, second])


def _within(indices: NDArray[np.int32], first: int, end: int) -> bool:
    return bool(((first <= indices) & (indices < end)).all())


class _Walk(Tables):
    branches = table(BRANCH)
    roots = table(np.int32)
    columns = table(np.int32)
    leaves = table(np.float64, 2)
    categories = table(np.float64)
    values = table(np.float64, 2)
    sums = table(np.float64, 2)
    walking = table(np.int32)  # scratch: the rows that have not reached a leaf
    reached = table(np.int32)


def _add_leaves(t: _Walk) -> None:
    """A few rows go down each tree side by side, so that no step waits for the last or needs a guess of its way."""
    branches, leaves, values, sums = t.branches, t.leaves, t.values, t.sums
    walking, reached = t.walking, t.reached
    for first in range(0, len(values), ROWS_ABREAST):
        rows = min(ROWS_ABREAST, len(values) - first)
        for tree in range(len(t.roots)):
            for row in range(rows):
                walking[row], reached[row] = row, t.roots[tree]
            left = rows if t.roots[tree] >= 0 else 0
            while left:
                count, left = left, 0
                for place in range(count):
                    row = walking[place]
                    branch = branches[reached[row]]
                    value = values[first + row, branch.feature]
                    reached[row] = branch.right + (branch.left - branch.right) * (value <= branch.threshold)
                    if math.isnan(value) | math.isnan(branch.threshold):
                        reached[row] = _by_category(t, branch, value)
                for place in range(count):  # apart, so that no row waits to learn where the one before is put
                    walking[left] = row = walking[place]
                    left += reached[row] >= 0
            for k in range(leaves.shape[1]):
                for row in range(rows):
                    sums[first + row, t.columns[tree] + k] += leaves[~reached[row], k]


@compiled
def _by_category(t: _Walk, branch: Record, value: float) -> int:
    for category in range(branch.first, branch.end):
        if value == t.categories[category]:
            return branch.left
    return branch.missing
