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
from ..detectors.runs import Runs
from ..detectors.saved_model import CARD, write_model
from ..detectors.splits import Split, SplitKind
from ..topologies import Plan, load_scenario
from ..topologies.cell_types import decimal_mark, typed
from ..topologies.table_reader import read_cells
from .auditing import audit
from .console import say, track
from .experiment import Experiment, ExperimentLike, load_experiment
from .fits import Fit, carry_out, catalogue_of
from .generation import generate
from .provenance import versions
from .report_parts import RECORD, RECORD_VERSION
from .reporting import report
from .workers import Failure, JobsFailed, LocalProcesses, ThisProcess, core_count


class Preparation:
    """An experiment that has passed every check that needs no flying or training."""

    def __init__(self, experiment: Experiment, plugins: Iterable[str | Path] = ()) -> None:
        self.experiment, scenario = experiment, load_scenario(experiment.scenario)
        names = [*experiment.plugins, *plugins]
        self.plugins = tuple(dict.fromkeys(Plugin.read(name) for name in (*scenario.plugins, *names)))
        catalogue = catalogue_of(self.plugins)
        for spec in experiment.detectors:
            catalogue.make(spec.type, spec.options)
        self.published = {"published": _read_published(Path(experiment.published))} if experiment.published else {}
        self.source = Dataset(experiment.dataset) if experiment.dataset else Plan(scenario, names)
        _, groups, usual = _layout(self.source)
        self.splits: tuple[SplitKind, ...] = experiment.evaluation.split or (() if experiment.test_on else (usual,))
        self.others = self._plan_others(names)
        """By `transfer` or `retrained`, then by name: the datasets of `test_on` to score on and to retrain on."""
        for split in self.splits:
            Split(split, experiment.evaluation.folds).count(groups)

    def _plan_others(self, plugins: Sequence[str | Path]) -> dict[str, dict[str, Plan]]:
        experiment = self.experiment
        if not experiment.test_on:
            return {}
        if experiment.evaluation.train_on != "pooled" or (isinstance(self.source, Dataset) and self.source.is_imported):
            raise InputError("test_on needs simulated data and `train_on: pooled`")
        base = self.source.scenario
        if isinstance(self.source, Dataset):  # what a dataset says of plug-ins is never acted on
            base = base.changed({"plugins": []})
        return {
            purpose: {
                name: Plan(base.changed(changes, f"test_on: {name}").reseeded(step), plugins)
                for name, changes in experiment.test_on.items()
            }
            for step, purpose in enumerate(("transfer", "retrained") if experiment.retrain else ("transfer",), 1)
        }

    def fits(self, dataset: Dataset, others: Mapping[str, Mapping[str, Dataset]], models: Path) -> list[Fit]:
        experiment, evaluation = self.experiment, self.experiment.evaluation
        cells, groups, _ = _layout(dataset)
        keys = {"pooled": (), "per_attack": ("attack",), "per_cell": tuple(cells[0])}[evaluation.train_on]
        scopes = {json.dumps(scope := {key: cell[key] for key in keys}): scope for cell in cells}.values()
        splits: list[Any] = [*self.splits, *others]
        fits = []
        for (label, given), split in itertools.product(experiment.contestants.items(), splits):
            tests = others["transfer"] if split in others else {}
            training = [dataset, *(others[split].values() if split == "retrained" else ())]
            identity = " ".join(data.identity for data in (*training, *tests.values()))
            spec, folds = given.model_copy(update={"name": label}), Split(split, evaluation.folds).count(groups)
            common = (
                tuple(data.folder for data in training),
                identity,
                experiment.task,
                spec,
                evaluation,
                self.plugins,
            )
            for fold, repeat, scope in itertools.product(range(folds), range(evaluation.seeds), scopes):
                is_kept = (split, fold, repeat) == (splits[0], 0, 0) and label != "majority"
                folder = (
                    models / _file_name(label) / _file_name("-".join(map(str, scope.values()))) if is_kept else None
                )
                fits.append(Fit(*common, split, fold, repeat, scope, folder, {n: t.folder for n, t in tests.items()}))
        return fits


def _read_published(path: Path) -> pd.DataFrame:
    cells = read_cells(path, ["detector"]).rename(columns=str.lower)
    if missing := {"attack", "attacker_ratio", "metric", "value"} - set(cells.columns):
        raise InputError(f"{path} lacks the columns {', '.join(sorted(missing))}")
    mark = decimal_mark(cells)
    return pd.DataFrame({name: typed(cells[name], mark)[0] for name in cells.columns})


def _layout(source: Dataset | Plan) -> tuple[list[dict[str, Any]], int, SplitKind]:
    """The data's cells, if it exists yet; its number of groups; and its default split."""
    if isinstance(source, Dataset) and source.is_imported:
        described = source.manifest["source"]
        groups = (
            source.table("windows", [described["group"]], ["table"]).nunique().item() if "group" in described else 1
        )
        return [{"attack": "all"}], groups, Split.usual(groups, True, "test" in described["files"])
    scenario = source.scenario
    if not scenario.attacks:
        raise InputError("the data has only one class, as its scenario has no attacks; a detector needs both")
    if scenario.window_ends[-1] - scenario.window < scenario.warmup and not scenario.sweep:
        raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")
    if isinstance(source, Plan):
        return [], scenario.topologies, "topology"
    runs = Runs([source], attackers_lie=False)
    return [runs.cell(key) for key in runs.scored()], len(runs.topologies), "topology"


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
    plugins: Iterable[str | Path] = (),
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
        "plugins": [Path(plugin).name for plugin in experiment.plugins],
        "dataset": os.path.relpath(dataset.folder.resolve(), folder.resolve()),
        "versions": versions(),
        "fits": [{"key": f.key, "detector": f.spec.name, "split": f.split, "scope": f.scope} for f in fits],
    }


def _file_name(label: str) -> str:
    """The label itself if it is harmless, and otherwise something like it that no other label gives."""
    safe = re.sub(r"[^\w.-]+|^\.+", "_", label)[:80]
    return safe if safe == label else f"{safe.strip('_')}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
