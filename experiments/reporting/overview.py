"""The few rows of the results that a reader wants first."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

HEADLINE = {
    "accuracy": "accuracy",
    "detection_rate": "detected",
    "false_positive_rate": "false pos.",
    "f1": "f1",
}
AT_THE_BUDGET = {
    "false_incidents_per_hour": "false incidents/h",
    "caught_in_time": "caught in time",
    "harmful_runs": "harmful runs",
    "caught_in_time_harmless": "harmless caught",
    "roc_auc": "ROC-AUC",
    "naming_f1": "naming F1",
}
NOT_SWEPT = (
    *(
        "detector",
        "task",
        "level",
        "split",
        "attack",
        "attacker_ratio",
        "metric",
        "value",
        "ci_low",
        "ci_high",
    ),
    *("train_on", "engine", "dataset", "topologies"),
)
SPLITS_IN_WORDS = {
    "topology": "on unseen topologies",
    "holdout": "on held-out topologies",
    "unseen_attack": "on attacks that the model never trained on",
    "unseen": "on unseen data",
    "seen": "on data that the model may have trained on",
    "random": "on a random share of the rows",
    "kfold": "on random folds of the rows",
    "file": "on the test file",
    "transfer": "on new flights of other settings",
    "retrained": "on new flights, after retraining on those settings",
    "time": "on the last part of the time",
}


def cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 0 < abs(value) < 0.0005:
        return f"{value:.1g}"
    return "" if value != value else f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"


def swept_columns(results: pd.DataFrame) -> list[str]:
    return [column for column in results.columns if column not in NOT_SWEPT]


def _keyed(rows: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows with text in `keys` and in the swept columns that they use, and the names of all those."""
    keys = [*keys, *(name for name in swept_columns(rows) if rows[name].notna().any())]
    return rows.assign(**{key: rows[key].astype(object).fillna("").astype(str) for key in keys}), keys


def _intervals(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    known = rows.dropna(subset="ci_low").set_index(keys)
    return known["ci_low"].map("{:.2f}".format).astype(str) + "-" + known["ci_high"].map("{:.2f}".format).astype(str)


def budget_overview(results: pd.DataFrame) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """By split: each detector's scores at the budget, and what it caught in time by attack. Empty without a budget."""
    tables = {}
    shown = results.loc[results["metric"].isin(list(AT_THE_BUDGET)) & results["attacker_ratio"].isna()]
    for split, rows in shown.groupby("split", sort=False):
        rows, keys = _keyed(rows, ["detector"])
        overall = rows.loc[rows["attack"] == "all"]
        values = overall.pivot_table("value", keys, "metric", sort=False)
        table = values.loc[:, []]
        for metric in (metric for metric in AT_THE_BUDGET if metric in values):
            table[AT_THE_BUDGET[metric]] = values[metric].map(_whole) if metric == "harmful_runs" else values[metric]
            words = _intervals(overall.loc[overall["metric"] == metric], keys)
            if len(words) and metric in ("false_incidents_per_hour", "caught_in_time"):
                table[f"{AT_THE_BUDGET[metric].split()[0]}, 95%"] = words
        own = rows.loc[rows["attack"] != "all"]
        counts = own.loc[own["metric"] == "harmful_runs"].groupby(["attack", *keys[1:]])["value"].first()
        caught = own.loc[own["metric"] == "caught_in_time"].pivot_table("value", keys, "attack", sort=False)
        by_attack = caught.rename(columns=lambda attack, runs=counts: f"{attack} ({runs.loc[[attack]].sum():.0f})")
        tables[str(split)] = table.reset_index(), by_attack.reset_index(allow_duplicates=True)
    return tables


def _whole(count: float) -> str:
    return f"{count:.0f}"


def overview(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By split: a row per detector, level and swept value, with accuracy per attack as a mean over ratios."""
    tables = {}
    for split, rows in results.loc[results["metric"].isin(list(HEADLINE))].groupby("split", sort=False):
        rows, keys = _keyed(rows, ["detector", "level"])
        overall, accuracy = rows.loc[rows["attack"] == "all"], rows.loc[rows["metric"] == "accuracy"]
        table = overall.pivot_table("value", keys, "metric", sort=False)
        table = table.loc[:, [metric for metric in HEADLINE if metric in table]].rename(columns=HEADLINE)
        if len(words := _intervals(accuracy.loc[accuracy["attack"] == "all"], keys)):
            table.insert(1, "95%", words)
        by_attack = accuracy.loc[accuracy["attack"] != "all"].pivot_table("value", keys, "attack", sort=False)
        by_attack = by_attack.rename(columns={name: f"{name}_" for name in table.columns})  # an attack may be called f1
        tables[str(split)] = (table.join(by_attack) if by_attack.shape[1] > 1 else table).reset_index()
    return tables


def headline_metrics(results: pd.DataFrame) -> dict[str, float | None]:
    """The first detector's metrics over all cells: node level by their names, swarm level as `swarm_...`."""
    overall = results.loc[results["attack"] == "all"]
    own = overall.loc[overall["detector"] == overall["detector"].iloc[0]]
    chance = overall.loc[
        (overall["detector"] == "majority") & (overall["level"] == "node") & (overall["metric"] == "accuracy")
    ]
    values = own["value"].groupby(own["level"].map({"node": "", "swarm": "swarm_"}) + own["metric"], sort=False).mean()
    values["majority_accuracy"] = chance["value"].mean()
    return {str(name): None if math.isnan(value) else float(value) for name, value in values.items()}
