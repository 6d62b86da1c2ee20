"""From scores per topology to means, intervals and paired differences."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..metrics import RATES
from .pooling import pooled, ratio_of_sums, sums_by_topology

LEADING = ["detector", "task", "level", "split", "attack", "attacker_ratio", "metric"]
REPEATS = ["topology", "seed", "fold"]
COMPARED = ("accuracy", "f1", "false_positive_rate", "caught_in_time", "false_incidents_per_hour")
LEAST_TOPOLOGIES = 5
RULE_OF_THREE = -np.log(0.05)
"""After no event at all, 95% confidence allows this many to have been expected."""


def _keys(scores: pd.DataFrame) -> list[str]:
    return [column for column in scores.columns if column not in (*REPEATS, "value", "chances", "weight", "part")]


def per_topology(scores: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds and folds, plus rows for the attack `all`: a topology's mean over its cells."""

    def mean_by(table: pd.DataFrame) -> pd.DataFrame:
        grouped = table.groupby([*_keys(table), "topology"], dropna=False, sort=False)
        return grouped[["value", "chances"]].mean().reset_index()

    cells = mean_by(scores)
    overall = cells.loc[cells["attack"] != "all"].assign(attack="all", attacker_ratio=np.nan)
    return pd.concat([mean_by(overall), cells], ignore_index=True)


def _with_intervals(values: pd.DataFrame) -> pd.DataFrame:
    """95% Student-t intervals over topologies. Rows of one topology are not independent."""
    grouped = values.groupby(_keys(values), dropna=False, sort=False)
    table = grouped.agg(
        value=("value", "mean"),
        spread=("value", "sem"),
        topologies=("value", "count"),
        chances=("chances", "sum"),
    ).reset_index()
    margin = stdtrit(table["topologies"] - 1, 0.975) * table.pop("spread")
    margin = margin.where((table["topologies"] >= LEAST_TOPOLOGIES) & (table["level"] != "model"))
    return table.assign(ci_low=table["value"] - margin, ci_high=table["value"] + margin)


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of `results.csv`."""
    if "weight" in scores:
        is_pooled = scores["weight"].notna()
        shares = pooled(scores.loc[is_pooled], _keys(scores))
        shares.loc[shares["topologies"] < LEAST_TOPOLOGIES, ["ci_low", "ci_high"]] = np.nan
        table = pd.concat([shares, _means(scores.loc[~is_pooled])], ignore_index=True)
    else:
        table = _means(scores)
    table["topologies"] = table["topologies"].where(table["level"] != "model").astype("Int64")
    first = [*LEADING, "value", "ci_low", "ci_high"]
    return table.loc[:, [*first, *(column for column in table.columns if column not in first)]]


def _means(scores: pd.DataFrame) -> pd.DataFrame:
    table = _with_intervals(per_topology(scores))
    is_rate, has_interval = table["metric"].isin(RATES), table["ci_low"].notna()
    # Topologies that all agree on "never" have no spread, but they do not prove it.
    unseen = (RULE_OF_THREE / table["chances"]).where(has_interval & (table.pop("chances") > 0))
    table["ci_high"] = np.fmax(table["ci_high"], unseen)
    table["ci_low"] = np.maximum(np.fmin(table["ci_low"], (1 - unseen).where(is_rate)), 0)
    table["ci_high"] = table["ci_high"].where(~is_rate, table["ci_high"].clip(upper=1))
    return table


def paired_differences(scores: pd.DataFrame, metrics: tuple[str, ...] = COMPARED) -> pd.DataFrame:
    """`detector` minus `versus` on the same topologies, for every pair of detectors."""
    scores = scores.loc[scores["metric"].isin(metrics)]
    is_pooled, tables = scores.reindex(columns=["weight"])["weight"].notna(), []
    if is_pooled.any() and (pairs := _pairs(_sums_over_ratios(scores.loc[is_pooled]), "part")) is not None:
        table = ratio_of_sums(pairs, _keys(pairs))
        margin = table.pop("margin").where(table["topologies"] >= LEAST_TOPOLOGIES)
        table = table.assign(ci_low=table["value"] - margin, ci_high=table["value"] + margin)
        tables.append(table.drop(columns=["part", "weight"]))
    if (pairs := _pairs(per_topology(scores.loc[~is_pooled]), "value")) is not None:
        tables.insert(0, _with_intervals(pairs))
    if not tables:
        return pd.DataFrame(columns=["detector", "versus", "attack", "metric", "difference", "ci_low", "ci_high"])
    table = pd.concat(tables, ignore_index=True).drop(columns="chances")
    table.insert(1, "versus", table.pop("versus"))
    return table.rename(columns={"value": "difference"})


def _sums_over_ratios(scores: pd.DataFrame) -> pd.DataFrame:
    sums = sums_by_topology(scores, _keys(scores))
    return sums.loc[sums["attacker_ratio"].isna()]


def _pairs(values: pd.DataFrame, measure: str) -> pd.DataFrame | None:
    """The difference in `measure` on each topology."""
    shared = [key for key in _keys(values) if key != "detector"] + ["topology"]
    by_detector, pairs = dict(list(values.groupby("detector", sort=False))), []
    for first, second in itertools.combinations(by_detector, 2):
        other = by_detector[second].rename(columns={"detector": "versus", measure: "other"})
        pair = by_detector[first].merge(other[[*shared, "versus", "other"]], on=shared)
        pair[measure] -= pair.pop("other")
        pairs.append(pair)
    return pd.concat(pairs, ignore_index=True) if pairs else None
