"""Training one detector, and trying a saved one on other data."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...collectors import Dataset
from ...collectors.dataset.export import OutputFile
from ...collectors.dataset.same_columns import collectors_in
from ...core import InputError, Plugin, PluginsLike, read_plugins
from ...detectors import Detector, Model, summarise
from ...detectors.alarms import AlarmRule
from ...detectors.context import Context, Rows
from ...detectors.detector import Majority
from ...detectors.evaluation.over_time import ACCUSED_ABOVE
from ...detectors.evaluation.scoring import score_detector
from ...detectors.evaluation.swarm_scores import SwarmWindows, mean_answer
from ...detectors.saving.model import check_model_folder, write_model
from ...detectors.tasks.problem import ROWS_AT_ONCE, Problem
from ...topologies import Plan, Scenario
from ..jobs.console import say
from ..jobs.generation import generate
from .experiment import DetectorSpec, Evaluation, Experiment
from .fits import build_problem, catalogue_of, problem_for_model, train_model
from .seen import seen_groups, unseen

DatasetLike = Dataset | str | Path
ModelLike = Model | str | Path


def train(
    dataset: DatasetLike,
    detector: str | Mapping[str, Any] | Any = "central",
    output: str | Path | None = None,
    *,
    task: str = "detect",
    also: Iterable[DatasetLike] = (),
    evaluation: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> Model:
    """Fit one detector on all topologies of `dataset`, and save it in the folder `output` if given.

    `detector` is a name, a mapping with `type` and options, a `Detector`, or a scikit-learn classifier.
    `also` are further simulated datasets to train on.
    `evaluation` holds keys of an experiment's section of that name, such as `clients` or `seed`.
    With a `budget`, a share of the topologies is not trained on, and sets the threshold that is saved with the model.
    """
    plugins = read_plugins(plugins)
    catalogue = catalogue_of(plugins)
    if not isinstance(detector, str | Mapping):
        name = type(detector).__name__.lower()
        catalogue.detectors[name], catalogue.own_classes = detector, [*catalogue.own_classes, type(detector)]
        detector = name
    settings = Experiment.parse({"task": task, "detectors": detector, "evaluation": evaluation})
    spec: DetectorSpec = settings.detectors[0]
    if spec.unseen_attacks:
        raise InputError("unseen_attacks trains and scores several models, so it belongs in an experiment for `run`")
    catalogue.make(spec.type, spec.settings)
    if output:
        check_model_folder(Path(output))
    dataset = Dataset.of(dataset)
    problem = build_problem([dataset, *map(Dataset.of, also)], settings.task, settings.evaluation, plugins)
    model = train_model(dataset, problem, problem.trials, problem.trainable, spec, settings.evaluation, catalogue)[0]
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
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """Score `model` on flights that it has not seen, and return rows like those of `results.csv`.

    With `fresh`, that many new topologies are flown from the scenario of `dataset` or else of the
    model's training data, by default on the same engine.
    """
    plugins = read_plugins(plugins)
    model = open_model(model, plugins)
    if fresh is None:
        if dataset is None:
            raise InputError("give a dataset to evaluate on, or --fresh N to fly new topologies")
        return summarise(score_model(model, Dataset.of(dataset), include_seen, plugins))
    described = Dataset.of(dataset).stored_scenario if dataset else model.card.scenario
    if not described:
        raise InputError("--fresh needs simulated data, and this is an imported table")
    # What a model or dataset says of plug-ins is never acted on.
    scenario = Scenario.parse(described | {"plugins": [], "topologies": fresh} | ({"engine": engine} if engine else {}))
    with tempfile.TemporaryDirectory() as folder:
        flown = generate(Plan(unseen(with_collectors_of(model, scenario), model), plugins), Path(folder), jobs)
        return summarise(score_model(model, flown, plugins=plugins))


def with_collectors_of(model: Model, scenario: Scenario) -> Scenario:
    """`scenario` with the collectors of the model's training data, so that its flights can be scored."""
    wanted = collectors_in(model.card.scenario)
    own = [spec.model_dump() for spec in scenario.collectors if all(spec.type != entry["type"] for entry in wanted)]
    return scenario.changed({"collectors": [*wanted, *own]}) if wanted else scenario


