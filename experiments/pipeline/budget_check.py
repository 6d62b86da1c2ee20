"""Refusing a budget of false incidents that the data cannot set a threshold for, before any work is done."""

from collections.abc import Iterable

import numpy as np

from ...collectors import Dataset
from ...core import InputError
from ...detectors.alarms import allowed_incidents
from ...detectors.evaluation.splits import Split, SplitKind, calibration_groups
from ...detectors.tasks.run_truth import clean_truth
from ...detectors.tasks.runs import Runs
from ...topologies import Plan
from .experiment import Evaluation

NO_BUDGET_FOR_TABLES = "evaluation.budget counts incidents per hour of flight, which an imported table does not have"


def check_budget(source: Dataset | Plan, evaluation: Evaluation, splits: Iterable[SplitKind]) -> None:
    if not evaluation.budget:
        return
    hours = _clean_hours(source)
    for kind in splits:
        split = Split(kind, evaluation.folds, evaluation.test_share, evaluation.seed)
        for fold in range(split.count(len(hours))):
            training = ~split.test_groups(len(hours), fold)
            held = calibration_groups(training, evaluation.calibration_share, evaluation.seed)
            allowed_incidents(evaluation.budget, float(hours[held].sum()))


def _clean_hours(source: Dataset | Plan) -> np.ndarray:
    """By group. Before the flights exist, each topology is taken to be one."""
    if isinstance(source, Plan):
        return np.sum([[clean_truth(own).hours for own in variant.by_topology] for variant in source.variants], axis=0)
    if source.is_imported:
        raise InputError(NO_BUDGET_FOR_TABLES)
    runs = Runs([source], attackers_lie=False)
    clean = sorted(set(runs.twins))
    return np.bincount([runs.groups[key] for key in clean], [clean_truth(runs.scenarios[key]).hours for key in clean])
