"""The feature selectors of the CNN+LSTM paper (section 3.3)."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..context import Rows
from ..options import Selector
from ..sampling import resample

FILTER_WEIGHTS = {"chi2": 0.4, "f_test": 0.3, "mutual_information": 0.3}
MOST_ROWS = 10_000
USUAL_SHARE = 0.4


def select_features(
    X: NDArray[Any], y: NDArray[Any], weight: NDArray[Any], method: Selector, keep: float, seed: int
) -> Rows:
    """The positions of the best columns, in column order. `keep` is their number, or below 1 their share."""
    from sklearn.preprocessing import minmax_scale

    count = int(min(X.shape[1], keep if keep >= 1 else max(1, round(keep * X.shape[1]))))
    rows = resample(weight, MOST_ROWS, np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):  # about constant columns, which simply score 0
        merit = _merit(minmax_scale(X[rows].astype(np.float64)), y[rows], method, count, seed)
    return np.sort(np.argsort(-merit, kind="stable")[:count])


def _merit(X: Any, y: NDArray[Any], method: str, count: int, seed: int) -> NDArray[np.float64]:
    from sklearn import feature_selection
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    if method == "weighted":
        merits = np.array([_merit(X, y, one, count, seed) for one in FILTER_WEIGHTS])
        return np.array(list(FILTER_WEIGHTS.values())) @ (
            merits / np.maximum(merits.max(axis=1, keepdims=True), 1e-300)
        )
    if method == "rfe":
        options: dict[str, Any] = {"n_features_to_select": count, "step": 0.05}
        return -1.0 * feature_selection.RFE(DecisionTreeClassifier(random_state=seed), **options).fit(X, y).ranking_
    if method == "trees":
        return RandomForestClassifier(50, min_samples_leaf=5, random_state=seed).fit(X, y).feature_importances_
    if method == "mutual_information":
        # Counted over up to 32 quantiles: the nearest-neighbour estimate is slow, and noisy on whole numbers.
        bins = [np.searchsorted(np.unique(np.quantile(x, np.linspace(0, 1, 32))), x) for x in X.T]
        discrete: Any = True
        return feature_selection.mutual_info_classif(np.column_stack(bins), y, discrete_features=discrete)
    test = feature_selection.chi2 if method == "chi2" else feature_selection.f_classif
    return np.nan_to_num(test(X, y)[0], posinf=1e300)