def score_model(
    model: Model, dataset: Dataset, include_seen: bool = False, plugins: tuple[Plugin, ...] = ()
) -> pd.DataFrame:
    """Scores per topology, with those of `majority`."""
    problem, detector = problem_for_model(model, dataset, Evaluation.parse(model.card.evaluation), plugins)
    seen = seen_groups(model, problem) & (not include_seen)
    if seen.all():
        what, way = "every flight in this dataset, or on its near copy from the same seed", "--fresh N, another seed"
        what, way = ("most rows of this table", "another table") if dataset.is_imported else (what, way)
        raise InputError(
            f"the model was trained on {what}, so its scores would flatter it; use {way}, or --include-seen"
        )
    if seen.any() and not dataset.is_imported:
        say(f"left out {seen.sum()} of {len(seen)} topologies, which the model was trained on (see --include-seen)")
    side = ~seen[problem.group]
    contestants: dict[str, Detector] = {model.card.detector: detector}
    # The first release did not record it. In simulated data it is always the benign class.
    if (majority := model.card.majority if dataset.is_imported else model.card.majority or 0) is not None:
        chance = contestants["majority"] = Majority()
        chance.answer_ = np.eye(len(problem.classes))[majority]
    rule = None if dataset.is_imported else model.card.alarm
    # Like any constant score, that of `majority` gets a threshold that it never passes.
    rules = {"majority": rule and rule.model_copy(update={"threshold": 1.0}), model.card.detector: rule}
    keys = {"task": problem.task.name, "split": "seen" if include_seen else "unseen"}
    return pd.DataFrame(
        {"detector": label} | keys | score.as_row() | {"engine": dataset.engine, "dataset": dataset.identity}
        for label, contestant in contestants.items()
        for score in score_detector(contestant, problem, problem.trials, side, rules[label]).records
    )


def predict(
    model: ModelLike,
    dataset: DatasetLike,
    output: str | Path | None = None,
    *,
    reported: bool | None = None,
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """The model's `score` (its belief in an attack) and `prediction` for each row.

    A model with a threshold adds `swarm_score` and `alarm`. One that names attackers adds its `suspicion` of the row's
    node, whether that is `accused`, and if so the `reason`.
    Rows are as they were recorded, or with `reported` as the nodes report them, the attackers' lies included.
    That is the default for a frozen dataset that carries lies, so that the result is fit for `score`.
    The result is also written to `output`, a `.csv` or `.parquet` file.
    """
    model, dataset, file = open_model(model, plugins), Dataset.of(dataset), OutputFile(output) if output else None
    rule = None if dataset.is_imported else model.card.alarm
    reported = dataset.carries_lies if reported is None else reported
    evaluation = Evaluation(attackers_lie=reported, over_swarm=bool(rule and model.card.evaluation.get("over_swarm")))
    problem, detector = problem_for_model(model, dataset, evaluation, read_plugins(plugins))
    by_name = np.argsort(problem.run_names, kind="stable").tolist()
    batches = map(problem.rows_of_runs, problem.batches([run] for run in by_name))
    table = pd.concat([_predicted(model, detector, problem, rows, rule) for rows in batches], ignore_index=True)
    if file:
        file.write(table.iloc[first : first + ROWS_AT_ONCE] for first in range(0, len(table), ROWS_AT_ONCE))
    return table


def _predicted(model: Model, detector: Detector, problem: Problem, rows: Rows, rule: AlarmRule | None) -> pd.DataFrame:
    """For the rows of some whole runs, in the order of the runs' names."""
    X, context = problem.present(rows, np.ones(len(problem.y), bool))
    # A threshold was set on the mean of the members, to the last digit.
    answer = mean_answer(detector.predict_members(X, context)) if rule else detector.predict_proba(X, context)
    table = problem.describe(rows).assign(
        score=1 - answer[:, 0],
        prediction=pd.Categorical.from_codes(answer.argmax(axis=1), pd.Index(problem.classes)),
    )
    if len(model.card.classes) > 2:
        table[[f"p_{name}" for name in model.card.classes]] = answer[:, : len(model.card.classes)]
    if rule:
        by_moment = SwarmWindows(problem).scores(rows, 1 - answer[:, 0], rule.smoothing)
        table["swarm_score"] = by_moment[problem.moment[rows]]
        table["alarm"] = table["swarm_score"] > rule.threshold
    table = table.assign(**_accusations(detector, X, context))
    return table.iloc[np.argsort(np.array(problem.run_names).argsort().argsort()[context.run], kind="stable")]


def _accusations(detector: Detector, X: pd.DataFrame, context: Context) -> dict[str, Any]:
    if (suspicion := detector.suspicion(X, context)) is None:
        return {}
    accused, reasons = (suspicion > ACCUSED_ABOVE) & (context.node > 0), np.full(len(X), "", object)
    if accused.any():
        reasons[accused] = detector.reasons(X, context, np.flatnonzero(accused))
    return {"suspicion": suspicion, "accused": accused, "reason": reasons}


def open_model(model: ModelLike, plugins: PluginsLike = ()) -> Model:
    return model if isinstance(model, Model) else Model.load(model, catalogue_of(read_plugins(plugins)).own_classes)
