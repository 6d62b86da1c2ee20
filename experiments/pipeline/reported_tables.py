"""Writing `windows` and `links` as the nodes report them, for a dataset that is being frozen."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...collectors import Dataset
from ...collectors.dataset.reader import REPORTED, part_path
from ...core import InputError
from ...core.files import replacing
from ...detectors.tasks.runs import Runs

KEYS = ("run", "topology", "attack", "attacker_ratio", "node", "time")
LABELS = ("under_attack", "is_attacker", "phase")


def write_reported(dataset: Dataset, runs: Runs) -> None:
    for key in np.argsort(runs.twins, kind="stable").tolist():  # a twin is read once for all its runs
        windows, links = runs.part("windows", key, [*KEYS, *dataset.features, *LABELS]), runs.part("links", key)
        if len(liars := runs.liars(key)):
            true = windows.select(["node", "time", *dataset.features]).to_pandas()
            told = pd.concat([true.loc[~true["node"].isin(liars)], runs.lies("windows", key)])
            windows = _with_columns(windows, told.sort_values(["time", "node"]), runs.names[key])
            told = runs.links(key).assign(run=runs.names[key], topology=runs.records[key]["topology"])
            links = _with_columns(links, told, runs.names[key])
        for name, table in (("windows", windows), ("links", links)):
            with replacing(part_path(dataset.folder, REPORTED[name], runs.names[key])) as file:
                pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def _with_columns(recorded: Any, told: pd.DataFrame, run: str) -> Any:
    """In the recorded types, as pandas opens a folder only if its files agree on them."""
    columns = []
    for field in recorded.schema:
        try:
            own = pa.array(told[field.name], from_pandas=False) if field.name in told else recorded[field.name]
            columns.append(own.cast(field.type))
        except pa.ArrowInvalid:
            raise InputError(
                f"the lie told in {run} cannot be frozen: {field.name} is a count, and it reports a value that is none"
            ) from None
    return pa.table(columns, schema=recorded.schema)
