"""The few rows of the results that a reader wants first."""

import math
from typing import TYPE_CHECKING, Any

from .words import in_words

if TYPE_CHECKING:
    import pandas as pd

HEADLINE = {
    "accuracy": "accuracy",
    "detection_rate": "detected",
    "false_positive_rate": "false pos.",
    "f1": "f1",
}
OF_RARE_ATTACKERS = {
    "f1": "f1",
    "precision": "precision",
    "detection_rate": "detected",
    "false_positive_rate": "false pos.",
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
    *("train_on", "engine", "dataset", "topologies", "versus", "difference"),
)


def cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 0 < abs(value) < 0.0005:
        return f"{value:.1g}"
    return "" if value != value else f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"


def swept_columns(rows: pd.DataFrame) -> list[str]:
    """Those that these rows use."""
    return [column for column in rows.columns if column not in NOT_SWEPT and rows[column].notna().any()]


def in_order(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Rising in those of `keys` that hold numbers, and otherwise as they were."""
    return rows.sort_values(keys, kind="stable", key=_rank) if keys else rows


def _rank(column: pd.Series) -> Any:
    column = column.infer_objects()
    return column if column.dtype.kind in "iuf" else column.map(repr).factorize()[0]


def _keyed(rows: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows with text in `keys` and in the swept columns that they use, and the names of all those."""
    keys = [*keys, *swept_columns(rows)]
    rows = in_order(rows, keys)
    return rows.assign(**{key: rows[key].astype(object).map(in_words) for key in keys}), keys


def interval_text(low: float, high: float) -> str:
    return f"{low:.2f}-{high:.2f}" if low == low else ""


def _intervals(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    known = rows.dropna(subset="ci_low").set_index(keys)
    return known["ci_low"].combine(known["ci_high"], interval_text)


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
    """By split: a row per detector, level and swept value, with the task's own metric first, and for each attack."""
    from ...detectors.tasks.catalogue import task_named

    tables, lead = {}, task_named(results["task"].iloc[0]).headline_metric
    # Where few rows are attackers, knowing nothing has a high accuracy.
    metrics = HEADLINE if lead == "accuracy" else OF_RARE_ATTACKERS
    for split, rows in results.loc[results["metric"].isin(list(metrics))].groupby("split", sort=False):
        rows, keys = _keyed(rows, ["detector", "level"])
        overall, leading = rows.loc[rows["attack"] == "all"], rows.loc[rows["metric"] == lead]
        table = overall.pivot_table("value", keys, "metric", sort=False)
        table = table.loc[:, [metric for metric in metrics if metric in table]].rename(columns=metrics)
        if len(words := _intervals(leading.loc[leading["attack"] == "all"], keys)):
            table.insert(1, "95%", words)
        by_attack = leading.loc[leading["attack"] != "all"].pivot_table("value", keys, "attack", sort=False)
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
