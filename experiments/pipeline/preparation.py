"""From an experiment to the list of its trainings, checked before anything flies."""

import hashlib
import itertools
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from ...collectors import Dataset
from ...collectors.dataset.reader import part_path
from ...core import InputError, PluginsLike, read_plugins, source_digest
from ...core.errors import NeedsOption
from ...core.tables.cell_types import decimal_mark, typed
from ...core.tables.reading import read_cells
from ...detectors.evaluation.splits import Split, SplitKind
from ...detectors.tasks.runs import Runs
from ...topologies import Plan, load_scenario
from .budget_check import check_budget
from .experiment import Experiment
from .fits import Fit, catalogue_of, scopes_of


class Preparation:
    """An experiment that has passed every check that needs no flying or training."""

    def __init__(self, experiment: Experiment, plugins: PluginsLike = ()) -> None:
        self.experiment, scenario = experiment, load_scenario(experiment.scenario)
        names = read_plugins(experiment.plugins, plugins)
        self.plugins = read_plugins(scenario.plugins, names)
        catalogue = catalogue_of(self.plugins)
        for spec in experiment.detectors:
            catalogue.make(spec.type, spec.settings).check_task(experiment.task)
        self.published = {"published": _read_published(Path(experiment.published))} if experiment.published else {}
        self.source = Dataset(experiment.dataset) if experiment.dataset else Plan(scenario, names)
        _, self.groups, usual = _layout(self.source)
        self.splits: tuple[SplitKind, ...] = experiment.evaluation.split or (() if experiment.test_on else (usual,))
        self.others = self._plan_others(names)
        """By `transfer` or `retrained`, then by name: the datasets of `test_on` to score on and to retrain on."""
        for split in self.splits:
            Split(split, experiment.evaluation.folds).count(self.groups)
        check_budget(self.source, experiment.evaluation, (*self.splits, *(("transfer",) if self.others else ())))
        if experiment.freeze and not self._is_imported and "holdout" not in self.splits:
            raise InputError("`freeze: true` needs `evaluation.split: holdout`, as each run is given one role")
        self.withheld = self._withheld() if any(spec.unseen_attacks for spec in experiment.detectors) else {}
        """By attack: those that a model must not train on, for that one to be new to it."""

    @property
    def _is_imported(self) -> bool:
        return isinstance(self.source, Dataset) and self.source.is_imported

    def _withheld(self) -> dict[str, tuple[str, ...]]:
        if self._is_imported or not self.splits:
            raise InputError("unseen_attacks needs simulated data, and with `test_on` an evaluation.split too")
        types = {attack.name: {part.type for part in attack.parts} for attack in self.source.scenario.attacks}
        alike = {name: tuple(other for other in types if types[other] & own) for name, own in types.items()}
        if alone := [name for name in alike if len(alike[name]) == len(types)]:
            raise InputError(f"unseen_attacks: without {alone[0]} and its like, there is no attack left to train on")
        return alike

    def _plan_others(self, plugins: PluginsLike) -> dict[str, dict[str, Plan]]:
        experiment = self.experiment
        if not experiment.test_on:
            return {}
        if experiment.evaluation.train_on != "pooled" or self._is_imported:
            raise InputError("test_on needs simulated data and `train_on: pooled`")
        base = self.source.scenario
        if isinstance(self.source, Dataset):  # what a dataset says of plug-ins is never acted on
            base = base.changed({"plugins": []})
        for name, changes in experiment.test_on.items():
            if base.changed(changes, f"test_on: {name}").collectors != base.collectors:
                raise InputError(
                    f"test_on: {name} cannot change `collectors`, as detectors need the same columns there"
                )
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
        scopes, identity_of = scopes_of(cells, evaluation.train_on), cache(_identity)
        splits: list[Any] = [*self.splits, *others]
        fits = []
        for (label, given), split in itertools.product(experiment.contestants.items(), splits):
            tests = others["transfer"] if split in others else {}
            training = [dataset, *(others[split].values() if split == "retrained" else ())]
            identity = " ".join(map(identity_of, (*training, *tests.values())))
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
            if given.unseen_attacks and split == splits[0]:
                flown = sorted(self.withheld.keys() & {cell["attack"] for cell in cells})
                for fold, repeat, attack in itertools.product(range(folds), range(evaluation.seeds), flown):
                    fits.append(Fit(*common, split, fold, repeat, {"attack": attack}, withheld=self.withheld[attack]))
        return fits


def _identity(dataset: Dataset) -> str:
    """Covers the rows themselves, which may have been edited since the dataset was made."""
    files = (part_path(dataset.folder, table, run) for table in ("windows", "links") for run in dataset.run_names)
    return f"{dataset.identity}-{source_digest(file for file in files if file.exists())}"


def _read_published(path: Path) -> pd.DataFrame:
    try:
        cells = read_cells(path, ["detector"]).rename(columns=str.lower)
        mark = decimal_mark(cells)
    except NeedsOption as error:
        raise InputError(f"published: {error.problem}; {error.remedy_in_file}") from None
    if missing := {"attack", "attacker_ratio", "metric", "value"} - set(cells.columns):
        raise InputError(f"{path} lacks the columns {', '.join(sorted(missing))}")
    cells = cells.assign(attack=cells["attack"].str.lower(), metric=cells["metric"].str.lower())
    return pd.DataFrame({name: typed(cells[name], mark)[0] for name in cells.columns})


def _layout(source: Dataset | Plan) -> tuple[list[dict[str, Any]], int, SplitKind]:
    """The data's cells, if it exists yet; its number of groups; and its default split."""
    if isinstance(source, Dataset) and source.is_imported:
        described = source.source
        groups = source.table("windows", [described.group], ["table"]).nunique().item() if described.group else 1
        return [{"attack": "all"}], groups, Split.usual(groups, "test" in described.files)
    scenario = source.scenario
    if not scenario.attacks:
        raise InputError("the data has only one class, as its scenario has no attacks; a detector needs both")
    is_fixed = not scenario.sweep and scenario.vary.keys().isdisjoint({"duration", "window", "warmup"})
    if is_fixed and scenario.window_ends[-1] - scenario.window < scenario.warmup:
        raise InputError("every window is warm-up, so there is nothing to score; raise duration or lower warmup")
    if isinstance(source, Plan):
        return [], scenario.topologies, "topology"
    runs = Runs([source], attackers_lie=False)
    return [runs.cell(key) for key in runs.scored()], len(runs.topologies), "topology"


def _file_name(label: str) -> str:
    """The label itself if it is harmless, and otherwise something like it that no other label gives."""
    safe = re.sub(r"[^\w.-]+|^\.+", "_", label)[:80]
    return safe if safe == label else f"{safe.strip('_')}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
