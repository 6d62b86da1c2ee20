"""Reading the cells of somebody's CSV, Excel or Parquet file, and finding its header."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError, unknown_name

SEPARATORS = ",;\t|"
OPENING_LINES = 50
MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 5000


def tidy(name: object) -> str:
    """A name without stray or doubled spaces."""
    return " ".join(str(name).split())


def same_name(name: str, among: Iterable[str]) -> str | None:
    """Its spelling in `among`, whatever the letter case. An exact match comes first."""
    matches = [other for other in among if other.casefold() == tidy(name).casefold()]
    return tidy(name) if tidy(name) in matches else next(iter(matches), None)


def read_cells(
    path: Path, wanted: Collection[str] | None, encoding: str = "utf-8", sheet: str | None = None
) -> pd.DataFrame:
    """The file's rows, as text unless it is Parquet. The header is the first row with a `wanted` name.

    With `wanted=None` there is no header, and the columns are called 1, 2, 3 and so on.
    """
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB")
    try:
        if path.suffix.lower() == ".parquet":
            table = pd.read_parquet(path).reset_index(drop=True)
            return table.set_axis(_unique_names(table.columns), axis="columns")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read_excel(path, wanted, sheet)
        return _read_csv(path, wanted, encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text; name its encoding, such as --encoding cp1252 or utf-16"
        ) from None
    except InputError:
        raise
    except (ValueError, LookupError, OSError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _read_excel(path: Path, wanted: Collection[str] | None, sheet: str | None) -> pd.DataFrame:
    book = pd.read_excel(path, None if sheet is None else [sheet], header=None, dtype=str, na_filter=False)
    openings = {name: cells.head(OPENING_LINES).to_numpy().tolist() for name, cells in book.items() if len(cells)}
    sheets = [name for name, rows in openings.items() if wanted is None or _header_row(rows, wanted) is not None]
    if len(sheets) > 1:
        raise InputError(f"{path} has tables on the sheets {', '.join(map(str, sheets))}; choose one with --sheet")
    if not sheets:
        raise _no_header(path, wanted, [row for rows in openings.values() for row in rows])
    return _below_header(book[sheets[0]], openings[sheets[0]], wanted)


def _read_csv(path: Path, wanted: Collection[str] | None, encoding: str) -> pd.DataFrame:
    with path.open(encoding=encoding) as file:
        lines = [line.lstrip("\ufeff") for _, line in zip(range(OPENING_LINES), file, strict=False)]
    parsed = {
        sep: [next(csv.reader([line], delimiter=sep, skipinitialspace=True), []) for line in lines]
        for sep in SEPARATORS
    }
    if wanted is None:
        separator = max(SEPARATORS, key=lambda sep: (_evenness(parsed[sep]), sep != ","))
        first = next(
            (n for n, row in enumerate(parsed[separator]) if len(row) == _usual_width(parsed[separator])), None
        )
    else:
        headers = {sep: row for sep in SEPARATORS if (row := _header_row(parsed[sep], wanted)) is not None}
        separator = max(headers, key=lambda sep: len(parsed[sep][headers[sep]]), default=",")
        first = headers.get(separator)
    if first is None:
        raise _no_header(path, wanted, [row for rows in parsed.values() for row in rows])
    width = len(parsed[separator][first])
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, past the limit of {MAX_COLUMNS:,}")

    uneven = []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(f'{separator} \t"\x1a'):
            uneven.append(row)
        return "error" if uneven else "skip"

    names = [str(n + 1) for n in range(width)]
    arrow: Any = pyarrow.csv
    try:
        cells = arrow.read_csv(
            path,
            arrow.ReadOptions(column_names=names, skip_rows=first, encoding=encoding, use_threads=False),
            arrow.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).to_pandas()
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not uneven:
            raise
        row = uneven[0]
        raise InputError(
            f"{path}, row {row.number}: {row.actual_columns} cells where the others have {width}: {row.text[:60]!r}"
        ) from None
    return _below_header(cells, [parsed[separator][first]], wanted)


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    return Counter(len(row) for row in rows if row).most_common(1)[0][0] if any(rows) else -1


def _evenness(rows: Sequence[Sequence[str]]) -> int:
    """How many rows split into the same number of cells, if that is more than one."""
    return sum(len(row) == _usual_width(rows) > 1 for row in rows)


def _header_row(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    for number, row in enumerate(rows):
        names = [tidy(cell) for cell in row if tidy(cell)]
        if len(names) > 1 and any(same_name(name, names) for name in wanted):
            return number
    return None


def _no_header(path: Path, wanted: Collection[str] | None, rows: Sequence[Sequence[str]]) -> InputError:
    if not wanted or not any(cell.strip() for row in rows for cell in row):
        return InputError(f"{path} is empty")
    name, widest = next(iter(wanted)), [tidy(cell) for cell in max(rows, key=len)]
    if name.isdigit() or any(re.fullmatch(r"-?[\d.]+", cell) for cell in widest):
        return InputError(
            f"{path} has no column {name!r}. If it has no header, add --no-header and count columns from 1"
        )
    return InputError(f"{path}: {unknown_name('column', name, widest)}")


def _below_header(
    cells: pd.DataFrame, opening: Sequence[Sequence[str]], wanted: Collection[str] | None
) -> pd.DataFrame:
    if wanted is None:
        return cells.set_axis([str(n + 1) for n in range(cells.shape[1])], axis="columns")
    header = _header_row(opening, wanted) or 0
    rows = cells.iloc[header + 1 :].reset_index(drop=True)
    return rows.set_axis(_unique_names(opening[header]), axis="columns")


def _unique_names(given: Iterable[object]) -> list[str]:
    """A second `x` becomes `x.1`, as in pandas, and a column with no name is called by its position."""
    names: list[str] = []
    for position, name in enumerate(map(tidy, given), 1):
        base = name = name or f"unnamed {position}"
        for copy in range(1, len(names) + 1):
            if name not in names:
                break
            name = f"{base}.{copy}"
        names.append(name)
    return names
