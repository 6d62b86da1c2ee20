"""One unit of an experiment: train one model and score it. Units run in workers, and each result is kept."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..attacks import InputError, Plugin, plugin_members
from ..collectors import Dataset
from ..detectors import Catalogue, Model
from ..detectors.fitting import Supply, fit_detector
from ..detectors.problem import Mask, Problem, Task, Trial
from ..detectors.scoring import score_detector
from ..detectors.splits import Split, SplitKind
from ..detectors.swarm_problem import swarm_problem
from .experiment import DetectorSpec, Evaluation
from .provenance import detector_digest, versions


def catalogue_of(plugins: Iterable[Plugin]) -> Catalogue:
    return Catalogue(plugin_members(plugins, "fanetlab.detectors"))


def pose(dataset: Dataset, task: Task, evaluation: Evaluation) -> Problem:
    return swarm_problem(dataset, task, evaluation.attackers_lie, evaluation.over_swarm)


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
    detector = catalogue.make(spec.type, spec.options, evaluation.seed + repeat)
    supply = Supply(spec.clients or evaluation.clients, spec.max_rows or evaluation.max_rows, evaluation.seed)
    fitted, seconds = fit_detector(detector, problem, trials, side, supply)
    groups = np.flatnonzero(np.bincount(problem.group[side]))
    card = {
        "detector": spec.name or spec.type,
        "options": json.loads(json.dumps(spec.model_dump(exclude_defaults=True), default=repr)),
        "task": problem.task,
        "classes": problem.classes,
        "features": problem.features,
        "trained_on": sorted(set().union(*(problem.fingerprints[group] for group in groups))),
        "evaluation": evaluation.model_dump(mode="json", include={"attackers_lie", "over_swarm", "seed"}),
        "dataset": dataset.identity,
        "engine": dataset.engine,
        "scenario": dataset.manifest.get("scenario"),
        "versions": versions(),
    }
    return Model(fitted, card), seconds


@dataclass(frozen=True)
class Fit:
    dataset: Path
    identity: str
    task: Task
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

    @cached_property
    def key(self) -> str:
        """Changes with anything that could change the result."""
        decides = [
            self.identity,
            self.task,
            self.spec.model_dump(exclude={"name"}),
            self.evaluation.model_dump(exclude={"split", "seeds"}),
            [plugin.digest() for plugin in self.plugins],
            [self.split, self.fold, self.repeat, self.scope],
            detector_digest(),
        ]
        return hashlib.sha256(json.dumps(decides, sort_keys=True, default=repr).encode()).hexdigest()[:20]

    def __str__(self) -> str:
        return " ".join([self.spec.name, *map(str, self.scope.values()), f"({self.split} {self.fold + 1})"])


@lru_cache(maxsize=1)
def _posed(folder: Path, identity: str, task: Task, evaluation_json: str) -> tuple[Dataset, Problem]:
    dataset = Dataset(folder)
    return dataset, pose(dataset, task, Evaluation.model_validate_json(evaluation_json))


def carry_out(fit: Fit) -> tuple[dict[str, Any], dict[str, bytes] | str | None]:
    """The outcome as plain data; and the model's files, or why there are none."""
    evaluation, catalogue = fit.evaluation, catalogue_of(fit.plugins)
    dataset, problem = _posed(fit.dataset, fit.identity, fit.task, evaluation.model_dump_json())
    trials = [trial for trial in problem.trials if fit.scope.items() <= trial.cell.items()]
    test = Split(fit.split, evaluation.folds, evaluation.test_share, evaluation.seed).test_side(problem, fit.fold)
    model, seconds = train_model(dataset, problem, trials, ~test, fit.spec, evaluation, catalogue, fit.repeat)
    scores = score_detector(model.detector, problem, trials, test)
    outcome = {
        "scores": scores.records,
        "costs": {"training_seconds": seconds, "microseconds_per_row": scores.microseconds_per_row}
        | model.detector.costs(),
        "tallies": {level: {name: part.tolist() for name, part in of.items()} for level, of in scores.tallies.items()},
        "classes": problem.classes,
        "findings": model.detector.findings(),
    }
    if not fit.model_folder:
        return outcome, None
    try:
        return outcome, Model(model.detector, model.card | {"fit": fit.key}).files(catalogue.own_classes)
    except InputError as error:
        return outcome | {"unsaved": True}, str(error)
