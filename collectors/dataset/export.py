"""Writing a table to one file that the user named."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...core import InputError, unknown_name
from ...core.files import has_keys, write_atomically
from ...core.tables.writing import write_table
from .manifest import MANIFEST
from .reader import Dataset

NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype(), pa.string(): pd.StringDtype()}
"""Types that stay the same in a run that has no value for them."""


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


def export(dataset: Dataset | str | Path, output: str | Path, table: str = "windows") -> None:
    """Write one table of a dataset to one `.csv` or `.parquet` file."""
    dataset = Dataset.of(dataset)
    if table not in dataset.tables:
        raise InputError(unknown_name("table", table, dataset.tables))
    file, runs = OutputFile(output), dataset.parts_of(table)
    parts, types = (dataset.part(table, run) for run in runs), None
    if not dataset.is_imported and dataset.scenario.vary:
        # An attack's drawn settings are only in its own runs' files, so finding all columns takes a pass of its own.
        columns = pa.unify_schemas([dataset.part(table, run).schema for run in runs]).empty_table()
        parts, types = (pa.concat_tables([columns, part], promote_options="default") for part in parts), NULLABLE.get
    file.write(part.to_pandas(types_mapper=types) for part in parts)
