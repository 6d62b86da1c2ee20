"""One unit of an experiment: train one model and score it. Units run in workers, and each result is kept."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...collectors import Dataset
from ...collectors.dataset.same_columns import refuse_other_collectors
from ...core import InputError, Plugin, entry_point_digests, object_digest, plugin_members
from ...detectors import Catalogue, Model
from ...detectors.alarms import allowed_incidents
from ...detectors.evaluation.fitting import TrainingBudget, fit_detector
from ...detectors.evaluation.scoring import score_detector
from ...detectors.evaluation.splits import Split, SplitKind, calibration_groups
from ...detectors.evaluation.swarm_scores import calibrate, clean_hours, clean_runs
from ...detectors.preprocessing.preprocessed import Preprocessed
from ...detectors.saving.card import ModelCard
from ...detectors.tasks.catalogue import task_named
from ...detectors.tasks.problem import UNSCORED, Mask, Problem, Trial
from ..jobs.provenance import detector_digest, versions
from .budget_check import NO_BUDGET_FOR_TABLES
from .experiment import DetectorSpec, Evaluation
from .result_folder import Outcome
from .seen import seen_groups

UNSEEN_ATTACK = "unseen_attack"


def catalogue_of(plugins: Iterable[Plugin]) -> Catalogue:
    return Catalogue(plugin_members(plugins, "fanetlab.detectors"))


def build_problem(
    datasets: Sequence[Dataset], task: str, evaluation: Evaluation, plugins: tuple[Plugin, ...] = ()
) -> Problem:
    """The task on one dataset, or on several simulated ones together."""
    if not any(dataset.is_imported for dataset in datasets):
        first, *others = datasets
        for other in others:
            refuse_other_collectors(other, first.stored_scenario, not {*first.features} <= {*other.features})
        return task_named(task).on_flights(datasets, evaluation.attackers_lie, evaluation.over_swarm, plugins)
    if len(datasets) > 1:
        raise InputError("only simulated datasets can be trained on together")
    if evaluation.over_swarm:
        raise InputError("over_swarm applies to windows of simulated data, and not to a table")
    if evaluation.budget:
        raise InputError(NO_BUDGET_FOR_TABLES)
    return task_named(task).on_table(datasets[0], evaluation.keep_order_columns)


def scopes_of(cells: Sequence[dict[str, Any]], train_on: str) -> list[dict[str, Any]]:
    """For each model that is trained, the keys that its cells share."""
    keys = {"pooled": (), "per_attack": ("attack",), "per_cell": tuple(cells[0])}[train_on]
    return list({json.dumps(scope := {key: cell[key] for key in keys}): scope for cell in cells}.values())


def held_for_calibration(problem: Problem, side: Mask, evaluation: Evaluation) -> Mask:
    """The rows of the training side that are not trained on. Without a budget there are none."""
    if not evaluation.budget:
        return np.zeros(len(side), bool)
    training = np.bincount(problem.group[side], minlength=problem.groups) > 0
    return calibration_groups(training, evaluation.calibration_share, evaluation.seed)[problem.group]


def train_model(
    dataset: Dataset,
    problem: Problem,
    trials: Sequence[Trial],
    side: Mask,
    spec: DetectorSpec,
    evaluation: Evaluation,
    catalogue: Catalogue,
    repeat: int = 0,
) -> tuple[Model, float]:
    """The model, and the CPU seconds that its training took."""
    detector = catalogue.make(spec.type, spec.settings, evaluation.seed + repeat)
    rows = (spec.clients or evaluation.clients, spec.max_rows or evaluation.max_rows)
    budget = TrainingBudget(*rows, evaluation.seed, spec.select, spec.keep, evaluation.attack_skew)
    groups, held = np.flatnonzero(np.bincount(problem.group[side])), held_for_calibration(problem, side, evaluation)
    side, clean, alarm = side & ~held, {}, None
    if evaluation.budget:
        clean = clean_runs(problem, trials, held)
        allowed_incidents(evaluation.budget, clean_hours(problem, clean))  # refuse before training
    fitted, seconds = fit_detector(detector, problem, trials, side, budget)
    if evaluation.budget:
        alarm = calibrate(fitted, problem, clean, held, evaluation.budget, evaluation.smoothing)
    trained, weight = problem.rows_of(trials, side, to_train=True)
    card = ModelCard(
        detector=spec.name or spec.type,
        options=json.loads(json.dumps(spec.model_dump(exclude_defaults=True), default=repr)),
        task=problem.task.name,
        classes=problem.classes,
        features=problem.features,
        trained_on=sorted(set().union(*(problem.fingerprints[group] for group in groups))),
        row_sketch=problem.row_sketch(side),
        majority=int(np.bincount(problem.y[trained], weight / weight.sum()).round(6).argmax()),
        evaluation=evaluation.model_dump(mode="json", include={"attackers_lie", "over_swarm", "seed"}),
        alarm=alarm,
        dataset=dataset.identity,
        engine=dataset.engine,
        scenario=dataset.stored_scenario,
        versions=versions(),
    )
    return Model(fitted, card), seconds


def problem_for_model(
    model: Model, dataset: Dataset, evaluation: Evaluation, plugins: tuple[Plugin, ...] = ()
) -> tuple[Problem, Preprocessed]:
    """The dataset in the model's terms. Classes that the model never met come last, and it never names them."""
    evaluation = evaluation.model_copy(update={"keep_order_columns": True, "budget": None})
    problem = build_problem([dataset], model.card.task, evaluation, plugins)
    missing = [name for name in model.detector.columns_ if name not in problem.features]
    refuse_other_collectors(dataset, model.card.scenario, bool(missing))
    if missing:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise InputError(f"the dataset has other columns than the model: it lacks {', '.join(missing[:5])}{more}")
    if odd := [
        name for name in model.detector.columns_ if (name in problem.texts) != (name in model.detector.indicators_)
    ]:
        raise InputError(f"the column {odd[0]!r} holds text in only one of the dataset and the model's training data")
    known = model.card.classes
    classes = [*known, *(name for name in problem.classes[1:] if name not in known)]
    renumbered = np.array([0, *(classes.index(name) for name in problem.classes[1:]), UNSCORED], np.int16)
    return replace(problem, classes=classes, y=renumbered[problem.y]), model.detector.with_classes(len(classes))


