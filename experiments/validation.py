"""Training one detector, and trying a saved one on other data."""

import itertools
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..attacks import InputError, Plugin
from ..collectors import Dataset
from ..collectors.table_files import write_table
from ..detectors import Catalogue, Detector, Model, summarise
from ..detectors.detector import Majority
from ..detectors.prepared import Prepared
from ..detectors.problem import UNSCORED, Problem
from ..detectors.saved_model import check_model_folder, write_model
from ..detectors.scoring import score_detector
from ..topologies import Plan, Scenario, build_topology
from .console import say
from .experiment import DetectorSpec, Evaluation, Experiment
from .fits import catalogue_of, pose, train_model
from .generation import generate

DatasetLike = Dataset | str | Path
ModelLike = Model | str | Path


def train(
    dataset: DatasetLike,
    detector: str | Mapping[str, Any] | Any = "central",
    output: str | Path | None = None,
    *,
    task: str = "detect",
    evaluation: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
) -> Model:
    """Fit one detector on all topologies of `dataset`, and save it in the folder `output` if given.

    `detector` is a name, a mapping with `type` and options, a `Detector`, or a scikit-learn classifier.
    `evaluation` holds keys of an experiment's section of that name, such as `clients` or `seed`.
    """
    catalogue = catalogue_of(map(Plugin.read, plugins))
    if not isinstance(detector, str | Mapping):
        name = type(detector).__name__.lower()
        catalogue.detectors[name], catalogue.own_classes = detector, [*catalogue.own_classes, type(detector)]
        detector = name
    settings = Experiment.parse({"task": task, "detectors": detector, "evaluation": evaluation})
    spec: DetectorSpec = settings.detectors[0]
    catalogue.make(spec.type, spec.options)
    if output:
        check_model_folder(Path(output))
    dataset = _opened(dataset)
    problem = pose(dataset, settings.task, settings.evaluation)
    everything = np.ones(len(problem.y), bool)
    model = train_model(dataset, problem, problem.trials, everything, spec, settings.evaluation, catalogue)[0]
    if output:
        write_model(Path(output), model.files(catalogue.own_classes))
    return model


def evaluate(
    model: ModelLike,
    dataset: DatasetLike | None = None,
    *,
    fresh: int | None = None,
    include_seen: bool = False,
    engine: str | None = None,
    jobs: int | None = None,
    plugins: Iterable[str | Path] = (),
) -> pd.DataFrame:
    """Score `model` on flights that it has not seen, and return rows like those of `results.csv`.

    With `fresh`, that many new topologies are flown from the scenario of `dataset` or else of the
    model's training data, by default on the same engine.
    """
    plugins = list(plugins)
    model = _loaded(model, catalogue_of(map(Plugin.read, plugins)))
    if fresh is None:
        if dataset is None:
            raise InputError("give a dataset to evaluate on, or --fresh N to fly new topologies")
        return summarise(score_model(model, _opened(dataset), include_seen))
    described = _opened(dataset).manifest.get("scenario") if dataset else model.card.get("scenario")
    if not described:
        raise InputError("--fresh needs simulated data, and this is an imported table")
    # What a model or dataset says of plug-ins is never acted on.
    scenario = Scenario.parse(described | {"plugins": [], "topologies": fresh} | ({"engine": engine} if engine else {}))
    with tempfile.TemporaryDirectory() as folder:
        flown = generate(Plan(_unseen(scenario, set(model.card["trained_on"])), plugins), Path(folder), jobs)
        return summarise(score_model(model, flown))


def score_model(model: Model, dataset: Dataset, include_seen: bool = False) -> pd.DataFrame:
    """Scores per topology, with those of `majority`."""
    problem, detector = _for_model(model, dataset, Evaluation.parse(model.card.get("evaluation", {})))
    seen = np.array([not include_seen and bool(own & set(model.card["trained_on"])) for own in problem.fingerprints])
    if seen.all():
        raise InputError(
            "the model was trained on every flight in this dataset, so its scores would flatter it; "
            "use --fresh N, another seed, or --include-seen"
        )
    if seen.any():
        say(f"left out {seen.sum()} of {len(seen)} topologies, which the model was trained on (see --include-seen)")
    side = ~seen[problem.group]
    rows, weight = problem.rows_of(problem.trials, side)
    X, context = problem.present(rows, side, weight)
    chance = Prepared(Majority(), len(problem.classes)).fit(X, problem.y[rows], context)
    contestants: dict[str, Detector] = {model.card["detector"]: detector, "majority": chance}
    keys = {"task": problem.task, "split": "seen" if include_seen else "unseen"}
    return pd.DataFrame(
        {"detector": label} | keys | record | {"engine": dataset.engine, "dataset": dataset.identity}
        for label, contestant in contestants.items()
        for record in score_detector(contestant, problem, problem.trials, side).records
    )


def predict(
    model: ModelLike,
    dataset: DatasetLike,
    output: str | Path | None = None,
    *,
    plugins: Iterable[str | Path] = (),
) -> pd.DataFrame:
    """The model's `score` (its belief in an attack) and `prediction` for each row as it was recorded.

    The result is also written to `output`, as Parquet if that ends in `.parquet` and otherwise as CSV.
    """
    model, dataset = _loaded(model, catalogue_of(map(Plugin.read, plugins))), _opened(dataset)
    problem, detector = _for_model(model, dataset, Evaluation(attackers_lie=False))
    names = np.array(problem.run_names)
    rows = np.argsort(names.argsort().argsort()[problem.run], kind="stable")
    answer = detector.predict_proba(*problem.present(rows, np.ones(len(rows), bool)))
    table = problem.describe(rows).assign(
        score=1 - answer[:, 0],
        prediction=pd.Categorical.from_codes(answer.argmax(axis=1), pd.Index(problem.classes)),
    )
    if len(model.card["classes"]) > 2:
        table[[f"p_{name}" for name in model.card["classes"]]] = answer[:, : len(model.card["classes"])]
    if output:
        write_table(Path(output), [table])
    return table


def _opened(dataset: DatasetLike) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else Dataset(dataset)


def _loaded(model: ModelLike, catalogue: Catalogue) -> Model:
    return model if isinstance(model, Model) else Model.load(model, catalogue.own_classes)


def _for_model(model: Model, dataset: Dataset, evaluation: Evaluation) -> tuple[Problem, Prepared]:
    """The dataset in the model's terms. Classes that the model never met come last, and it never names them."""
    problem = pose(dataset, model.card["task"], evaluation)
    if missing := [name for name in model.detector.columns_ if name not in problem.features]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise InputError(f"the dataset has other columns than the model: it lacks {', '.join(missing[:5])}{more}")
    known = model.card["classes"]
    classes = [*known, *(name for name in problem.classes[1:] if name not in known)]
    renumbered = np.array([0, *(classes.index(name) for name in problem.classes[1:]), UNSCORED], np.int16)
    return replace(problem, classes=classes, y=renumbered[problem.y]), model.detector.with_classes(len(classes))


def _unseen(scenario: Scenario, seen: set[str]) -> Scenario:
    """The same scenario under the next seed that gives none of the `seen` flights."""
    scenario = scenario.changed({"sweep": {key: values for key, values in scenario.sweep.items() if key != "seed"}})
    for step in itertools.count(1):
        candidate = scenario.changed({"seed": (scenario.seed + 1_000_003 * step) % 2**63})
        opening = candidate.model_copy(update={"duration": 1})
        if not any(build_topology(opening, n).fingerprint in seen for n in range(scenario.topologies)):
            return candidate
        if step > len(seen):
            break
    raise InputError("this scenario's flights are the same under every seed, so there are no fresh ones")
