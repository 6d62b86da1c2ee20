"""The metrics of one set of answers. An alarm is any class but the benign one, which is 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RATES = (
    "accuracy",
    "precision",
    "detection_rate",
    "false_positive_rate",
    "f1",
    "macro_f1",
    "class_recall",
    "pr_auc",
    "accused_in_clean_runs",
    "attacks_noticed",
    "attack_success_rate",
    "robust_accuracy",
)
"""Metrics that lie between 0 and 1, of those that are means over topologies."""
COUNTS = ("harmful_runs", "harmless_runs")
"""Pooled metrics that are sums."""
OF_CLEAN_RUNS = ("false_incidents_per_hour", "accused_in_clean_runs")
NAMING_AT_S = (30, 60, 120)


def confusion(y: NDArray[Any], predicted: NDArray[Any], weight: NDArray[Any] | None, classes: int) -> NDArray[Any]:
    """True classes down, predicted classes across."""
    return np.bincount(y.astype(np.intp) * classes + predicted, weight, classes**2).reshape(classes, classes)


def macro_f1(matrix: NDArray[Any]) -> float:
    """Over the classes that really occur."""
    true, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    return float(np.mean(2 * np.diag(matrix)[true > 0] / (true + predicted)[true > 0]))


def alarm_metrics(matrix: NDArray[Any]) -> dict[str, float]:
    """Those that the classes present define. With no alarm at all, precision is 0, as in scikit-learn."""
    (true_negative, false_positive), missed, caught = (
        (matrix[0, 0], matrix[0, 1:].sum()),
        matrix[1:, 0].sum(),
        matrix[1:, 1:].sum(),
    )
    metrics = {}
    if true_negative + false_positive:
        metrics["false_positive_rate"] = false_positive / (true_negative + false_positive)
    if caught + missed:
        metrics["detection_rate"] = caught / (caught + missed)
    if len(metrics) == 2:
        metrics["accuracy"] = np.trace(matrix) / matrix.sum()
        metrics["precision"] = caught / (caught + false_positive) if caught else 0.0
        metrics["f1"] = 2 * caught / (2 * caught + false_positive + missed)
    return {name: float(value) for name, value in metrics.items()}


def pr_auc(is_attack: NDArray[np.bool_], score: NDArray[Any], weight: NDArray[Any]) -> float:
    """Average precision, as scikit-learn defines it; its checks would take most of the scoring time."""
    order = np.argsort(-score)
    order = order[weight[order] > 0]
    thresholds = np.append(np.flatnonzero(np.diff(score[order])), len(order) - 1)
    caught, alarmed = np.cumsum((weight * is_attack)[order])[thresholds], np.cumsum(weight[order])[thresholds]
    return float(np.diff(caught, prepend=0) @ (caught / alarmed) / caught[-1])
