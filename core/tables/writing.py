"""Writing a table as Parquet, or as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ..files import replacing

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
