"""Turning what a baseline learnt into a predictor. Its trees are read by `trees/from_sklearn.py`.

Only attributes and the names of classes are read, so the plain records of a format-1 model serve as well.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from ..detector import last_step, probabilities
from ..methods.baselines import BASELINES
from ..trees.from_sklearn import of_boosted, of_forest
from ..trees.walk import Trees
from .predictors import Constant, Layers, NaiveBayes, Scaled, SupportVectors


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
            return of_forest([fitted])
        case "RandomForestClassifier":
            return of_forest(fitted.estimators_)
        case "HistGradientBoostingClassifier":
            return of_boosted(fitted)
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
