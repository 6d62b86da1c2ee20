"""Whether a classifier can tell two sets of datasets apart by their windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from ...collectors import Dataset
from ...detectors.evaluation.splits import Split
from ...detectors.tasks.runs import Runs

MOST_ROWS = 200_000


def after_warmup(dataset: Dataset, run: str) -> pd.DataFrame:
    """A run's windows. One that is all warm-up keeps them all."""
    windows = dataset.table("windows", ["phase", "time", *dataset.features], [run])
    scored = windows.pop("phase") != "warmup"
    return windows.loc[scored] if scored.any() else windows


def auc_between(ones: Sequence[Dataset], others: Sequence[Dataset]) -> dict[str, float]:
    """ROC-AUC on unseen flights, by attack and for `all`; 0.5 if the windows are alike. Empty with one topology.

    Both sides give as many datasets as the shorter has.
    """
    datasets = [dataset for pair in zip(ones, others, strict=False) for dataset in pair]
    runs, parts, features = Runs(datasets, attackers_lie=False), [], []
    if len(runs.topologies) < 2:
        return {}
    folds, rng = Split().count(len(runs.topologies)), np.random.default_rng(0)
    for run, group in zip(runs.records, runs.groups, strict=True):
        windows = after_warmup(datasets[run["source"]], run["run"])
        windows = windows.sample(min(len(windows), 1 + MOST_ROWS // len(runs.records)), random_state=rng)
        keys = {"side": run["source"] % 2, "attack": run["attack"], "fold": group % folds}
        parts.append(pd.DataFrame(keys, windows.index))
        features.append(windows[datasets[0].features].to_numpy(np.float32))
    rows = pd.concat(parts)
    X, y, score = np.concatenate(features), rows["side"].to_numpy(), np.empty(len(rows))
    for fold in range(folds):
        test = rows["fold"].to_numpy() == fold
        model = HistGradientBoostingClassifier(random_state=0, early_stopping=False)  # pyright: ignore[reportArgumentType]
        score[test] = model.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
    subsets = rows.groupby("attack").indices | {"all": slice(None)}
    return {str(attack): float(roc_auc_score(y[own], score[own])) for attack, own in subsets.items()}
