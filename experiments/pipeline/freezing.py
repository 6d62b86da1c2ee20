"""Making a dataset publishable."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd

from ...collectors import Dataset
from ...collectors.dataset.card import write_card
from ...collectors.dataset.reader import CHECKSUMS, FLIGHTS, part_path
from ...collectors.dataset.variants import flights_of
from ...collectors.dataset.writer import undo_unfinished_extension
from ...core import InputError
from ...core.files import sole_writer, write_atomically
from ...core.tables.writing import write_table
from ...detectors.evaluation.splits import Split
from ...detectors.tasks.detect import Detect
from ...detectors.tasks.runs import Runs


def freeze(dataset: Dataset | str | Path) -> str:
    """Add flights, folds and checksums to `dataset`, stop it from growing, and return its content id.

    The id depends only on the values in the tables, so a dataset that is made again has the same one.
    """
    folder = Dataset.of(dataset).folder
    with sole_writer(folder):
        undo_unfinished_extension(folder)
        dataset = Dataset(folder)
        content_id = _content_id(dataset)
        if dataset.manifest.content_id:
            return content_id  # reading has checked every file
        if not dataset.is_imported:
            _write_flights(dataset)
        write_table(folder / "splits.csv", [_splits(dataset)])
        files = sorted([*folder.glob("*/*.parquet"), folder / "splits.csv"])
        sums = (
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder).as_posix()}\n"
            for file in files
        )
        write_atomically(folder / CHECKSUMS, "".join(sums))
        dataset.manifest.changed(content_id=content_id).write(folder)
        write_card(Dataset(folder))
    return content_id


def _content_id(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for table in dataset.tables:
        for run in dataset.parts_of(table):
            part = dataset.part(table, run)
            if table == FLIGHTS:
                continue  # reading has checked it, and it follows from the scenario
            for name, column in zip(part.column_names, part.columns, strict=True):
                digest.update(name.encode())
                if str(column.type).startswith(("int", "float", "double", "bool")):
                    digest.update(np.ascontiguousarray(column.to_numpy()).data)
                elif str(column.type).startswith("list"):
                    digest.update(json.dumps(column.to_pylist()).encode())
                else:
                    encoded = column.combine_chunks().dictionary_encode()
                    digest.update(
                        json.dumps(encoded.dictionary.to_pylist()).encode() + encoded.indices.to_numpy().tobytes()
                    )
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


def _splits(dataset: Dataset) -> pd.DataFrame:
    """The fold in which each run or row is tested under the default evaluation; -1 if it is only trained on."""
    if not dataset.is_imported:
        runs = Runs([dataset], attackers_lie=False)
        folds = Split().count(max(len(runs.topologies), 2))
        return pd.DataFrame({"run": runs.names, "fold": np.array(runs.groups) % folds}).sort_values("run")
    problem = Detect().on_table(dataset)
    split, fold = Split(Split.usual(problem.groups, problem.reserved is not None)), np.full(len(problem.y), -1)
    for number in range(split.count(problem.groups)):
        fold[split.sides(problem, number)[1]] = number
    return problem.describe(np.arange(len(fold))).assign(fold=fold)
