"""Setting a task on an imported table."""

import zlib
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...collectors import Dataset
from ...core import InputError
from ..context import Rows
from .problem import Mask, Problem, Task, Trial

CLIENTS_WITHOUT_COLUMN = 10
SKETCHED_ROWS = 2048


def text_code(text: str) -> float:
    """A number that stands for `text` in every dataset, and that single precision holds exactly."""
    return float(zlib.crc32(text.casefold().encode()) % 2**24)


@dataclass(frozen=True, eq=False)
class TableProblem(Problem):
    """Every row counts once, as in the literature on such tables. A test file is the last group."""

    groups_are: ClassVar[str] = "groups"
    labels: pd.Categorical[Any] | None = None
    """Each row's class in the table, even where the task takes all attacks for one."""

    def describe(self, rows: Rows) -> pd.DataFrame:
        keys = super().describe(rows)
        return pd.DataFrame({"run": keys["run"], "row": keys["time"].astype(int)})

    def class_recalls(self, rows: Rows, right: NDArray[Any]) -> dict[str, float]:
        if self.labels is None:
            return {}
        shares = pd.Series(right).groupby(pd.Series(self.labels[rows])).mean()
        return {str(name): share for name, share in shares.items()}

    def row_sketch(self, side: Mask) -> str:
        """The lowest hashes of the rows: a sample by which a trimmed or extended copy is known.

        Empty if most rows have a double, as new data would then repeat them too.
        """
        hashes = self._row_hashes(np.flatnonzero(side), self.features)
        return hashes[:SKETCHED_ROWS].astype("<u8").tobytes().hex() if len(hashes) > side.sum() / 2 else ""

    def seen_groups(self, fingerprints: Set[str], row_sketch: str, columns: Sequence[str]) -> Mask:
        seen = super().seen_groups(fingerprints, row_sketch, columns)
        sketch = np.frombuffer(bytes.fromhex(row_sketch), "<u8")
        for file in self.trials if row_sketch else ():
            hashes = self._row_hashes(file.node_rows, columns)
            sample = hashes[hashes <= sketch[-1]]
            seen[self.group[file.node_rows]] |= np.isin(sample, sketch).sum() > len(sample) / 2
        return seen

    def _row_hashes(self, rows: Rows, columns: Sequence[str]) -> NDArray[np.integer]:
        return np.unique(self.row_hashes(rows, columns))


def table_problem(dataset: Dataset, task: Task, keep_order_columns: bool, name_classes: bool) -> TableProblem:
    """Without `name_classes`, all classes but the benign one are one."""
    source, sizes = dataset.source, dataset.runs["rows"].to_numpy()
    features = [name for name in dataset.features if keep_order_columns or name not in source.order_columns]
    if not features:
        raise InputError("every column of the table only tells the order of its rows")
    count = int(sizes.sum())
    X, texts = np.empty((count, len(features)), np.float32), {}
    for first in range(0, len(features), 16):  # a few at a time, as they are stored in double precision
        for offset, (name, column) in enumerate(dataset.table("windows", features[first : first + 16]).items()):
            if name in source.text_columns:
                codes, distinct = pd.factorize(column)
                texts[name] = {text_code(text): text for text in distinct}
                column = np.array([text_code(text) for text in distinct])[codes]
            X[:, first + offset] = column

    def column_of(name: str) -> pd.Series:
        return dataset.table("windows", [name])[name]

    rows, run = np.arange(count, dtype=np.int32), np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    y = pd.Index(source.classes).get_indexer(pd.Index(column_of(source.label))).astype(np.int16)
    group = np.zeros(count, np.int32)
    if source.group:
        group[: sizes[0]] = pd.factorize(column_of(source.group)[: sizes[0]], sort=True)[0]
    groups = int(group.max()) + 1
    group[sizes[0] :] = groups
    client = pd.factorize(column_of(source.client), sort=True)[0] if source.client else rows % CLIENTS_WITHOUT_COLUMN
    fingerprints = [{file.fingerprint} for file in source.files.values()]
    cell = {"attack": "all", "attacker_ratio": None}
    return TableProblem(
        task=task,
        classes=source.classes if name_classes else [source.classes[0], "attack"],
        features=features,
        X=X,
        y=y if name_classes else np.minimum(y, 1),
        run=run,
        node=np.zeros(count, np.int32),
        time=(rows - sizes[0] * run + 1).astype(np.float64),
        group=group,
        client=client.astype(np.int32),
        previous=None,
        moment=rows,
        draw=rows,
        trials=[
            Trial(cell, groups * part, np.flatnonzero(run == part), runs=(part,), malicious_share=None)
            for part in range(len(sizes))
        ],
        run_names=dataset.run_names,
        topologies=["table"] * groups + ["test file"] * (len(sizes) - 1),
        fingerprints=fingerprints[:1] * groups + fingerprints[1:],
        clients=[np.unique(client).astype(np.int32)] * (groups + len(sizes) - 1),
        federation=None,
        labels=pd.Categorical.from_codes(y, pd.Index(source.classes)),
        reserved=run == 1 if len(sizes) > 1 else None,
        texts=texts,
    )
