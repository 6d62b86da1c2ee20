"""The six classical baselines of the weighted-voting paper, and gradient boosting, at scikit-learn's defaults."""

import importlib
from collections.abc import Callable
from typing import Any


def _factory(module: str, name: str, scaled: bool = False, **options: Any) -> Callable[[], Any]:
    def make() -> Any:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        estimator = getattr(importlib.import_module(f"sklearn.{module}"), name)(**options)
        return make_pipeline(StandardScaler(), estimator) if scaled else estimator

    make.__doc__ = f"scikit-learn's {name}{', on scaled features' if scaled else ''}."
    return make


BASELINES = {
    "random_forest": _factory("ensemble", "RandomForestClassifier"),
    "logistic_regression": _factory("linear_model", "LogisticRegression", scaled=True, max_iter=1000),
    "decision_tree": _factory("tree", "DecisionTreeClassifier"),
    "naive_bayes": _factory("naive_bayes", "GaussianNB", scaled=True),
    "mlp": _factory("neural_network", "MLPClassifier", scaled=True, early_stopping=True),
    "svm": _factory("svm", "SVC", scaled=True),
    "gradient_boosting": _factory("ensemble", "HistGradientBoostingClassifier", early_stopping=False),
}
