"""The report's parts on the data: what the attacks did, the audit, and how to make it all again."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...collectors import Dataset
from ...collectors.importing.table_import import import_notes
from ...detectors.evaluation.splits import OF_WHOLE_GROUPS
from . import figures
from .figures import Axis
from .overview import in_order
from .page import Part
from .results import Results, settings_of
from .score_parts import RATIO, along, at
from .words import in_words, percent, with_unit

MEASURES = {
    "delivery_ratio": ("Delivery", Axis("packets delivered (share)", is_share=True)),
    "mean_delay_s": ("Delay", Axis("mean delay (s)")),
    "routing_overhead": ("Overhead", Axis("AODV packets per delivered packet")),
}
ALWAYS_STATED = ("uavs", "topologies", "duration", "window", "warmup", "seed")
MOST_LISTED = 30


def facts(given: Mapping[str, Any]) -> pd.DataFrame:
    rows = [(with_unit(key), in_words(value)) for key, value in given.items() if value not in (None, [], (), {}, "")]
    return pd.DataFrame(rows, columns=["key", "value"])


def data(results: Results) -> Iterator[Part]:
    dataset = results.dataset
    if dataset.is_imported:
        yield Part("table", pd.DataFrame({"imported table": import_notes(dataset)}), "What the import found.")
        return
    yield from _damage(dataset)
    if by_class := [name for name in dataset.runs if str(name).startswith("delivery_ratio_")]:
        keys = [*dataset.scenario.sweep, "attack", "attacker_ratio"]
        means = dataset.runs.groupby(keys, dropna=False)[by_class].mean()
        table = means.rename(columns=lambda name: name.removeprefix("delivery_ratio_"))
        words = "The share of each traffic class's packets that are delivered, as means over the runs."
        yield Part("delivery-by-class", table.reset_index(allow_duplicates=True), words)
    stated = dataset.scenario.model_dump(mode="json", include=set(ALWAYS_STATED))
    stated |= dataset.scenario.model_dump(mode="json", exclude_defaults=True, exclude={"plugins"})
    open_keys = [*dataset.scenario.sweep, *dataset.scenario.vary]
    for key in open_keys:  # its own value was not used
        *path, last = key.split(".")
        section = stated
        for name in path:
            section = section.get(name, {}) if isinstance(section, dict) else {}
        if isinstance(section, dict):
            section.pop(last, None)
    stated |= {f"{kind} {key}": own for kind in ("sweep", "vary") for key, own in stated.pop(kind, {}).items()}
    words = "The scenario, and how well its clean runs are connected. Other keys have their defaults."
    yield Part("scenario", facts(stated | _connectivity(dataset)), words)


def _connectivity(dataset: Dataset) -> dict[str, str]:
    sums = np.zeros(5)
    for run in dataset.parts_of("reach"):
        reach, (neighbours,) = (
            dataset.arrays("reach", run, ["node", "hops"]),
            dataset.arrays("windows", run, ["neighbours"]).values(),
        )
        hops = reach["hops"][reach["node"] > 0]
        sums += neighbours.sum(), len(neighbours), np.isfinite(hops).sum(), len(hops), np.nansum(hops)
    neighbours, rows, reached, uavs, hops = sums
    return {
        "neighbours per node": f"{neighbours / rows:.1f}",
        "UAVs with a path to the ground station": f"{reached / uavs:.1%}",
        "mean hops to the ground station": f"{hops / max(reached, 1):.1f}",
    }


def _damage(dataset: Dataset) -> Iterator[Part]:
    runs, swept = dataset.runs, list(dataset.scenario.sweep)
    runs = in_order(runs.sort_values(["attack", "attacker_ratio"]), swept)
    attacks, note = (
        sorted(set(runs["attack"]) - {"none"}),
        "Means over topologies; bars span the lowest to the highest.",
    )

    def figure(rows: pd.DataFrame, names: list[str], measure: str, title: str, across: Axis) -> Figure:
        grouped = rows.groupby(["name", "x"], sort=False)[measure]
        lines = grouped.agg(value="mean", ci_low="min", ci_high="max").reset_index()
        is_crowded, (what, up) = len(names) > 4, MEASURES[measure]
        lines = lines.drop(columns=["ci_low", "ci_high"] if is_crowded else [])
        return figures.lines_figure(
            lines, names, f"{what} {title}", "Means over runs." if is_crowded else note, across, up
        )

    if not swept:
        clean = runs.loc[runs["attack"] == "none"].set_index("run")
        attacked = runs.loc[runs["attack"] != "none"]
        twins = clean.loc[attacked["clean_run"]].assign(attack=attacked["attack"].to_numpy())
        rows = pd.concat([twins, attacked]).reset_index(drop=True)
        rows = rows.assign(name=rows["attack"], x=rows["attacker_ratio"])
        drawn = ((measure, figure(rows, attacks, measure, "under each attack", RATIO)) for measure in MEASURES)
        yield Part("attack-effect", drawn, "The same flights without an attack stand at 0%.")
    for key in swept:
        cells = (runs["attack"] + ", " + runs["attacker_ratio"].map(percent)).where(
            runs["attack"] != "none", "no attack"
        )
        others, names = [other for other in swept if other != key], list(dict.fromkeys(cells[cells != "no attack"]))
        panels = settings_of(runs.assign(name=cells, x=along(runs[key])), others)
        drawn = (
            (
                measure + at(own, others),
                figure(own, names, measure, f"against {key}{at(own, others)}", Axis(with_unit(key))),
            )
            for measure in MEASURES
            for own in panels
        )
        words = "Each line is an attack at one share of attackers."
        yield Part(f"attack-effect-by-{key}", drawn, words, len(MEASURES) * len(panels))


def audit(results: Results) -> Iterator[Part]:
    findings = results.tables["audit"]
    shown = findings.assign(suspicious=np.where(findings["suspicious"], "yes", "no")).drop(columns="value")
    yield Part("audit", shown, "What could make these scores look better than they are.")


def repeating(results: Results) -> Iterator[Part]:
    dataset, record, experiment = results.dataset, results.record, results.record["experiment"]
    commands = [dataset.source.command] if dataset.is_imported else []
    words = "Files are named without their folders."
    words += " The experiment was given in Python; its keys are below." * record["is_from_python"]
    yield Part("command", "\n".join([*commands, record["command"]]), words)
    stated = {"dataset id": results.rows["dataset"].iloc[0]}
    if dataset.is_imported:
        stated |= {f"{part} file": f"{own.name}, rows {own.fingerprint}" for part, own in dataset.source.files.items()}
    else:
        stated |= {"engine": dataset.engine, "scenario seed": dataset.scenario.seed}
    stated |= {"plug-ins": [f"{name} ({digest})" for name, digest in record["plugins"].items()]}
    stated |= {key: experiment[key] for key in ("task", "detectors", "test_on", "retrain") if experiment[key]}
    stated |= {"split": [split for split in results.splits if split != "unseen_attack"]} | _folds(results)
    stated |= {f"evaluation.{key}": value for key, value in _used(results).items()}
    stated |= {
        "trained with": record["versions"],
        "flown with": None if dataset.is_imported else dataset.manifest.versions,
    }
    yield Part("provenance", facts(stated), "What it takes to repeat this.")


def _folds(results: Results) -> dict[str, Any]:
    fits = [fit for fit in results.record["fits"] if fit["detector"] == "majority"]
    folds = {f"folds of {fit['split']}": fit["fold"] + 1 for fit in fits if fit["split"] in ("topology", "kfold")}
    if results.split not in OF_WHOLE_GROUPS or results.dataset.is_imported:
        return folds
    tested: dict[int, set[int]] = {}
    for fit, outcome in zip(fits, results.outcomes["majority"], strict=False):  # the first split's come first
        tested.setdefault(fit["fold"], set()).update(score["topology"] for score in outcome.scores)
    for fold, numbers in tested.items():
        more = f" and {len(numbers) - MOST_LISTED} more in scores.csv" * (len(numbers) > MOST_LISTED)
        folds[f"test topologies of fold {fold}"] = in_words(sorted(numbers)[:MOST_LISTED]) + more
    return folds


def _used(results: Results) -> dict[str, Any]:
    """The keys of `evaluation` that had an effect."""
    evaluation, is_table = results.evaluation, results.dataset.is_imported
    unused = {"split", "folds", *(key for key in ("attack_skew", "over_swarm") if not evaluation[key])}
    unused |= set() if {"holdout", "random", "time"} & {*results.splits} else {"test_share"}
    unused |= set() if evaluation["budget"] else {"calibration_share", "smoothing"}
    unused |= {"attackers_lie", "train_on"} if is_table else {"keep_order_columns"}
    unused |= {"attackers_lie"} if results.task == "self" else set()
    return {key: value for key, value in evaluation.items() if key not in unused}
