"""What a report shows. Each function yields the parts of one section, or none if the experiment lacks them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...collectors import Dataset
from ...collectors.importing.table_import import import_notes
from ...core import InputError
from ...detectors.tasks.catalogue import task_named
from ..pipeline.result_folder import Outcome, ResultFolder, finished_record
from . import figures
from .overview import SPLITS_IN_WORDS, budget_overview, overview, swept_columns
from .replay import replay_data

MOST_PANELS = 18


class Part(NamedTuple):
    name: str
    content: Figure | pd.DataFrame | dict[str, Any]
    caption: str = ""


class Results:
    """What `run` left in a folder."""

    def __init__(self, folder: Path) -> None:
        self.record, kept = finished_record(folder), ResultFolder(folder).outcome
        self.tables = {name: pd.DataFrame(table) for name, table in self.record["tables"].items()}
        numbers = ["attacker_ratio", "value", "ci_low", "ci_high"]
        self.tables["results"][numbers] = self.tables["results"][numbers].astype(float)
        self.rows, self.names = self.tables["results"], self.record["detectors"]
        self.split = self.record["fits"][0]["split"]
        self.outcomes: dict[str, list[Outcome]] = defaultdict(list)
        """By detector, for the first split."""
        for fit in self.record["fits"]:
            if fit["split"] == self.split:
                if (outcome := kept(fit["key"])) is None:
                    raise InputError(f"a training in {folder / 'fits'} is missing or damaged; run the experiment again")
                self.outcomes[fit["detector"]].append(outcome)
        self.dataset = Dataset(folder / self.record["dataset"])
        if self.dataset.made_by != self.record["made_by"]:
            raise InputError(
                f"{self.dataset.folder} has changed since these results were made; run the experiment again"
            )


def _facts(facts: Mapping[str, Any], prefix: str = "") -> pd.DataFrame:
    def in_words(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} {in_words(part)}" for key, part in value.items() if part not in (None, [], ""))
        if isinstance(value, list):
            return ("; " if any(isinstance(part, dict) for part in value) else ", ").join(map(in_words, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    rows = [(prefix + key, in_words(value)) for key, value in facts.items() if value not in (None, [], {}, "")]
    return pd.DataFrame(rows, columns=["key", "value"])


def scores(results: Results) -> Iterator[Part]:
    for split, (overall, by_attack) in budget_overview(results.rows).items():
        budget = results.record["experiment"]["evaluation"]["budget"]
        words = f"Scores {SPLITS_IN_WORDS[split]}, with thresholds set for {budget:g} false incidents an hour."
        yield Part(f"budget-{split}", overall, f"{words} Intervals are over topologies.")
        words = "The share of each attack's harmful runs (in brackets) with an incident within 60 s of its start."
        yield Part(f"caught-{split}", by_attack, words)
    for split, table in overview(results.rows).items():
        words = f"Scores {SPLITS_IN_WORDS[split]}, as means over all cells. `majority` is the score of knowing nothing."
        yield Part(f"scores-{split}", table, words.replace("`", "") + " Intervals are over topologies.")
    rows, published = results.rows, results.tables.get("published")
    metric = task_named(results.record["experiment"]["task"]).headline_metric
    cells = rows[(rows["metric"] == metric) & rows["attacker_ratio"].notna()]
    if results.dataset.is_imported or cells.empty:
        return
    swept = [name for name in swept_columns(cells) if cells[name].notna().any()]
    cells = cells.assign(
        panel=[", ".join([row["attack"], *(f"{k} {row[k]}" for k in swept)]) for row in cells.to_dict("records")]
    )
    for (split, level), own in cells.groupby(["split", "level"], sort=False):
        own = own[own["panel"].isin(own["panel"].unique()[:MOST_PANELS])]
        if published is not None and level == "node":
            theirs = published.merge(own[["metric", "attack", "detector"]].drop_duplicates()).sort_values("attack")
            own = pd.concat([own, theirs.assign(panel=theirs["attack"] + ", published (other data)")])
        caption = (
            f"At {level} level, {SPLITS_IN_WORDS[str(split)]}. Bars are 95% intervals, given five topologies or more."
        )
        yield Part(f"{metric}-{split}-{level}", figures.ratio_figure(own, results.names), caption)
    if published is not None:
        keys = ["detector", "attack", "attacker_ratio", "metric"]
        ours = (
            rows[rows["level"] == "node"].pivot_table("value", keys, "split").add_prefix("ours, ").add_suffix(" split")
        )
        table = published.rename(columns={"value": "published, other data"}).join(ours, on=keys, how="inner")
        yield Part(
            "beside-published", table, "Published figures come from other data, so they are a marker and no baseline."
        )


def errors(results: Results) -> Iterator[Part]:
    totals: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for name, outcomes in results.outcomes.items():
        for level in outcomes[0].tallies:
            for kind in ("histograms", "confusion"):
                totals[kind][level][name] = np.sum(
                    [o.tallies[level][kind] for o in outcomes if level in o.tallies], axis=0
                )
    if not totals:
        return
    words = f"all test rows {SPLITS_IN_WORDS[results.split]}"
    yield Part("roc", figures.roc_figure(totals["histograms"], results.names), f"ROC curves over {words}.")
    matrices = {name: matrix for name, matrix in totals["confusion"]["node"].items() if name != "majority"}
    if matrices:
        figure = figures.confusion_figure(matrices, results.outcomes["majority"][0].classes)
        yield Part("confusion", figure, f"Where each true class went, at node level, over {words}.")


def costs(results: Results) -> Iterator[Part]:
    rows = results.rows[(results.rows["level"] == "model") & (results.rows["split"] == results.split)]
    table = rows.pivot_table("value", "detector", "metric", sort=False).reset_index()
    yield Part("costs", table, "Means per model. Times are CPU time on one core.")
    curves = {
        name: tuple(
            np.nanmean([o.findings[curve] for o in outcomes], axis=0) for curve in ("loss_curve", "bytes_curve")
        )
        for name, outcomes in results.outcomes.items()
        if "bytes_curve" in outcomes[0].findings
    }
    if curves:
        yield Part(
            "federation",
            figures.federation_figure(curves, results.names),
            "Federated training, as means over all its models.",
        )


def robustness(results: Results) -> Iterator[Part]:
    ranked = [(name, o[0].findings["ranking"]) for name, o in results.outcomes.items() if "ranking" in o[0].findings]
    for name, ranking in ranked[:1]:
        yield Part(
            "difs", figures.ranking_figure(pd.DataFrame(ranking)), f"The DIFS ranking of {name}, in the first fold."
        )
        yield Part("difs-ranking", pd.DataFrame(ranking).head(15), "Its fifteen highest scores.")
    chosen = {name: o[0].findings["selected"] for name, o in results.outcomes.items() if "selected" in o[0].findings}
    if chosen:
        table = _facts(chosen).set_axis(["detector", "features"], axis="columns")
        yield Part("selected-features", table, "The features that each detector chose, in the first fold.")
    rows = results.rows[results.rows["split"] == results.split]
    success = rows[rows["metric"] == "attack_success_rate"]
    if len(success):
        words = "The share of correctly classified rows that a fresh adversary turns."
        yield Part("robustness", figures.robustness_figure(success, results.names), words)
        both = rows[rows["metric"].isin(["attack_success_rate", "robust_accuracy"])]
        table = both.pivot_table("value", ["metric", "adversary", "detector"], "epsilon", sort=False).add_prefix("ε ")
        yield Part("robustness", table.reset_index(), "Robust accuracy is the accuracy on all attacked rows.")


def data(results: Results) -> Iterator[Part]:
    dataset = results.dataset
    if dataset.is_imported:
        yield Part("table", pd.DataFrame({"imported table": import_notes(dataset)}), "What the import found.")
        return
    if replay := replay_data(dataset):
        yield Part("replay", replay)
    words = "Each attack against its clean twins, which stand at 0%. Bands span the topologies."
    yield Part("attack-effect", figures.attack_effect_figure(dataset.runs), words)
    if by_class := [name for name in dataset.runs if str(name).startswith("delivery_ratio_")]:
        means = dataset.runs.groupby(["attack", "attacker_ratio"])[by_class].mean()
        table = means.rename(columns=lambda name: name.removeprefix("delivery_ratio_"))
        words = "The delivery ratio of each traffic class, as means over the runs."
        yield Part("delivery-by-class", table.reset_index(allow_duplicates=True), words)
    reach = dataset.table("reach", ["node", "hops"]).query("node > 0")["hops"]
    neighbours = dataset.table("windows", ["neighbours"], dataset.parts_of("reach"))["neighbours"]
    connectivity = {
        "neighbours per node in clean runs": f"{neighbours.mean():.1f}",
        "UAVs with a path to the ground station": f"{reach.notna().mean():.1%}",
        "mean hops to the ground station": f"{reach.mean():.1f}",
    }
    yield Part("scenario", _facts(connectivity | (dataset.stored_scenario or {})), "The scenario and its connectivity.")


def audit(results: Results) -> Iterator[Part]:
    findings = results.tables["audit"]
    shown = findings.assign(suspicious=np.where(findings["suspicious"], "yes", "no")).drop(columns="value")
    yield Part("audit", shown, "What could make these scores look better than they are.")


def provenance(results: Results) -> Iterator[Part]:
    facts = {"dataset id": results.rows["dataset"].iloc[0], "engine": results.dataset.engine}
    facts |= {"scenario seed": (results.dataset.stored_scenario or {}).get("seed")}
    facts |= results.record["experiment"] | {"trained with": results.record["versions"]}
    yield Part(
        "provenance",
        _facts(facts | {"flown with": results.dataset.manifest.versions}),
        "What it takes to repeat this.",
    )


SECTIONS: dict[str, Callable[[Results], Iterator[Part]]] = {
    "Scores": scores,
    "Errors": errors,
    "Costs": costs,
    "Features and robustness": robustness,
    "Data": data,
    "Audit": audit,
    "Versions and seeds": provenance,
}
