"""Boosting with LightGBM, which spends no time on the features that a tree may not use."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core import InputError
from .walk import Trees

REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True}
ROWS_FOR_BINS = 5_000
ROWS_AT_ONCE = 256


def _by_column(X: NDArray[Any]) -> pa.Table:
    """LightGBM bins these a third sooner than an array."""
    columns = np.empty(X.shape[::-1], X.dtype)
    for first in range(0, len(X), ROWS_AT_ONCE):  # as many as stay in the processor's cache
        columns[:, first : first + ROWS_AT_ONCE] = X[first : first + ROWS_AT_ONCE].T
    return pa.table({str(number): column for number, column in enumerate(columns)})


def boosted_trees(X: NDArray[Any], y: NDArray[Any], weight: NDArray[Any], trees: int, options: dict[str, Any]) -> Trees:
    """For two classes and rows without gaps. `options` are LightGBM's."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM cannot load ({error}). It needs OpenMP: install the package libgomp1, or on macOS libomp"
        ) from None

    options = options | REPEATABLE | {"objective": "binary", "use_missing": False, "verbosity": -1}
    options |= {"bin_construct_sample_cnt": ROWS_FOR_BINS, "feature_pre_filter": False}
    options |= {"enable_bundle": False, "is_enable_sparse": False}
    fitted = lightgbm.train(options, lightgbm.Dataset(_by_column(X), y, weight=weight), trees)
    branches: list[list[Any]] = []
    leaves: list[float] = []

    def number_of(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            leaves.append(node["leaf_value"])
            return -len(leaves)
        branches.append(branch := [node["split_feature"], node["threshold"]])
        number = len(branches) - 1
        branch += [number_of(node["left_child"]), number_of(node["right_child"])]
        return number

    roots = np.array([number_of(tree["tree_structure"]) for tree in fitted.dump_model()["tree_info"]], np.int32)
    feature, threshold, left, right = np.array(branches, float).reshape(-1, 4).T
    return Trees(
        features=X.shape[1],
        link="logit",
        start=np.zeros(1),
        roots=roots,
        columns=np.zeros_like(roots),
        leaves=np.array(leaves, float)[:, None],
        feature=feature.astype(np.int32),
        threshold=threshold.copy(),
        children=np.column_stack([left, right, left]).astype(np.int32),
        on_categories=np.zeros((0, 3), np.int32),
        categories=np.zeros(0),
    )
