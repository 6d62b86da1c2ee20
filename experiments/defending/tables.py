"""From what was kept of each run to the tables that `defend` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...collectors.dataset.reader import swept_cell
from ...detectors.evaluation.pooling import ratio_of_sums
from ...detectors.evaluation.summary import LEAST_TOPOLOGIES, RULE_OF_THREE
from ...detectors.tasks.run_truth import harm
from ...topologies import RunSpec
from .flights import FLIGHTS, Isolation

LATE_S = 60
"""The defence has this long before its results count."""
STRETCH_S, RECOVERED = 30, 0.9
LEAST_GAIN = 0.01
"""Where the oracle gains less, there is nothing to win back."""
Kept = Mapping[str, Any]


def _keys(spec: RunSpec) -> dict[str, Any]:
    named = {"run": spec.name, "topology": spec.topology, "attack": spec.attack_name}
    return (
        named | {"attacker_ratio": spec.attacker_ratio} | {key: swept_cell(value) for key, value in spec.swept.items()}
    )


def _share(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def run_row(spec: RunSpec, kept: Kept) -> dict[str, Any]:
    """One row of `defence.csv`."""
    counts = {flight: {name: np.array(row) for name, row in own.items()} for flight, own in kept["flights"].items()}
    start, stop = (spec.attack.start, spec.attack.stop or np.inf) if spec.attack else (0.0, np.inf)
    edges = np.array([0, *spec.scenario.window_ends])
    late = np.flatnonzero((edges[:-1] >= start + LATE_S) & (edges[1:] <= stop))
    attackers, isolations = set(kept["attackers"]), [Isolation(*one) for one in kept["isolations"]]
    isolated = {one.node for one in isolations}
    totals = {
        flight: {f"packets_{name}": own[name].sum() for name in ("sent", "delivered")}
        | {"control_packets": own["control"].sum()}
        for flight, own in counts.items()
    }

    def by_flight(name: str, part: str, whole: str, windows: Any) -> dict[str, float]:
        return {f"{name}_{f}": _share(own[part][windows].sum(), own[whole][windows].sum()) for f, own in counts.items()}

    caught = [one.time - start for one in isolations if one.node in attackers and one.time > start]
    return (
        _keys(spec)
        | by_flight("delivery", "delivered", "sent", slice(None))
        | {
            "attackers_isolated": len(isolated & attackers),
            "honest_isolated": len(isolated - attackers),
            "attacker_count": len(attackers),
            "honest_count": spec.scenario.uavs - len(attackers),
            "harmful": bool(harm(totals["attacked"], totals["clean"])[1]),
            "seconds_to_isolate": min(caught, default=np.nan),
            "seconds_to_recover": seconds_to_recover(counts, edges, start) if spec.attack else np.nan,
        }
        | by_flight("late_delivery", "delivered", "sent", late)
        | by_flight("honest_delivery", "honest_delivered", "honest_sent", late)
        | {f"control_{f}": _share(own["control"][late].sum(), np.diff(edges)[late].sum()) for f, own in counts.items()}
        | {name: kept[name] for name in ("report_bytes", "order_bytes")}
    )


def seconds_to_recover(counts: Mapping[str, Any], edges: np.ndarray, start: float) -> float:
    """Until a stretch begins in which the honest flows are nearly as well off as with the oracle.

    It is 0 if they do not fall behind in the attack's first minute, and NaN if they never catch up.
    """
    windows = min(max(round(STRETCH_S / edges[1]), 1), len(edges) - 1)
    defended, oracle = (
        np.convolve(counts[flight]["honest_delivered"][:-1], np.ones(windows), "valid")
        for flight in ("defended", "oracle")
    )
    since = np.maximum(edges[: len(oracle)] - start, 0)
    is_behind = (defended < RECOVERED * oracle) & (edges[1 : len(oracle) + 1] > start)
    if not (early := np.flatnonzero(is_behind & (since <= LATE_S))).size:
        return 0.0 if edges[len(oracle)] > start else np.nan
    return float(min(since[early[0] :][~is_behind[early[0] :]], default=np.nan))


def window_rows(spec: RunSpec, kept: Kept) -> pd.DataFrame:
    """One run's part of `delivery.csv`."""
    ends, start = np.array(spec.scenario.window_ends), spec.attack.start if spec.attack else 0.0
    columns = {f"{name}_{flight}": own[name][:-1] for flight, own in kept["flights"].items() for name in own}
    judged = {"swarm_score": kept["scores"], "alarm": kept["alarms"]}
    return pd.DataFrame(_keys(spec) | {"time": ends, "seconds_since_start": ends - start} | judged | columns)


def isolation_rows(runs: Sequence[tuple[RunSpec, Kept]]) -> pd.DataFrame:
    rows = [(spec.name, *one, one[1] in kept["attackers"]) for spec, kept in runs for one in kept["isolations"]]
    return pd.DataFrame(rows, columns=["run", *Isolation._fields, "is_attacker"])


