"""Reading the cells of somebody's table, in whichever format it comes."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import InputError, NeedsOption
from .archives import data_files, is_workbook, opening_bytes, unpacked
from .delimited import read_delimited
from .headers import OPENING_LINES, Wanted, header_rows, named, no_header, same_name

ARFF = re.compile(rb"(\xef\xbb\xbf)?(\s|%[^\n]*\n)*+@relation", re.I)
ARFF_COMMENT_BYTES = 2**16


def read_cells(path: Path, wanted: Wanted, encoding: str = "utf-8", sheet: str | None = None) -> pd.DataFrame:
    """The rows below the header, of a file, or of all files in a folder or archive.

    Cells are text, except those that a workbook, Parquet or ARFF file holds as something else.
    """
    return joined(list(read_files(path, wanted, encoding, sheet)))


def read_files(path: Path, wanted: Wanted, encoding: str, sheet: str | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each file's name, and its cells."""
    names = data_files(file.name for file in path.iterdir() if file.is_file()) if path.is_dir() else None
    if names == []:
        raise InputError(f"the folder {path} holds no data files")
    for packed in [path / name for name in names] if names else [path]:
        with unpacked(packed) as files:
            for file in files:
                name = str(packed) if len(files) == 1 else f"{packed}/{file.name}"
                yield name, _read_file(file, name, wanted, encoding, sheet)


def joined(parts: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """One below the other. Their columns may differ in order and in letter case."""
    (first_name, first), aligned = parts[0], []
    for name, cells in parts:
        spelt = cells.rename(columns=lambda column: same_name(column, first.columns) or column)
        if (odd := set(first.columns) ^ set(spelt.columns)) or not spelt.columns.is_unique:
            raise InputError(f"{name} has other columns than {first_name}: {', '.join(sorted(odd)[:5])}")
        aligned.append(spelt.loc[:, list(first.columns)])
    return first if len(parts) == 1 else pd.concat(aligned, ignore_index=True)


def _read_file(file: Path, name: str, wanted: Wanted, encoding: str, sheet: str | None) -> pd.DataFrame:
    try:
        if opening_bytes(file).startswith(b"PAR1"):
            table = pd.read_parquet(file)
            levels = [level for level in table.index.names if level is not None and level not in table]
            table = table.reset_index(levels) if levels else table
            return named(table, table.columns)
        if is_workbook(file) or (file.suffix.lower() in (".xlsx", ".xlsm") and opening_bytes(file)[:2] == b"PK"):
            return _read_workbook(file, wanted, sheet)
        with file.open("rb") as opened:
            is_arff = ARFF.match(opened.read(ARFF_COMMENT_BYTES))
        return _read_arff(file, encoding) if is_arff else read_delimited(file, wanted, encoding)
    except UnicodeError:
        remedy = "Name its encoding, such as --encoding cp1252 or utf-16"
        raise NeedsOption(f"{name} is not {encoding} text", remedy, "save it as UTF-8") from None
    except NeedsOption as error:
        raise NeedsOption(f"{name}: {error.problem}", error.remedy, error.remedy_in_file) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (ValueError, LookupError, OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"cannot read {name}: {error}") from None


def _read_workbook(file: Path, wanted: Wanted, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        with file.open("rb") as opened:  # given a path, it would go by the name
            sheets = None if sheet is None else [sheet]
            book = pd.read_excel(opened, sheets, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(error) from None
    openings = {name: cells.head(OPENING_LINES).map(str).to_numpy().tolist() for name, cells in book.items()}
    headers = {name: next(header_rows(rows, wanted), None) for name, rows in openings.items() if rows}
    found = [name for name, header in headers.items() if wanted is None or header is not None]
    if len(found) > 1:
        problem = f"it has tables on the sheets {', '.join(map(str, found))}"
        raise NeedsOption(problem, "Choose one with --sheet", "save one of them as a file of its own")
    if not found:
        raise no_header(wanted, [row for rows in openings.values() for row in rows])
    cells, header = book[found[0]], headers[found[0]]
    return named(cells, None) if header is None else named(cells.iloc[header + 1 :], openings[found[0]][header])


def _read_arff(file: Path, encoding: str) -> pd.DataFrame:
    import arff

    try:
        content: Any = arff.loads(file.read_text(encoding).lstrip("\ufeff"))
    except (arff.ArffException, TypeError) as error:
        raise ValueError(
            f"it is not valid ARFF ({type(error).__name__} at line {getattr(error, 'line', '?')})"
        ) from None
    names = [name for name, _ in content["attributes"]]
    return named(pd.DataFrame(content["data"], columns=range(len(names))), names)
