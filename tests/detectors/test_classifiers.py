"""Only scikit-learn's classifiers and outlier detectors are taken, and only with values that it accepts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import OutlierMixin, is_classifier
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Context, check_detector
from fanetlab.experiments import train

NO_CLASSIFIERS = [
    KMeans,
    LinearRegression(),
    KMeans(2),
    GaussianMixture(2),
    make_pipeline(StandardScaler(), KMeans(2)),
    GridSearchCV(LinearRegression(), {"fit_intercept": [True]}),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_by_name_every_estimator_is_a_classifier_an_outlier_detector_or_refused():
    taken = []
    for name, cls in all_estimators():
        try:
            detector = Catalogue().make(f"{cls.__module__}.{name}")
        except InputError:
            continue
        assert (
            isinstance(detector.estimator, OutlierMixin) if detector.clean_only else is_classifier(detector.estimator)
        ), name
        taken.append(name)
    assert {"SVC", "RidgeClassifier", "KNeighborsClassifier"} <= set(taken)


@pytest.mark.parametrize("estimator", NO_CLASSIFIERS, ids=lambda estimator: type(estimator).__name__)
def test_what_is_no_classifier_is_refused_at_every_door(estimator, tmp_path):
    for door in (
        lambda: Catalogue([("own", estimator)]).make("own"),
        lambda: train(tmp_path, estimator),
        lambda: check_detector(estimator),
    ):
        with pytest.raises(InputError, match="is not a classifier"):
            door()


def test_classifiers_within_pipelines_and_searches_are_taken():
    search = GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2)
    detector = Catalogue([("own", make_pipeline(StandardScaler(), make_pipeline(search)))]).make("own")
    X, y = pd.DataFrame({"x": [0.0, 1.0] * 10}), np.array([0, 1] * 10)
    answer = detector.fit(X, y, Context.plain(20)).predict_proba(X, Context.plain(20))
    np.testing.assert_array_equal(answer.argmax(axis=1), y)


@pytest.mark.parametrize(
    ("name", "options"),
    [("random_forest", {"n_estimators": 0}), ("svm", {"kernel": "round"}), ("sklearn.svm.SVC", {"C": "high"})],
)
def test_bad_values_are_refused_before_fitting(name, options):
    with pytest.raises(InputError, match=next(iter(options))):
        Catalogue().make(name, options)


@pytest.mark.parametrize(
    ("name", "options"),
    [("logistic_regression", {"dual": True}), ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 10**6})],
)
def test_values_that_fail_only_in_use_are_refused_then(name, options):
    with pytest.raises(InputError, match=next(iter(options))):
        check_detector(Catalogue().make(name, options))


def test_margins_between_pairs_are_not_taken_for_scores_of_classes():
    with pytest.raises(InputError, match="must be ovr"):
        Catalogue().make("svm", {"decision_function_shape": "ovo"})
