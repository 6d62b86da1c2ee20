"""Making a dataset publishable."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...collectors import Dataset
from ...collectors.dataset.card import write_card
from ...collectors.dataset.reader import CHECKSUMS, EVALUATION, FLIGHTS, SPLITS, part_path
from ...collectors.dataset.variants import flights_of
from ...collectors.dataset.writer import undo_unfinished_extension
from ...core import InputError, Plugin, PluginsLike, read_plugins
from ...core.files import has_keys, sole_writer, write_atomically, write_json
from ...core.tables.writing import write_table
from ...detectors.evaluation.splits import Split, calibration_groups
from ...detectors.tasks.detect import Detect
from ...detectors.tasks.runs import Runs
from .budget_check import check_budget
from .experiment import Evaluation
from .reported_tables import write_reported

RULES = {"test_share", "seed", "attackers_lie", "over_swarm"}
RULES_OF_A_BUDGET = {"budget", "calibration_share", "smoothing"}


def freeze(
    dataset: Dataset | str | Path, *, evaluation: Mapping[str, Any] | None = None, plugins: PluginsLike = ()
) -> str:
    """Make `dataset` publishable, stop it from growing, and return its content id.

    It gains folds and checksums. A simulated one also gains its flights, its rows as reported, each run's role, and
    the rules for `score`: keys of an experiment's `evaluation`, such as `budget`. `plugins` hold lies of your own.
    The id depends only on the values in the tables and on those rules, so a dataset that is made again has the same.
    """
    dataset, rules = Dataset.of(dataset), None
    if evaluation:
        rules = Evaluation.parse(evaluation, "evaluation")
        if dataset.is_imported:
            raise InputError("an imported table is frozen with its default split, and takes no evaluation")
        if set(rules.split) - {"holdout"} or rules.model_fields_set - {"split", *RULES, *RULES_OF_A_BUDGET}:
            keys = ", ".join(sorted(RULES | RULES_OF_A_BUDGET))
            raise InputError(f"a dataset is frozen with the split `holdout`, and of `evaluation` only with {keys}")
    was_frozen, dataset = Dataset(dataset.folder).manifest.content_id, frozen(dataset, rules, read_plugins(plugins))
    return _content_id(dataset, dataset.frozen_file) if was_frozen else dataset.identity  # reading checks every file


def frozen(dataset: Dataset, evaluation: Evaluation | None, plugins: tuple[Plugin, ...]) -> Dataset:
    """Without an `evaluation` it gets the default one, or keeps its own if it is frozen already."""
    folder = dataset.folder
    with sole_writer(folder):
        undo_unfinished_extension(folder)
        dataset = Dataset(folder)
        if dataset.manifest.content_id:
            if evaluation and _rules(evaluation) != dataset.evaluation:
                raise InputError(
                    f"{folder} is frozen with another evaluation ({json.dumps(dataset.evaluation)}); "
                    "to score it by other rules, set `freeze: false`, and to freeze those, make it in another folder"
                )
            return dataset
        if dataset.is_imported:
            manifest, splits = dataset.manifest, _splits_of_table(dataset)
        else:
            manifest = dataset.manifest.changed(has_reports=True)
            splits = _add_benchmark(dataset, evaluation or Evaluation(), plugins)
        write_table(folder / SPLITS, [splits])
        content_id = _content_id(Dataset(folder, manifest), lambda name: (folder / name).read_bytes())
        loose = (SPLITS, EVALUATION) if manifest.has_reports else (SPLITS,)
        sums = (
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder).as_posix()}\n"
            for file in sorted([*folder.glob("*/*.parquet"), *(folder / name for name in loose)])
        )
        write_atomically(folder / CHECKSUMS, "".join(sums))
        manifest.changed(content_id=content_id).write(folder)
        write_card(dataset := Dataset(folder))
    return dataset


def _rules(evaluation: Evaluation) -> dict[str, Any]:
    return {"split": "holdout"} | evaluation.model_dump(
        include=RULES | (RULES_OF_A_BUDGET if evaluation.budget else set())
    )


def _add_benchmark(dataset: Dataset, evaluation: Evaluation, plugins: tuple[Plugin, ...]) -> pd.DataFrame:
    """Write what a simulated dataset gains. Return each run's role, and its fold under the split `topology`."""
    if (path := dataset.folder / EVALUATION).exists() and not has_keys(path, *RULES):
        raise InputError(f"{path} is not fanetlab's, and freezing would replace it; move it")
    check_budget(dataset, evaluation, ["holdout"])
    runs = Runs([dataset], evaluation.attackers_lie, plugins)
    _write_flights(dataset)
    write_reported(dataset, runs)
    write_json(path, _rules(evaluation))
    groups = len(runs.topologies)
    test = Split("holdout", test_share=evaluation.test_share, seed=evaluation.seed).test_groups(groups, 0)
    held = calibration_groups(~test, evaluation.calibration_share, evaluation.seed) & bool(evaluation.budget)
    role = np.select([test, held], ["test", "calibration"], "train")[runs.groups]
    fold = np.array(runs.groups) % Split().count(max(groups, 2))
    return pd.DataFrame({"run": runs.names, "fold": fold, "role": role}).sort_values("run")


def _content_id(dataset: Dataset, read: Callable[[str], bytes]) -> str:
    digest = hashlib.sha256()
    if dataset.manifest.has_reports:
        roles = pd.read_csv(io.BytesIO(read(SPLITS)))["role"].tolist()
        digest.update(json.dumps([roles, json.loads(read(EVALUATION))], sort_keys=True).encode())
    for table in dataset.tables:
        for run in dataset.parts_of(table):
            part = dataset.part(table, run)
            if table == FLIGHTS:
                continue  # reading has checked it, and it follows from the scenario
            for name, column in zip(part.column_names, part.columns, strict=True):
                digest.update(name.encode())
                if str(column.type).startswith("list") or (column.type == "bool" and column.null_count):
                    digest.update(json.dumps(column.to_pylist()).encode())
                elif str(column.type).startswith(("int", "float", "double", "bool")):
                    digest.update(np.ascontiguousarray(column.to_numpy()).data)
                else:
                    encoded = column.combine_chunks().dictionary_encode()
                    codes = encoded.indices.fill_null(-1).to_numpy()  # `vary` may draw null
                    digest.update(json.dumps(encoded.dictionary.to_pylist()).encode() + codes.tobytes())
    return digest.hexdigest()[:16]


def _write_flights(dataset: Dataset) -> None:
    for run in dataset.runs[dataset.runs["attack"] == "none"].to_dict("records"):
        if not (found := flights_of(dataset, run)):
            raise InputError(f"cannot make the flights of {run['run']} again; freeze it where its files of flights are")
        flights = found[1].flights
        second, node = (axis.ravel() for axis in np.indices(flights.shape[:2], np.int32))
        table = pd.DataFrame(
            {"fingerprint": run["fingerprint"], "topology": run["topology"], "time": second, "node": node}
        )
        table[["x", "y", "z"]] = flights.reshape(-1, 3)
        write_table(part_path(dataset.folder, FLIGHTS, run["run"]), [table])


def _splits_of_table(dataset: Dataset) -> pd.DataFrame:
    """The fold in which each row is tested under the default evaluation; -1 if it is only trained on."""
    problem = Detect().on_table(dataset)
    split, fold = Split(Split.usual(problem.groups, problem.reserved is not None)), np.full(len(problem.y), -1)
    for number in range(split.count(problem.groups)):
        fold[split.sides(problem, number)[1]] = number
    return problem.describe(np.arange(len(fold))).assign(fold=fold)
