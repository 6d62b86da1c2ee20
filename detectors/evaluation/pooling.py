"""Metrics that are shares of all runs or hours together, with 95% intervals over topologies."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from ..metrics import COUNTS, OF_CLEAN_RUNS

SUMS = ["part", "weight", "chances"]
TAIL = 0.025


def pooled(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each cell, for each attack over its ratios, and for `all`. `scores` have a `weight`."""
    return _with_intervals(sums_by_topology(scores, keys), keys)


def sums_by_topology(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each topology's `part` and `weight` in each row of `pooled`."""

    def by_topology(table: pd.DataFrame, how: str) -> pd.DataFrame:
        return table.groupby([*keys, "topology"], dropna=False, sort=False)[SUMS].agg(how).reset_index()

    def joined(table: pd.DataFrame) -> pd.DataFrame:
        is_clean = table["metric"].isin(OF_CLEAN_RUNS)  # further models meet the same clean runs, and add no hours
        return pd.concat([by_topology(table.loc[is_clean], "mean"), by_topology(table.loc[~is_clean], "sum")])

    cells = by_topology(scores.assign(part=scores["value"] * scores["weight"]), "mean")  # over seeds
    attacks = joined(cells.assign(attacker_ratio=np.nan))
    rows = [joined(attacks.assign(attack="all")), attacks.loc[attacks["attack"] != "all"]]
    return pd.concat([*rows, cells.loc[cells["attacker_ratio"].notna()]], ignore_index=True)


def ratio_of_sums(values: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """By `keys`, from a row for each topology: the sums, `value` as `part` over `weight`, and its 95% `margin`."""
    sums = [name for name in SUMS if name in values]
    totals = values.groupby(keys, dropna=False, sort=False)[sums].transform("sum")
    error = (values["part"] - values["weight"] * totals["part"] / totals["weight"]) ** 2
    grouped = values.assign(topologies=1, error=error).groupby(keys, dropna=False, sort=False)
    table = grouped[[*sums, "topologies", "error"]].sum().reset_index()
    count, weight = table["topologies"], table["weight"].where(table["weight"] != 0)
    margin = stdtrit(count - 1, 1 - TAIL) * np.sqrt(table.pop("error") * count / (count - 1)) / weight.abs()
    return table.assign(value=table["part"] / weight, margin=margin)


def _with_intervals(values: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The ratio estimator's variance says how many independent runs, or incidents, the topologies are worth."""
    table = ratio_of_sums(values, keys)
    part, weight, chances, value, margin = (table.pop(name).to_numpy(float) for name in (*SUMS, "value", "margin"))
    topologies, metric, error = (
        table["topologies"].to_numpy(),
        table["metric"],
        (margin * weight / ndtri(1 - TAIL)) ** 2,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        # Clopper and Pearson's interval at the effective number of runs, which keeps its width at 0 and 1.
        runs = np.where((error > 0) & (value > 0) & (value < 1), value * (1 - value) * weight**2 / error, np.inf)
        # The clean windows add to an area's variance too. In all, it is at most that of one trial per topology.
        runs = np.where(metric.str.startswith("roc_auc"), topologies, np.minimum(runs, chances))
        hits, misses = runs * value, runs * (1 - value)
        low = np.where(hits > 0, betaincinv(hits, misses + 1, TAIL), 0)
        high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - TAIL), 1)

        # Poisson's, for incidents that come in clumps of this size.
        clump, is_rate = np.fmax(error / part, 1), metric == "false_incidents_per_hour"
        low = np.where(is_rate, np.where(part > 0, gammaincinv(part / clump, TAIL), 0) * clump / weight, low)
        high = np.where(is_rate, gammaincinv(part / clump + 1, 1 - TAIL) * clump / weight, high)
    is_count = metric.isin(COUNTS)
    return table.assign(
        value=np.where(is_count, part, value),
        ci_low=np.where(is_count, np.nan, low),
        ci_high=np.where(is_count, np.nan, high),
    )
