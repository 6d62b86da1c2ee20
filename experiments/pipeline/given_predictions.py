"""Scoring predictions that were made elsewhere, by the rules that a dataset was frozen with."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...collectors import Dataset
from ...collectors.dataset.reader import SPLITS
from ...core import InputError
from ...core.errors import NeedsOption
from ...core.tables.cell_types import decimal_mark, typed
from ...core.tables.reading import joined, read_files
from ...detectors import summarise
from ...detectors.context import Rows
from ...detectors.evaluation.over_time import ACCUSED_ABOVE
from ...detectors.evaluation.scoring import Scores, score_alarms, score_naming, score_verdicts
from ...detectors.evaluation.swarm_scores import SwarmWindows, clean_runs
from ...detectors.tasks.problem import Problem
from ...detectors.tasks.runs import LARGEST_SWARM
from .experiment import Evaluation
from .fits import build_problem

NEEDED, OPTIONAL = ("run", "time", "score"), ("node", "suspicion")
TIME_DIGITS = 3


def score(dataset: Dataset | str | Path, predictions: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Score `predictions` on a frozen dataset's test runs, and return the swarm's rows of `results.csv`.

    They have the columns `run`, `time` and `score`, which is higher under attack, for every window of the test runs
    and of the clean calibration runs. With `node` there is a row per node, the swarm's score is their mean, and
    `suspicion`, from 0 to 1, may say who attacks. Rows of other runs are ignored.
    """
    dataset = Dataset.of(dataset)
    if dataset.evaluation is None:
        raise InputError(
            f"{dataset.folder} does not carry its split and rules; `fanetlab freeze` adds them to a simulated "
            "dataset that is not frozen yet"
        )
    evaluation = Evaluation.parse(dataset.evaluation)
    name = "predictions" if isinstance(predictions, pd.DataFrame) else str(predictions)
    given = _read(predictions, name)
    problem = build_problem([dataset], "detect", evaluation)
    roles = pd.read_csv(io.BytesIO(dataset.frozen_file(SPLITS))).set_index("run")["role"].loc[problem.run_names]
    test, held = ((roles == role).to_numpy()[problem.run] for role in ("test", "calibration"))
    trials = [trial for trial in problem.trials if test[trial.node_rows].any()]
    if not trials:
        raise InputError(f"{dataset.folder} has no test runs, as all of its runs share their flights")
    calibration, windows = list(clean_runs(problem, problem.trials, held)), SwarmWindows(problem)
    rows = np.union1d(np.flatnonzero(test), problem.rows_of_runs(calibration))
    rows = rows if "node" in given else rows[problem.node[rows] == 0]
    given = given.iloc[_positions(given, windows, rows, name)]

    scores, beliefs = Scores(), _numbers(given, "score", name, is_share=not evaluation.budget)
    if evaluation.budget:
        swarm, clean = windows.scores(rows, beliefs, evaluation.smoothing), clean_runs(problem, problem.trials, test)
        rule = windows.calibrated(swarm, calibration, evaluation.budget, evaluation.smoothing)
        score_alarms(scores, windows, trials, clean, test, swarm, rule)
        if "suspicion" in given:
            judged = test[rows] & (problem.node[rows] > 0)
            suspicion = _numbers(given.loc[judged], "suspicion", name, is_share=True)
            score_naming(scores, problem, trials, clean, rows[judged][suspicion > ACCUSED_ABOVE])
    else:
        swarm = windows.scores(rows, beliefs, 1)
        score_verdicts(scores, problem, trials, test, swarm, swarm > 0.5)
    keys = {"detector": Path(name).stem, "task": "detect", "split": "holdout"}
    return summarise(scores.table().assign(**keys, engine=dataset.engine, dataset=dataset.identity))


def _read(predictions: pd.DataFrame | str | Path, name: str) -> pd.DataFrame:
    """The columns that matter: `run` as text, and the others as numbers."""
    try:
        if not isinstance(predictions, pd.DataFrame):
            predictions = joined(list(read_files(Path(predictions), ["run"], "utf-8", None, numbers_but=["run"])))
        cells = predictions.reset_index([key for key in predictions.index.names if key and key not in predictions])
        cells = cells.rename(columns=lambda column: str(column).strip().lower()).reset_index(drop=True)
        if missing := [column for column in NEEDED if column not in cells]:
            raise InputError(f"{name} lacks the column `{missing[0]}`; it needs run, time and score")
        cells = cells.loc[:, cells.columns.isin([*NEEDED, *OPTIONAL])]
        if not cells.columns.is_unique:
            raise InputError(f"{name} has two columns called `{cells.columns[cells.columns.duplicated()][0]}`")
        if "suspicion" in cells and "node" not in cells:
            raise InputError(f"{name} has `suspicion`, but no column `node` to say of whom")
        runs = cells.pop("run").astype(str).str.strip()
        mark = decimal_mark(cells)
    except NeedsOption as error:
        raise InputError(f"{error.problem}; {error.remedy_in_file}") from None
    numbers = {column: pd.to_numeric(typed(cells[column], mark)[0], errors="coerce") for column in cells.columns}
    return pd.DataFrame({"run": runs, **numbers})


def _positions(given: pd.DataFrame, windows: SwarmWindows, rows: Rows, name: str) -> Rows:
    """Where each of the problem's `rows` is in `given`."""
    problem = windows.problem
    known = pd.MultiIndex.from_arrays([np.array(problem.run_names)[windows.run], windows.time.round(TIME_DIGITS)])
    moment = known.get_indexer(pd.MultiIndex.from_arrays([given["run"], given["time"].round(TIME_DIGITS)]))
    node = given["node"].to_numpy() if "node" in given else np.zeros(len(given))
    keys = np.where((moment >= 0) & (node >= 0) & (node < LARGEST_SWARM), moment * LARGEST_SWARM + node, -1)
    row = pd.Index(problem.moment.astype(float) * LARGEST_SWARM + problem.node).get_indexer(pd.Index(keys))
    if (row < 0).any():
        raise InputError(f"{name} has rows that the dataset does not have: {_examples(given.loc[row < 0])}")
    if (is_repeat := pd.Index(row).duplicated()).any():
        hint = "" if "node" in given else "; if they are of different nodes, add the column `node`"
        raise InputError(f"{name} has rows that repeat an earlier one: {_examples(given.loc[is_repeat])}{hint}")
    position = np.full(len(problem.y), -1)
    position[row] = np.arange(len(row))
    if len(missing := rows[position[rows] < 0]):
        raise InputError(
            f"{name} lacks rows: {_examples(_described(problem, missing, given))}. It needs every window, the "
            "warm-up's too, of the test runs and of the clean calibration runs in splits.csv"
        )
    return position[rows]


def _described(problem: Problem, rows: Rows, like: pd.DataFrame) -> pd.DataFrame:
    return problem.describe(rows).drop(columns=[] if "node" in like else ["node"])


def _examples(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    node = f", node {first['node']:g}" if "node" in rows else ""
    more = f", and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f"run {str(first['run'])[:80]!r}{node} at time {first['time']:g}{more}"


def _numbers(given: pd.DataFrame, column: str, name: str, is_share: bool) -> NDArray[Any]:
    values = given[column].to_numpy(np.float64)
    if not (is_fine := (values >= 0) & (values <= 1) if is_share else np.isfinite(values)).all():
        wanted = "a number from 0 to 1" if is_share else "a finite number"
        raise InputError(f"{name}: `{column}` must be {wanted}, and is not in {_examples(given.loc[~is_fine])}")
    return values