@dataclass(frozen=True)
class Fit:
    datasets: tuple[Path, ...]
    identity: str
    """Of all its data."""
    task: str
    spec: DetectorSpec
    evaluation: Evaluation
    plugins: tuple[Plugin, ...]
    split: SplitKind
    fold: int
    repeat: int
    scope: dict[str, Any] = field(default_factory=dict)
    """The keys that a cell must have to be trained on and scored."""
    model_folder: Path | None = None
    """Where its model belongs, if it is one of those that are kept."""
    tests: dict[str, Path] = field(default_factory=dict)
    """Other datasets to score on, by name."""
    withheld: tuple[str, ...] = ()
    """If there are any, it trains on all attacks but these, and `scope` only says what it is scored on."""

    @property
    def split_label(self) -> str:
        return UNSEEN_ATTACK if self.withheld else self.split

    @cached_property
    def key(self) -> str:
        """Changes with anything that could change the result."""
        decides = [
            self.identity,
            self.task,
            self.spec.model_dump(exclude={"name", "unseen_attacks"}),
            self.evaluation.model_dump(exclude={"split", "seeds"}),
            [plugin.digest() for plugin in self.plugins],
            entry_point_digests("fanetlab.detectors"),
            [self.split, self.fold, self.repeat, self.scope, list(self.tests), self.withheld],
            detector_digest(),
        ]
        return hashlib.sha256(json.dumps(decides, sort_keys=True, default=object_digest).encode()).hexdigest()[:20]

    def __str__(self) -> str:
        return " ".join([self.spec.name, *map(str, self.scope.values()), f"({self.split_label} {self.fold + 1})"])


@lru_cache(maxsize=1)
def cached_problem(
    folders: tuple[Path, ...], identity: str, task: str, evaluation_json: str, plugins: tuple[Plugin, ...]
) -> tuple[Dataset, Problem]:
    datasets = [Dataset(folder) for folder in folders]
    return datasets[0], build_problem(datasets, task, Evaluation.model_validate_json(evaluation_json), plugins)


def run_fit(fit: Fit) -> tuple[Outcome, dict[str, bytes] | None]:
    """The outcome, and the model's files if it is one of those that are kept."""
    evaluation, catalogue = fit.evaluation, catalogue_of(fit.plugins)
    dataset, problem = cached_problem(fit.datasets, fit.identity, fit.task, evaluation.model_dump_json(), fit.plugins)
    trials = [trial for trial in problem.trials if fit.scope.items() <= trial.cell.items()]
    training, test = Split(fit.split, evaluation.folds, evaluation.test_share, evaluation.seed).sides(problem, fit.fold)
    taught = [trial for trial in problem.trials if trial.cell["attack"] not in fit.withheld] if fit.withheld else trials
    model, seconds = train_model(dataset, problem, taught, training, fit.spec, evaluation, catalogue, fit.repeat)
    scores = score_detector(model.detector, problem, trials, test, model.card.alarm)
    # Each of several models has false incidents of its own.
    scores.records = [score if score.weight is None else score.under(**fit.scope) for score in scores.records]
    for name, folder in fit.tests.items():
        other = Dataset(folder)
        there, detector = problem_for_model(model, other, evaluation, fit.plugins)
        if seen_groups(model, there).any():
            raise InputError(f"test_on: {name} has flights that the model was trained on")
        found = score_detector(detector, there, there.trials, there.trainable, model.card.alarm)
        scores.records += [score.under(test=name, engine=other.engine) for score in found.records]
        scores.microseconds_per_row = found.microseconds_per_row
    if not scores.records and not fit.withheld:  # its attack may have met no test topology
        raise InputError("the test side has no rows to score; raise evaluation.test_share, or add data")
    if evaluation.robustness and fit.spec.type != "majority" and not fit.tests and not fit.withheld:
        from ...detectors.evaluation.robustness import Adversary, score_robustness

        adversary = Adversary(**dict(evaluation.robustness), seed=evaluation.seed)
        trained = training & ~held_for_calibration(problem, training, evaluation)
        scores.records += score_robustness(model.detector, problem, trials, trained, test, adversary)
    files, unsaved = None, ""
    if fit.model_folder:
        try:
            files = Model(model.detector, model.card.model_copy(update={"fit": fit.key})).files(catalogue.own_classes)
        except InputError as error:
            unsaved = str(error)
    outcome = Outcome(
        scores=[score.as_row() for score in scores.records],
        costs={"training_seconds": seconds, "microseconds_per_row": scores.microseconds_per_row}
        | model.detector.costs(),
        tallies={
            level: {name: part.tolist() for name, part in tally._asdict().items()}
            for level, tally in scores.tallies.items()
        },
        classes=problem.classes,
        findings=model.detector.findings(),
        unsaved=unsaved,
        catches=scores.catches,
    )
    return outcome, files
