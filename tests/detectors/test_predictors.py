"""Our predictors against scikit-learn's own answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fanetlab.detectors.detector import probabilities
from fanetlab.detectors.saving.from_sklearn import baseline, baseline_name, verified_predictor
from fanetlab.detectors.saving.predictors import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

CASES = [
    *(("svm", {"kernel": kernel, "coef0": 0.3}) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    ("svm", {"kernel": "poly", "degree": 2, "probability": True}),
    *(("mlp", {"activation": name, "max_iter": 5}) for name in ("identity", "logistic", "tanh", "relu")),
    ("mlp", {"hidden_layer_sizes": [5, 3], "max_iter": 5}),
    ("logistic_regression", {}),
    ("logistic_regression", {"fit_intercept": False, "multi_class": "ovr"}),
    ("logistic_regression", {"multi_class": "multinomial"}),
    ("naive_bayes", {}),
    ("decision_tree", {"max_leaf_nodes": 9}),
    ("decision_tree", {"min_samples_split": 1000}),
    ("random_forest", {"n_estimators": 5, "class_weight": "balanced"}),
    ("gradient_boosting", {"max_iter": 5}),
    ("gradient_boosting", {"max_iter": 5, "categorical_features": [2]}),
]


def rows(seed, classes, gaps=False, texts=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    X[:, 2] = 3 * rng.integers(texts, size=len(X))
    y = (2 * X[:, 0] + X[:, 1] ** 2 + X[:, 2] % 2 + rng.random(len(X))).astype(int) % classes
    X[rng.random(X.shape) < 0.1 * gaps] = np.nan
    return pd.DataFrame(X, columns=list("abcd")), y


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_a_predictor_answers_as_its_estimator(name, options, classes):
    gaps = name in ("decision_tree", "random_forest", "gradient_boosting")
    fitted = baseline(name, options | {"random_state": 0}).fit(*rows(0, classes, gaps))
    X = rows(1, classes, gaps, texts=8)[0]
    np.testing.assert_allclose(probabilities(verified_predictor(fitted), X), probabilities(fitted, X), atol=1e-5)


def test_with_nothing_to_learn_it_answers_with_the_shares():
    fitted = DummyClassifier().fit(np.zeros((4, 1)), [0, 1, 1, 1])
    assert verified_predictor(fitted).predict_proba(np.ones((2, 1))).tolist() == [[0.25, 0.75]] * 2


def test_a_predictor_that_answers_otherwise_is_refused(monkeypatch):
    monkeypatch.setattr(NaiveBayes, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    with pytest.raises(ValueError, match="do not answer as scikit-learn"):
        verified_predictor(baseline("naive_bayes", {}).fit(*rows(0, 2)))


def test_only_the_baselines_own_steps_make_a_baseline():
    assert baseline_name(make_pipeline(StandardScaler(), SVC(C=3))) == "svm"
    namesake = type("SVC", (SVC,), {"__module__": "mine"})
    for steps in ([SVC()], [StandardScaler(with_mean=False), SVC()], [StandardScaler(), namesake()]):
        assert baseline_name(make_pipeline(*steps)) is None
