"""Turning a fitted baseline into a predictor. Nothing else knows where scikit-learn keeps what it has learnt.

Only attributes and the names of classes are read, so the plain records of a format-1 model serve as well.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import NDArray

from ..detector import last_step, probabilities
from ..methods.baselines import BASELINES
from .predictors import Constant, Layers, NaiveBayes, Scaled, SupportVectors
from .trees import Trees


def baseline_name(estimator: Any) -> str | None:
    """The baseline that `estimator` is, but for its options."""
    *before, last = steps(estimator)
    if any(not (getattr(step, "with_mean", False) and getattr(step, "with_std", False)) for step in before):
        return None
    if not isinstance(getattr(last, "kernel", ""), str):
        return None
    return next((name for name, make in BASELINES.items() if _kinds(make()) == _kinds(estimator)), None)


def baseline_options(name: str, estimator: Any) -> dict[str, Any]:
    """Those that differ from the baseline's own. The rest include placeholders that change with scikit-learn."""
    usual, given = last_step(BASELINES[name]()).get_params(deep=False), vars(steps(estimator)[-1])
    return {key: given[key] for key in usual if key in given and repr(given[key]) != repr(usual[key])}


def baseline(name: str, options: Mapping[str, Any]) -> Any:
    """Unfitted. Options that this scikit-learn lacks are left out: a saved model's answers do not depend on them."""
    last = last_step(estimator := BASELINES[name]())
    last.set_params(**{key: value for key, value in options.items() if key in last.get_params(deep=False)})
    return estimator


def steps(estimator: Any) -> list[Any]:
    return [step for _, step in estimator.steps] if type(estimator).__name__ == "Pipeline" else [estimator]


def _kinds(estimator: Any) -> list[tuple[str, str]]:
    return [(type(step).__module__.partition(".")[0], type(step).__name__) for step in steps(estimator)]


def verified_predictor(fitted: Any) -> Any:
    """`predictor`, tried against the estimator on rows from the range that it was trained on."""
    made, rng = predictor(fitted), np.random.default_rng(0)
    rows = rng.normal(size=(32, fitted.n_features_in_))
    if isinstance(made, Scaled):
        rows = rows * made.scale + made.mean
    elif isinstance(made, Trees):
        for feature in range(made.features):
            if len(cuts := made.threshold[(made.feature == feature) & np.isfinite(made.threshold)]):
                rows[:, feature] = rng.choice(cuts, len(rows)) * (1 + rows[:, feature] / 100)
        for branch, first, end in made.on_categories:
            rows[rng.integers(len(rows), size=end - first), made.feature[branch]] = made.categories[first:end]
    named = pd.DataFrame(rows, columns=fitted.feature_names_in_) if hasattr(fitted, "feature_names_in_") else rows
    if not np.allclose(probabilities(made, rows), probabilities(fitted, named), atol=1e-5):
        raise ValueError(f"its arrays do not answer as scikit-learn {sklearn.__version__} does; upgrade fanetlab")
    return made


def predictor(fitted: Any) -> Any:
    match type(fitted).__name__:
        case "Pipeline":
            scaler, last = steps(fitted)
            return Scaled(scaler.mean_, scaler.scale_, predictor(last))
        case "DummyClassifier":
            return Constant(fitted.class_prior_)
        case "LogisticRegression":
            return _logistic_regression(fitted)
        case "MLPClassifier":
            return Layers(list(fitted.coefs_), list(fitted.intercepts_), fitted.activation)
        case "GaussianNB":
            return NaiveBayes(fitted.class_prior_, fitted.theta_, fitted.var_)
        case "SVC":
            return _support_vectors(fitted)
        case "DecisionTreeClassifier":
            return _forest([fitted])
        case "RandomForestClassifier":
            return _forest(fitted.estimators_)
        case "HistGradientBoostingClassifier":
            return _boosted(fitted)
    raise TypeError(f"{type(fitted).__name__} is no baseline")


def _logistic_regression(fitted: Any) -> Layers:
    weight, bias = fitted.coef_.T, np.atleast_1d(fitted.intercept_)
    way = getattr(fitted, "multi_class", None)  # an option until scikit-learn 1.7
    if weight.shape[1] > 1:
        return Layers([weight], [bias], one_vs_rest=way == "ovr" or fitted.solver == "liblinear")
    return Layers([2 * weight], [2 * bias]) if way == "multinomial" else Layers([weight], [bias])


def _support_vectors(fitted: Any) -> SupportVectors:
    classes = len(fitted._n_support)
    owner = np.repeat(np.arange(classes), fitted._n_support)
    weights = [
        (owner == first) * fitted._dual_coef_[second - 1] + (owner == second) * fitted._dual_coef_[first]
        for first, second in combinations(range(classes), 2)
    ]
    return SupportVectors(
        classes=classes,
        kernel=fitted.kernel,
        gamma=float(fitted._gamma),
        coef0=float(fitted.coef0),
        degree=int(fitted.degree),
        vectors=fitted.support_vectors_,
        weights=np.column_stack(weights),
        biases=fitted._intercept_,
        platt=np.array([fitted._probA, fitted._probB]) if len(fitted._probA) else None,
        by_pair=fitted.decision_function_shape == "ovo",
    )


def _forest(trees: list[Any]) -> Trees:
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


def _boosted(fitted: Any) -> Trees:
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
