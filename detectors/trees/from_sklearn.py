"""Reading the trees out of scikit-learn's fitted forests and boosted trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .walk import Trees


def of_forest(trees: list[Any]) -> Trees:
    states = [tree.tree_.__getstate__() for tree in trees]
    nodes = np.concatenate([state["nodes"] for state in states])
    values = np.concatenate([state["values"][:, 0] for state in states])
    is_leaf = nodes["left_child"] == -1
    sides = np.column_stack([nodes["left_child"], nodes["right_child"]])
    roots, children = _linked([len(state["nodes"]) for state in states], is_leaf, sides, nodes["missing_go_to_left"])
    return Trees(
        features=int(trees[0].n_features_in_),
        link="mean",
        start=np.zeros(values.shape[1]),
        roots=roots,
        columns=np.zeros_like(roots),
        leaves=values[is_leaf],
        feature=nodes["feature"][~is_leaf].astype(np.int32),
        threshold=nodes["threshold"][~is_leaf],
        children=children,
        on_categories=np.zeros((0, 3), np.int32),
        categories=np.zeros(0),
    )


def of_boosted(fitted: Any) -> Trees:
    trees, start = [tree for round_ in fitted._predictors for tree in round_], fitted._baseline_prediction.ravel()
    nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
    is_leaf = nodes["is_leaf"] == 1
    sides = np.column_stack([nodes["left"], nodes["right"]])
    roots, children = _linked(sizes, is_leaf, sides, nodes["missing_go_to_left"])
    branches, tree_of = nodes[~is_leaf], np.repeat(np.arange(len(trees)), sizes)[~is_leaf]
    feature, slices, categories = branches["feature_idx"], [], []
    if fitted.is_categorical_ is not None:
        feature = np.argsort(~fitted.is_categorical_, kind="stable")[feature]  # it moved these columns to the front
        known = fitted._preprocessor.transformers_[0][1].categories_
        for number in np.flatnonzero(branches["is_categorical"]):
            branch = branches[number]
            values, bits = known[branch["feature_idx"]], trees[tree_of[number]].raw_left_cat_bitsets
            goes_left = np.unpackbits(bits[branch["bitset_idx"]].view(np.uint8), bitorder="little")[: len(values)]
            listed = values[goes_left != branch["missing_go_to_left"]]
            children[number, 0] = children[number, int(branch["missing_go_to_left"])]
            slices.append((number, len(categories), len(categories) + len(listed)))
            categories.extend(listed)
    return Trees(
        features=int(fitted.n_features_in_),
        link="logit",
        start=start,
        roots=roots,
        columns=np.arange(len(trees), dtype=np.int32) % len(start),
        leaves=nodes["value"][is_leaf, None],
        feature=feature.astype(np.int32),
        threshold=branches["num_threshold"].copy(),
        children=children,
        on_categories=np.array(slices, np.int32).reshape(-1, 3),
        categories=np.array(categories, float),
    )


def _linked(
    sizes: list[int], is_leaf: NDArray[Any], sides: NDArray[Any], missing_goes_left: NDArray[Any]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """`roots` and `children`, for trees that stand end to end and each count their own nodes from 0."""
    firsts = np.cumsum([0, *sizes[:-1]])
    number = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1).astype(np.int32)
    left, right = number[(sides + np.repeat(firsts, sizes)[:, None])[~is_leaf]].T
    return number[firsts], np.column_stack([left, right, np.where(missing_goes_left[~is_leaf], left, right)])
