"""The report's parts on the models themselves: their errors, their costs and their robustness."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from . import figures
from .figures import Axis
from .page import Part
from .results import MOST_LINES, Results, settings_of
from .words import in_words

COSTS = {
    "training_seconds": "training (CPU s)",
    "microseconds_per_row": "one answer (CPU µs)",
    "model_bytes": "model (bytes)",
    "bytes_up": "sent by clients (bytes)",
    "bytes_down": "sent to clients (bytes)",
    "ranking_seconds": "ranking features (CPU s)",
}


def errors(results: Results) -> Iterator[Part]:
    def summed(name: str, level: str, kind: str) -> Any:
        return np.sum([own.tallies[level][kind] for own in results.outcomes[name] if level in own.tallies], axis=0)

    if not (levels := list(results.outcomes["majority"][0].tallies)):
        return
    names, where = [*results.ranked[:MOST_LINES], "majority"], results.where(results.split)
    titles = {level: f"ROC curves{f' at {level} level' * (len(levels) > 1)}" for level in levels}
    note = f"Detections against false alarms at every threshold, {where}.{results.best_only}"
    curves = (
        (
            level * (len(levels) > 1),
            figures.roc_figure({n: summed(n, level, "histograms") for n in names}, results.names, title, note),
        )
        for level, title in titles.items()
    )
    yield Part("roc", curves, "The nearer a curve comes to the upper left corner, the better.")
    classes = results.outcomes["majority"][0].classes
    note = f"Per cent of each true class, {where}{', at node level' * (len(levels) > 1)}."
    matrices = (
        (
            name,
            figures.confusion_figure(summed(name, "node", "confusion"), classes, f"Confusion matrix of {name}", note),
        )
        for name in names[:-1]
    )
    yield Part("confusion", matrices, f"Right answers lie on the diagonal.{results.best_only}")


def costs(results: Results) -> Iterator[Part]:
    rows = results.rows[(results.rows["level"] == "model") & (results.rows["split"] == results.split)]
    table = rows.pivot_table("value", "detector", "metric", sort=False).rename(columns=COSTS).reset_index()
    yield Part("costs", table, "Means per model, on one core.")
    curves = {
        name: [np.nanmean([own.findings[curve] for own in outcomes], axis=0) for curve in ("loss_curve", "bytes_curve")]
        for name, outcomes in results.outcomes.items()
        if "bytes_curve" in outcomes[0].findings
    }
    if curves:
        by_round = {name: (np.arange(1, len(loss) + 1), loss) for name, (loss, _) in curves.items()}
        by_bytes = {name: (sent / 1e6, loss) for name, (loss, sent) in curves.items()}
        drawn = [
            (label, figures.loss_figure(lines, results.names, f"Federated training, by {label}", across))
            for label, lines, across in (("round", by_round, "round"), ("traffic", by_bytes, "sent both ways (MB)"))
        ]
        yield Part("federation", drawn)


def robustness(results: Results) -> Iterator[Part]:
    first = {name: outcomes[0].findings for name, outcomes in results.outcomes.items()}
    for name in [name for name, found in first.items() if "ranking" in found][:1]:
        ranking = pd.DataFrame(first[name]["ranking"])
        note = "In the first fold. MPI is how far the model leans on a feature, and FPC how much the data need it."
        drawn = [
            ("highest", figures.ranking_figure(ranking, f"The features that DIFS ranks highest for {name}", note)),
            ("quadrants", figures.quadrants_figure(ranking, f"All features of {name}, in the quadrants of DIFS", note)),
        ]
        yield Part("difs", drawn)
        yield Part("difs-ranking", ranking.head(15), "The fifteen highest scores.")
    if chosen := [(name, in_words(found["selected"])) for name, found in first.items() if "selected" in found]:
        table = pd.DataFrame(chosen, columns=["detector", "features"])
        yield Part("selected-features", table, "The features that each detector chose, in the first fold.")
    rows = results.rows[results.rows["split"] == results.split]
    if len(success := rows[rows["metric"] == "attack_success_rate"]):
        note = f"The share of correct answers that a fresh adversary turns, {results.where(results.split)}."
        axes = Axis("largest change, ε (standard deviations)", is_log=True), Axis("attack success rate", True)
        panels = settings_of(success.assign(name=success["detector"], x=success["epsilon"]), ["adversary"])
        drawn = (
            (f"{method} {features} {form}", figures.lines_figure(own, results.names, title, note, *axes))
            for own in panels
            for method, features, form in [own["adversary"].iloc[0].split()]
            for title in [f"{method.upper()} on {features} features, in the form {form}"]
        )
        yield Part("robustness", drawn, "", len(panels))
        both = rows[rows["metric"].isin(["attack_success_rate", "robust_accuracy"])]
        table = both.pivot_table("value", ["metric", "adversary", "detector"], "epsilon", sort=False).add_prefix("ε ")
        yield Part("robustness", table.reset_index(), "Robust accuracy is the accuracy on all attacked rows.")
