"""The main job: from an experiment to its dataset, scores and models."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..attacks import InputError, Plugin
from ..collectors import Dataset
from ..collectors.storage import refuse_foreign, sole_writer, write_json
from ..collectors.table_files import write_table
from ..detectors import paired_differences, summarise
from ..detectors.saved_model import CARD, write_model
from ..detectors.splits import Split
from ..detectors.swarm_problem import Runs
from ..topologies import Plan, load_scenario
from .console import say, track
from .experiment import Experiment, ExperimentLike, load_experiment
from .fits import Fit, carry_out, catalogue_of
from .generation import generate
from .provenance import versions
from .workers import Failure, JobsFailed, LocalProcesses, ThisProcess, core_count

RECORD = "experiment.json"


class Preparation:
    """An experiment that has passed every check that needs no flying or training."""

    def __init__(self, experiment: Experiment, plugins: Iterable[str | Path] = ()) -> None:
        self.experiment, scenario = experiment, load_scenario(experiment.scenario)
        names = [*experiment.plugins, *plugins]
        self.plugins = tuple(dict.fromkeys(Plugin.read(name) for name in (*scenario.plugins, *names)))
        catalogue = catalogue_of(self.plugins)
        for spec in experiment.detectors:
            catalogue.make(spec.type, spec.options)
        self.source = Dataset(experiment.dataset) if experiment.dataset else Plan(scenario, names)
        scenario = self.source.scenario
        if not scenario.attacks:
            raise InputError("the data has only one class, as its scenario has no attacks; a detector needs both")
        if scenario.window_ends[-1] - scenario.window < scenario.warmup and not scenario.sweep:
            raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")
        self.splits = experiment.evaluation.split or ("topology",)
        for split in self.splits:
            Split(split, experiment.evaluation.folds).count(scenario.topologies)

    def fits(self, dataset: Dataset, models: Path) -> list[Fit]:
        experiment, evaluation, runs = self.experiment, self.experiment.evaluation, Runs(dataset, False)
        cells = [runs.cell(key) for key in runs.scored()]
        keys = {"pooled": (), "per_attack": ("attack",), "per_cell": tuple(cells[0])}[evaluation.train_on]
        scopes = {json.dumps(scope := {key: cell[key] for key in keys}): scope for cell in cells}.values()
        fits = []
        for (label, spec), split in itertools.product(experiment.contestants.items(), self.splits):
            folds = Split(split, evaluation.folds).count(len(runs.topologies))
            for fold, repeat, scope in itertools.product(range(folds), range(evaluation.seeds), scopes):
                is_kept = (split, fold, repeat) == (self.splits[0], 0, 0) and label != "majority"
                folder = models / _file_name(label) / _file_name("-".join(map(str, scope.values())))
                common = (
                    dataset.folder,
                    dataset.identity,
                    experiment.task,
                    spec.model_copy(update={"name": label}),
                )
                fits.append(
                    Fit(
                        *common,
                        evaluation,
                        self.plugins,
                        split,
                        fold,
                        repeat,
                        scope,
                        folder if is_kept else None,
                    )
                )
        return fits


def run(
    experiment: ExperimentLike,
    output: str | Path,
    *,
    engine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
) -> pd.DataFrame:
    """Generate the dataset, train and score the detectors, and return the rows of `results.csv`.

    `experiment` is a preset's name, a YAML file or a mapping. Work that is already in `output` is not
    repeated. The other arguments are as for `simulate`; training always happens on this machine.
    """
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    prepared, folder = Preparation(load_experiment(experiment, changes), plugins), Path(output)
    refuse_foreign(folder, RECORD, "result folder", beside=("dataset",))
    source = prepared.source
    dataset = source if isinstance(source, Dataset) else generate(source, folder / "dataset", jobs, scheduler)
    fits = prepared.fits(dataset, folder / "models")
    with sole_writer(folder):
        if not (folder / RECORD).exists():
            write_json(folder / RECORD, {})
        outcomes = _carry_out_all(fits, folder / "fits", core_count(jobs))
        scores = _scores(fits, outcomes).assign(engine=dataset.engine, dataset=dataset.identity)
        results = summarise(scores)
        write_table(folder / "scores.csv", [scores.drop(columns="chances")])
        write_table(folder / "comparisons.csv", [paired_differences(scores)])
        write_table(folder / "results.csv", [results])
        write_json(folder / RECORD, _record(prepared.experiment, dataset, fits, folder))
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
    if failures:
        raise JobsFailed("trainings", failures)
    return [outcome_of(fit) for fit in fits]


def _scores(fits: Sequence[Fit], outcomes: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    records = []
    for fit, outcome in zip(fits, outcomes, strict=True):
        keys = {
            "detector": fit.spec.name,
            "task": fit.task,
            "split": fit.split,
            "train_on": fit.evaluation.train_on,
        }
        repeat = {"seed": fit.evaluation.seed + fit.repeat, "fold": fit.fold}
        of_model = {"level": "model", "attack": "all", "chances": 0}
        costs = [of_model | {"metric": name, "value": value} for name, value in outcome["costs"].items()]
        records += [keys | record | repeat for record in (*outcome["scores"], *costs)]
    return pd.DataFrame(records)


def _record(experiment: Experiment, dataset: Dataset, fits: Sequence[Fit], folder: Path) -> dict[str, Any]:
    described = experiment.model_dump(exclude={"scenario", "dataset", "published", "plugins"})
    return {
        "format_version": 1,
        "experiment": json.loads(json.dumps(described, default=repr)),
        "plugins": [Path(plugin).name for plugin in experiment.plugins],
        "dataset": os.path.relpath(dataset.folder.resolve(), folder.resolve()),
        "versions": versions(),
        "fits": [{"key": f.key, "detector": f.spec.name, "split": f.split, "scope": f.scope} for f in fits],
    }


def _file_name(label: str) -> str:
    """The label itself if it is harmless, and otherwise something like it that no other label gives."""
    safe = re.sub(r"[^\w.-]+|^\.+", "_", label)[:80]
    return safe if safe == label else f"{safe.strip('_')}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
