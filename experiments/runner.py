"""The main job: from an experiment to its dataset, scores and models."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..attacks import PluginsLike, plugin_name
from ..collectors import Dataset
from ..collectors.storage import refuse_foreign, sole_writer, write_json
from ..collectors.table_files import write_table
from ..detectors import paired_differences, summarise
from ..detectors.saved_model import CARD, write_model
from .auditing import audit
from .console import say, track
from .experiment import Experiment, ExperimentLike, load_experiment
from .fits import Fit, carry_out, posed
from .generation import generate
from .preparation import Preparation
from .provenance import versions
from .report_parts import RECORD, RECORD_VERSION
from .reporting import report
from .workers import Failure, JobsFailed, LocalProcesses, ThisProcess, core_count


def _audit_once(dataset: Dataset, folder: Path) -> pd.DataFrame:
    kept = folder / "fits" / f"audit-{dataset.identity}.json"
    if not kept.exists():
        write_json(kept, audit(dataset).to_dict("list"))
    findings = pd.DataFrame(json.loads(kept.read_bytes()))
    write_table(folder / "audit.csv", [findings])
    suspicious = findings.loc[findings["suspicious"]]
    for check, found in suspicious.groupby("check", sort=False):
        more = f" (and {len(found) - 1} more in audit.csv)" if len(found) > 1 else ""
        say(f"audit, {check}: {found['subject'].iloc[0]}: {found['message'].iloc[0]}{more}")
    return findings


def run(
    experiment: ExperimentLike,
    output: str | Path,
    *,
    engine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """Generate the dataset, train and score the detectors, and return the rows of `results.csv`.

    `experiment` is a preset's name, a YAML file or a mapping. Work that is already in `output` is not
    repeated. The other arguments are as for `simulate`; training always happens on this machine.
    """
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    prepared, folder = Preparation(load_experiment(experiment, changes), plugins), Path(output)
    refuse_foreign(folder, RECORD, "result folder", beside=("dataset", "tests"))
    source = prepared.source
    dataset = source if isinstance(source, Dataset) else generate(source, folder / "dataset", jobs, scheduler)
    others = {
        purpose: {
            name: generate(plan, folder / "tests" / f"{name}-{purpose}", jobs, scheduler)
            for name, plan in plans.items()
        }
        for purpose, plans in prepared.others.items()
    }
    fits = prepared.fits(dataset, others, folder / "models")
    with sole_writer(folder):
        if not (folder / RECORD).exists():
            write_json(folder / RECORD, {"format_version": RECORD_VERSION})
        findings = _audit_once(dataset, folder)
        outcomes = _carry_out_all(fits, folder / "fits", core_count(jobs))
        scores = _scores(fits, outcomes, dataset)
        results = summarise(scores)
        write_table(folder / "scores.csv", [scores.drop(columns="chances")])
        write_table(folder / "comparisons.csv", [paired_differences(scores)])
        write_table(folder / "results.csv", [results])
        tables = {"results": results, "audit": findings} | prepared.published
        write_json(folder / RECORD, _record(prepared.experiment, dataset, fits, folder, tables), indent=None)
        report(folder)
    return results


def _carry_out_all(fits: Sequence[Fit], kept: Path, cores: int) -> list[dict[str, Any]]:
    def outcome_of(fit: Fit) -> dict[str, Any]:
        return json.loads((kept / f"{fit.key}.json").read_bytes())

    def is_done(fit: Fit) -> bool:
        if not (kept / f"{fit.key}.json").exists():
            return False
        if not fit.model_folder or outcome_of(fit).get("unsaved"):
            return True
        return (fit.model_folder / CARD).exists() and fit.key in (fit.model_folder / CARD).read_text()

    missing, failures = [fit for fit in fits if not is_done(fit)], {}
    with LocalProcesses(cores) if cores > 1 and len(missing) > 1 else ThisProcess() as workers:
        for fit, result in track(workers.map(carry_out, missing), "models", len(fits), len(fits) - len(missing)):
            if isinstance(result, Failure):
                failures[str(fit)] = result
                continue
            outcome, model = result
            if isinstance(model, str):
                say(model)
            elif model and fit.model_folder:
                write_model(fit.model_folder, model)
            write_json(kept / f"{fit.key}.json", outcome, indent=None)
    posed.cache_clear()  # a notebook should not go on holding the rows
    if failures:
        raise JobsFailed("trainings", failures)
    return [outcome_of(fit) for fit in fits]


def _scores(fits: Sequence[Fit], outcomes: Sequence[Mapping[str, Any]], dataset: Dataset) -> pd.DataFrame:
    records = []
    for fit, outcome in zip(fits, outcomes, strict=True):
        keys = {
            "detector": fit.spec.name,
            "task": fit.task,
            "split": fit.split,
            "train_on": fit.evaluation.train_on,
        }
        keys |= {"engine": dataset.engine, "dataset": dataset.identity}
        repeat = {"seed": fit.evaluation.seed + fit.repeat, "fold": fit.fold}
        of_model = {"level": "model", "attack": "all", "chances": 0}
        costs = [of_model | {"metric": name, "value": value} for name, value in outcome["costs"].items()]
        records += [keys | record | repeat for record in (*outcome["scores"], *costs)]
    return pd.DataFrame(records)


def _record(
    experiment: Experiment, dataset: Dataset, fits: Sequence[Fit], folder: Path, tables: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    described = experiment.model_dump(include={"task", "evaluation", "test_on"})
    described["detectors"] = [spec.model_dump(exclude_defaults=True) for spec in experiment.detectors]
    return {
        "format_version": RECORD_VERSION,
        "detectors": list(experiment.contestants),
        "made_by": dataset.made_by,
        "tables": {
            name: json.loads(table.to_json(double_precision=15, orient="records")) for name, table in tables.items()
        },
        "experiment": json.loads(json.dumps(described, default=repr)),
        "plugins": [plugin_name(plugin) for plugin in experiment.plugins],
        "dataset": os.path.relpath(dataset.folder.resolve(), folder.resolve()),
        "versions": versions(),
        "fits": [{"key": f.key, "detector": f.spec.name, "split": f.split, "scope": f.scope} for f in fits],
    }
