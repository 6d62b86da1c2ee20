"""Telling the data that a model was trained on from new data."""

import contextlib
import itertools

from ...core import InputError
from ...detectors import Model
from ...detectors.tasks.attackers import draws_of
from ...detectors.tasks.problem import Mask, Problem
from ...topologies import Scenario, build_topology

MOST_SEEDS = 50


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
    return problem.seen_groups(trained_on(model), model.card.row_sketch, model.detector.columns_)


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
    openings = (scenario.of_topology(n).model_copy(update={"duration": 1}) for n in range(scenario.topologies))
    return [(draws_of(scenario.seed, n), build_topology(own, n).fingerprint) for n, own in enumerate(openings)]
