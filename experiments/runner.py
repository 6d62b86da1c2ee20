"""The main job: from an experiment to its dataset, scores and models."""

import hashlib
import json
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from ..collectors import Dataset
from ..core import PluginsLike
from ..core.files import sole_writer
from ..detectors import paired_differences, summarise
from .jobs.console import say, track
from .jobs.generation import generate
from .jobs.invocation import invocation
from .jobs.provenance import digest_of, versions
from .jobs.workers import Cluster, Failure, JobsFailed, LocalProcesses, ThisProcess, core_count
from .pipeline.drawn_values import with_drawn_values
from .pipeline.experiment import Experiment, ExperimentLike, load_experiment
from .pipeline.fits import Fit, cached_problem, run_fit
from .pipeline.forecast import forecast
from .pipeline.freezing import frozen
from .pipeline.on_cluster import run_fit_on
from .pipeline.preparation import Preparation
from .pipeline.result_folder import Outcome, ResultFolder
from .reporting.page import remove_page
from .reporting.report import report
from .reporting.results import as_stored
from .studies.audit.findings import audit_experiment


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
    repeated. The other arguments are as for `simulate`. With a `scheduler`, the cluster also trains and scores.
    """
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    prepared, results_in = Preparation(load_experiment(experiment, changes), plugins), ResultFolder(Path(output))
    source, folder = prepared.source, results_in.path
    expected, cores = forecast(prepared), core_count(jobs)
    trainers = cores if scheduler else expected.trainings_at_once(cores)
    dataset = source if isinstance(source, Dataset) else generate(source, folder / "dataset", jobs, scheduler)
    if prepared.experiment.freeze:
        dataset = frozen(dataset, None if dataset.is_imported else prepared.experiment.evaluation, prepared.plugins)
    others = {
        purpose: {
            name: generate(plan, folder / "tests" / f"{name}-{purpose}", jobs, scheduler)
            for name, plan in plans.items()
        }
        for purpose, plans in prepared.others.items()
    }
    fits = prepared.fits(dataset, others, folder / "models")
    models = {fit.model_folder: fit.key for fit in fits if fit.model_folder}
    with sole_writer(folder):
        results_in.begin(models)
        findings = _audit_once(dataset, fits[0], results_in)
        scores = _scores(fits, _run_fits(fits, results_in, trainers, scheduler, expected.has_large_runs), dataset)
        results = summarise(scores)
        comparisons = paired_differences(scores)
        shown = {"results": results, "audit": findings, "comparisons": comparisons}
        described = with_drawn_values(scores.drop(columns="chances"), dataset, others.get("transfer", {}))
        tables = shown | {"scores": described}
        shown["comparisons"] = comparisons.loc[comparisons["attack"] == "all"]
        record = _record(prepared.experiment, dataset, fits, folder, shown | prepared.published)
        record |= invocation("run", {"EXPERIMENT": experiment}, changes, prepared.plugins)
        remove_page(folder)
        results_in.publish(tables, models, record)
        report(folder, plugins=prepared.plugins)
    return results


def _audit_once(dataset: Dataset, fit: Fit, folder: ResultFolder) -> pd.DataFrame:
    decides = [
        fit.identity,
        fit.task,
        fit.evaluation.model_dump_json(),
        [plugin.digest() for plugin in fit.plugins],
        digest_of("detectors/**/*.py", "attacks/lies/*.py", "experiments/studies/audit/*.py"),
    ]
    key = f"audit-{hashlib.sha256(json.dumps(decides).encode()).hexdigest()[:20]}"
    if folder.kept(key) is None:
        folder.keep(key, audit_experiment(dataset, fit.task, fit.evaluation, fit.plugins).to_dict("list"))
    findings = pd.DataFrame(folder.kept(key))
    for check, found in findings.loc[findings["suspicious"]].groupby("check", sort=False):
        more = f" (and {len(found) - 1} more in audit.csv)" if len(found) > 1 else ""
        say(f"audit, {check}: {found['subject'].iloc[0]}: {found['message'].iloc[0]}{more}")
    return findings


def _run_fits(
    fits: Sequence[Fit], folder: ResultFolder, cores: int, scheduler: str | None, apart: bool
) -> list[Outcome]:
    def is_done(fit: Fit) -> bool:
        outcome = folder.outcome(fit.key)
        return bool(outcome and (not fit.model_folder or outcome.unsaved or folder.kept_model(fit.key)))

    missing, failures = [fit for fit in fits if not is_done(fit)], {}
    with closing(_trained(missing, cores, scheduler, apart)) as results:
        for fit, result in track(results, "models", len(fits), len(fits) - len(missing)):
            if isinstance(result, Failure):
                failures[str(fit)] = result
                continue
            outcome, model = result
            if outcome.unsaved:
                say(outcome.unsaved)
            folder.keep(fit.key, outcome._asdict(), model)
    cached_problem.cache_clear()  # a notebook should not go on holding the rows
    if failures:
        raise JobsFailed("trainings", failures)
    return [Outcome(**folder.kept(fit.key)) for fit in fits]


def _trained(fits: list[Fit], cores: int, scheduler: str | None, apart: bool) -> Generator[tuple[Fit, Any]]:
    """With `apart`, each detector gets new processes, which hold none of the last one's libraries."""
    if scheduler and fits:
        with Cluster(scheduler) as cluster:
            yield from cluster.map(run_fit_on(cluster, fits), fits)
        return
    for _, some in groupby(fits, lambda fit: apart and fit.spec.name):
        with LocalProcesses(cores) if cores > 1 and len(fits) > 1 else ThisProcess() as workers:
            yield from workers.map(run_fit, some)


def _scores(fits: Sequence[Fit], outcomes: Sequence[Outcome], dataset: Dataset) -> pd.DataFrame:
    records = []
    for fit, outcome in zip(fits, outcomes, strict=True):
        keys = {
            "detector": fit.spec.name,
            "task": fit.task,
            "split": fit.split_label,
            "train_on": fit.evaluation.train_on,
        }
        keys |= {"engine": dataset.engine, "dataset": dataset.identity}
        repeat = {"seed": fit.evaluation.seed + fit.repeat, "fold": fit.fold}
        of_model = {"level": "model", "attack": "all", "chances": 0}
        costs = [of_model | {"metric": name, "value": value} for name, value in outcome.costs.items()]
        records += [keys | record | repeat for record in (*outcome.scores, *costs)]
    return pd.DataFrame(records)


def _record(
    experiment: Experiment, dataset: Dataset, fits: Sequence[Fit], folder: Path, tables: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    described = experiment.model_dump(include={"task", "evaluation", "test_on", "retrain"})
    described["detectors"] = [spec.model_dump(exclude_defaults=True) for spec in experiment.detectors]
    return {
        "detectors": list(experiment.contestants),
        "made_by": dataset.made_by,
        "tables": {name: as_stored(table) for name, table in tables.items()},
        "experiment": json.loads(json.dumps(described, default=repr)),
        "dataset": os.path.relpath(dataset.folder.resolve(), folder.resolve()),
        "versions": versions(),
        "fits": [
            {"key": f.key, "detector": f.spec.name, "split": f.split_label, "fold": f.fold, "scope": f.scope}
            for f in fits
        ],
    }
