"""Writing a table as Parquet, or as CSV that is safe to open in a spreadsheet."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ..topologies import InputError
from .dataset import MANIFEST
from .storage import has_keys, replacing, write_atomically

FORMULA_START = r"\s*[=+\-@]|[\t\r]"


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """A copy in which text that a spreadsheet would run as a formula begins with an apostrophe."""

    def quoted(column: Any) -> Any:
        texts = column.astype("string")
        return texts.mask(texts.str.match(FORMULA_START, na=False), "'" + texts)

    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        kind = pd.api.types.infer_dtype(table[name])
        if kind == "mixed":  # lists of nodes
            safe[name] = quoted(table[name].map(_spelt_out))
        elif kind not in ("boolean", "integer", "floating", "empty"):
            safe[name] = quoted(table[name])
    return safe.set_axis(list(quoted(pd.Series(table.columns))), axis="columns")


def _spelt_out(cell: Any) -> Any:
    return " ".join(map(str, cell)) if np.ndim(cell) else cell


def write_table(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write `parts` one below the other: as Parquet if `path` ends in `.parquet`, and otherwise as CSV."""
    is_parquet = path.suffix.lower() == ".parquet"
    tables = (pa.Table.from_pandas(part if is_parquet else inert(part), preserve_index=False) for part in parts)
    first, csv = next(tables), pyarrow.csv
    with (
        replacing(path) as file,
        (pq.ParquetWriter if is_parquet else csv.CSVWriter)(file, first.schema) as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


class OutputFile:
    """A table's file that the user named. Making this refuses a bad name, before any work is done.

    A hidden file beside it holds its checksum, so that it is replaced only while it is as we wrote it.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path)
        if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
            raise InputError(f"cannot write a table as {path}; give a file's name that ends in .csv or .parquet")
        if has_keys(path.parent / MANIFEST, "format_version", "runs") and path.name == "splits.csv":
            raise InputError(f"a dataset keeps the name {path} for its folds; choose another")
        if has_keys((dataset := path.resolve().parent.parent) / MANIFEST, "format_version", "runs"):
            raise InputError(f"{path} lies among the tables of the dataset {dataset}; choose another folder")
        self._receipt = path.with_name(f".{path.name}.fanetlab")
        self._refuse_foreign()

    def write(self, parts: Iterable[pd.DataFrame]) -> None:
        write_table(self.path, parts)
        write_atomically(self._receipt, self._checksum())

    def _checksum(self) -> bytes:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().encode()

    def _refuse_foreign(self) -> None:
        if self.path.exists() and not (self._receipt.is_file() and self._receipt.read_bytes() == self._checksum()):
            raise InputError(
                f"{self.path} exists, and is not as an earlier --output left it; choose another name, or delete it"
            )
