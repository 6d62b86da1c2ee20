"""The contract that every detector must keep, as a test."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..collectors import FEATURE_NAMES, LINK_FEATURE_NAMES
from ..core import InputError
from .catalogue import as_detector
from .detector import Detector
from .evaluation.fitting import fit_detector
from .methods.central import Central
from .saving.card import ModelCard
from .saving.model import Model, write_model
from .tasks.catalogue import task_named
from .tasks.problem import Problem, Trial

GROUPS, NODES, WINDOWS = 4, 6, 40


def planted_problem(classes: int = 2, seed: int = 0) -> Problem:
    """Counts in the shape of a real dataset, where each attack raises a few features far above their noise.

    The last node attacks, and all others report that it passes no data on.
    """
    rng, runs = np.random.default_rng(seed), GROUPS * classes
    run, window, node = (axis.ravel() for axis in np.indices((runs, WINDOWS, NODES), np.int32))
    y, group, rows = (run % classes).astype(np.int16), run // classes, np.arange(len(run), dtype=np.int32)
    raised = np.arange(len(FEATURE_NAMES)) // 4 == y[:, None]
    trials = []
    for attacked in np.flatnonzero(np.arange(runs) % classes).tolist():
        clean = attacked - attacked % classes
        own = np.flatnonzero((run == clean) | (run == attacked))
        cell = {"attack": f"attack{attacked % classes}", "attacker_ratio": 0.1}
        swarm, pair = own[node[own] == 0], (clean, attacked)
        trials.append(Trial(cell, attacked // classes, own, swarm, pair, 0.0, 5.0, clean_rows=own[run[own] == clean]))
    return Problem(
        task=task_named("detect" if classes == 2 else "classify"),
        classes=["none", *(f"attack{n}" for n in range(1, classes))],
        features=list(FEATURE_NAMES),
        X=rng.poisson(5 + 15 * (raised & (y > 0)[:, None])).astype(np.float32),
        y=y,
        run=run,
        node=node,
        time=5.0 * (window + 1),
        group=group,
        client=group * NODES + node,
        previous=np.where(window > 0, rows - NODES, rows),
        moment=run * WINDOWS + window,
        draw=group * WINDOWS + window,
        trials=trials,
        run_names=[str(n) for n in range(runs)],
        topologies=list(range(GROUPS)),
        fingerprints=[{str(n)} for n in range(GROUPS)],
        clients=[np.arange(n * NODES, (n + 1) * NODES, dtype=np.int32) for n in range(GROUPS)],
        federation=None,
        links=lambda run: _planted_links(np.random.default_rng([seed, run]), is_attacked=run % classes > 0),
        is_attacker=(y > 0) & (node == NODES - 1),
    )


def _planted_links(rng: np.random.Generator, is_attacked: bool) -> pd.DataFrame:
    window, node, neighbour = np.nonzero(np.broadcast_to(~np.eye(NODES, dtype=bool), (WINDOWS, NODES, NODES)))
    counts = {name: rng.poisson(5, len(node)) for name in LINK_FEATURE_NAMES}
    counts["data_passed_on"] = counts["data_given"] * ~(is_attacked & (neighbour == NODES - 1))
    counts["data_given"] = counts["data_given"] + counts["data_failed"]
    return pd.DataFrame({"node": node, "neighbour": neighbour, "time": 5.0 * (window + 1)} | counts)


def check_detector(detector: Any, own_classes: Iterable[type] = ()) -> None:
    """Raise `AssertionError` unless `detector` keeps the contract.

    It may be a `Detector`, a scikit-learn classifier or outlier detector, or the class of a torch model. It must
    learn an easy task with two classes and, unless it refuses `classify`, with three. It must repeat itself, leave
    its input alone, not use the future, and predict the same after saving and loading.
    `own_classes` are further classes that it holds.
    """
    own_classes = [*own_classes, detector if isinstance(detector, type) else type(detector)]
    if isinstance(detector, type):
        detector = detector() if hasattr(detector, "fit") else Central(model=detector)
    detector = as_detector(detector)
    model = getattr(detector, "model", None)
    own_classes += [
        kind for kind in (model.get("type") if isinstance(model, dict) else model,) if isinstance(kind, type)
    ]

    for classes in (3, 2) if _classifies(detector) else (2,):
        problem = planted_problem(classes)
        test = problem.group == 0
        fitted = fit_detector(detector, problem, problem.trials, ~test)[0]
        rows = np.flatnonzero(test)
        X, context = problem.present(rows, test)
        answer = fitted.predict_proba(X, context)
        accuracy = np.mean(answer.argmax(axis=1) == problem.y[rows])
        # Without labels, nothing says which few features matter: a sound isolation forest scores about 0.7.
        enough = 0.6 if detector.clean_only else 0.8
        _require(accuracy > enough, f"it scores only {accuracy:.2f} on an easy task with {classes} classes")
        _require(np.array_equal(X, problem.X[rows]), "predict_proba changes X")
        if classes == 3:
            continue
        again = fit_detector(detector, problem, problem.trials, ~test)[0].predict_proba(X, context)
        _require(
            np.allclose(answer, again, atol=1e-6),
            "fitting it twice gives other answers; draw from its `seed`",
        )
        early = test & (problem.time <= problem.time.max() / 2)
        first_half = problem.present(np.flatnonzero(early), early)
        so_far = fitted.predict_proba(*first_half)
        _require(np.allclose(answer[early[rows]], so_far, atol=1e-4), "its answer for a row depends on later rows")
        if (suspicion := fitted.suspicion(X, context)) is not None:
            then: Any = fitted.suspicion(*first_half)
            _require(np.allclose(suspicion[early[rows]], then, atol=1e-4), "its suspicion depends on later rows")
            fitted.reasons(X, context, np.argsort(suspicion)[-NODES:])
        card = ModelCard(
            detector=type(detector).__name__, task=problem.task.name, classes=problem.classes, features=problem.features
        )
        with tempfile.TemporaryDirectory() as folder:
            write_model(Path(folder), Model(fitted, card).files(own_classes))
            loaded = Model.load(folder, own_classes).detector.predict_proba(X, context)
        _require(np.allclose(answer, loaded, atol=1e-5), "it answers differently after saving and loading")


def _classifies(detector: Detector) -> bool:
    try:
        detector.check_task("classify")
    except InputError:
        return False
    return True


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(f"the detector fails its check: {otherwise}")
