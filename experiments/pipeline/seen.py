"""Telling the data that a model was trained on from new data."""

import contextlib
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core import InputError
from ...detectors import Model
from ...detectors.tasks.problem import Mask, Problem
from ...detectors.tasks.runs import draws_of
from ...topologies import Scenario, build_topology

MOST_SEEDS = 50
SKETCHED_ROWS = 2048


def trained_on(model: Model) -> set[str]:
    """The fingerprints and the random draws of its training flights."""
    marks = set(model.card.trained_on)
    if model.card.scenario and not any(mark.startswith("seed ") for mark in marks):
        # A card of the first release has only fingerprints; flying its scenario's openings again finds their draws.
        scenario = Scenario.parse(model.card.scenario)
        for values in itertools.product(*scenario.sweep.values()):
            variant = scenario.changed({"sweep": {}} | dict(zip(scenario.sweep, values, strict=True)))
            with contextlib.suppress(InputError):  # its file of flights is elsewhere
                marks |= {draws for draws, fingerprint in _openings(variant) if fingerprint in marks}
    return marks


def seen_groups(model: Model, problem: Problem) -> Mask:
    """By group: whether the model trained on its flights, on others from the same draws, or on most of its rows."""
    marks = trained_on(model)
    seen = np.array([bool(own & marks) for own in problem.fingerprints])
    if problem.is_table and model.card.row_sketch:
        sketch = np.frombuffer(bytes.fromhex(model.card.row_sketch), "<u8")
        for trial in problem.trials:
            hashes = _row_hashes(problem, trial.node_rows, model.detector.columns_)
            sample = hashes[hashes <= sketch[-1]]
            seen[problem.group[trial.node_rows]] |= np.isin(sample, sketch).sum() > len(sample) / 2
    return seen


def row_sketch(problem: Problem, side: Mask) -> str:
    """The lowest hashes of a table's training rows: a sample by which a trimmed or extended copy is known.

    Empty if most rows have a double, as new data would then repeat them too.
    """
    hashes = _row_hashes(problem, np.flatnonzero(side), problem.features)
    return hashes[:SKETCHED_ROWS].astype("<u8").tobytes().hex() if len(hashes) > side.sum() / 2 else ""


def _row_hashes(problem: Problem, rows: NDArray[np.intp], columns: Sequence[str]) -> NDArray[np.integer]:
    values = pd.DataFrame(problem.X, columns=problem.features, copy=False)[list(columns)]
    return np.unique(pd.util.hash_pandas_object(values, index=False).to_numpy()[rows])


def unseen(scenario: Scenario, model: Model, keep_seed: bool = False) -> Scenario:
    """The scenario under the next seed, or with `keep_seed` its own, that gives no flight that the model knows."""
    scenario = scenario.changed({"sweep": {key: values for key, values in scenario.sweep.items() if key != "seed"}})
    marks = trained_on(model)
    for step in range(0 if keep_seed else 1, MOST_SEEDS):
        if all(marks.isdisjoint(opening) for opening in _openings(scenario.reseeded(step))):
            return scenario.reseeded(step)
    raise InputError("this scenario's flights are the same under every seed, so there are no fresh ones")


def _openings(scenario: Scenario) -> list[tuple[str, str]]:
    """Each topology's draws and fingerprint."""
    opening = scenario.model_copy(update={"duration": 1})
    return [(draws_of(scenario.seed, n), build_topology(opening, n).fingerprint) for n in range(scenario.topologies)]