def pooled(topology: Any, part: Any, whole: Any) -> dict[str, Any]:
    """The sum of the parts over that of the wholes, with a 95% interval from the spread between topologies."""
    sums = pd.DataFrame({"part": part, "weight": whole}, dtype=float).dropna().groupby(topology).sum()
    if sums.empty:
        return {"value": np.nan, "ci_low": np.nan, "ci_high": np.nan, "topologies": 0}
    value, margin = ratio_of_sums(sums.assign(all=0), ["all"])[["value", "margin"]].to_numpy()[0]
    margin = margin if len(sums) >= LEAST_TOPOLOGIES else np.nan
    return {"value": value, "ci_low": value - margin, "ci_high": value + margin, "topologies": len(sums)}


def summary(runs: pd.DataFrame, swept: list[str]) -> pd.DataFrame:
    """The rows of `summary.csv`: for each attack over its ratios, and for each of its ratios."""
    rows = []
    for keys in ([*swept, "attack"], [*swept, "attack", "attacker_ratio"]):
        for values, own in runs.groupby(keys, dropna=False, sort=False):
            cell = {"attacker_ratio": np.nan} | dict(zip(keys, values, strict=True))
            for which, some in (("all", own), ("harmful", own.loc[own["harmful"]])):
                if len(some) and not (cell["attack"] == "none" and "attacker_ratio" in keys):
                    found = _metrics(some).items()
                    rows += [cell | {"runs": which, "count": len(some), "metric": name} | one for name, one in found]
    table = pd.DataFrame(rows)
    return table.loc[:, ["attack", *table.columns.drop("attack")]]


def _metrics(runs: pd.DataFrame) -> dict[str, dict[str, Any]]:
    topology, found = runs["topology"], {}
    for name in runs.columns[runs.columns.str.endswith(tuple(f"_{flight}" for flight in FLIGHTS))]:
        found[name] = _between(pooled(topology, runs[name], 1), 0, 1 if "delivery" in name else np.inf)
    found["delivery_lost_to_clean"] = pooled(topology, runs["delivery_clean"] - runs["delivery_defended"], 1)
    for name, measure in (
        ("won_back", "late_delivery"),
        ("honest_won_back", "honest_delivery"),
        ("control_saved", "control"),
    ):
        attacked, sign = runs[f"{measure}_attacked"], -1 if measure == "control" else 1
        gained, possible = (sign * (runs[f"{measure}_{flight}"] - attacked) for flight in ("defended", "oracle"))
        if possible.mean() > LEAST_GAIN * (attacked.mean() if measure == "control" else 1):
            found[name] = pooled(topology, gained, possible)
    for name, whole in (("attackers_isolated", runs["attacker_count"]), ("honest_isolated", runs["honest_count"])):
        if total := whole.sum():
            share = found[f"{name}_share"] = _between(pooled(topology, runs[name], whole), 0, 1)
            # Topologies that all agree have no spread, but they prove nothing.
            share["ci_low"] = np.minimum(share["ci_low"], max(1 - RULE_OF_THREE / total, 0))
            share["ci_high"] = np.maximum(share["ci_high"], min(RULE_OF_THREE / total, 1))
    if runs["attacker_count"].any():
        found["recovered_share"] = _between(pooled(topology, runs["seconds_to_recover"].notna(), 1), 0, 1)
    for name in ("seconds_to_isolate", "seconds_to_recover", "report_bytes", "order_bytes"):
        found[name] = _between(pooled(topology, runs[name], 1), 0, np.inf)
    return {name: one for name, one in found.items() if one["topologies"]}


def _between(found: dict[str, Any], lowest: float, highest: float) -> dict[str, Any]:
    return found | {end: np.clip(found[end], lowest, highest) for end in ("ci_low", "ci_high")}


def curves(windows: pd.DataFrame, runs: pd.DataFrame, swept: list[str]) -> pd.DataFrame:
    """Mean delivery against the time since the attack's start: of each attack's harmful runs, or else of all."""
    parts, keys = [], ["attack", *swept]
    for values, own in runs.groupby(keys, dropna=False, sort=False):
        own, kind = (own.loc[own["harmful"]], "harmful ") if own["harmful"].any() else (own, "")
        rows = windows.loc[windows["run"].isin(own["run"])]
        step = 2 * rows["time"].min()
        stretch = (np.ceil(rows["seconds_since_start"] / step) - 0.5) * step
        sums = rows.select_dtypes("number").groupby([stretch.rename("seconds"), rows["topology"], rows["run"]]).sum()
        # Only where every run has windows, or the lines would follow the changing set of runs.
        is_common = sums.groupby("seconds").size() == len(own)
        setting = "".join(f", {key} = {value}" for key, value in zip(swept, values[1:], strict=True))
        panel = f"{values[0]}{setting}: {len(own)} {kind}run{'s' * (len(own) > 1)}"
        for flight in FLIGHTS if values[0] != "none" else ("clean", "defended"):
            shares = (sums[f"delivered_{flight}"] / sums[f"sent_{flight}"]).groupby(["seconds", "topology"]).mean()
            line = shares.groupby("seconds").agg(["mean", "sem", "count"]).loc[is_common]
            margin = (stdtrit(line["count"] - 1, 0.975) * line["sem"]).where(line["count"] >= LEAST_TOPOLOGIES)
            parts.append(line.assign(panel=panel, flight=flight, margin=margin).reset_index())
    return pd.concat(parts, ignore_index=True)
