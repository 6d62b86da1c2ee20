"""Reading the cells of somebody's table, in whichever format it comes."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import InputError, NeedsOption, unknown_name
from .archives import data_files, is_workbook, opening_bytes, unpacked
from .cell_types import cell_text
from .delimited import MAX_COLUMNS, read_delimited
from .headers import OPENING_LINES, Wanted, header_rows, named, no_header, same_name

ARFF = re.compile(rb"(\xef\xbb\xbf)?(\s|%[^\n]*\n)*+@relation", re.I)
ARFF_COMMENT_BYTES = 2**16
MAX_SHEET_CELLS = 100_000_000


def read_cells(path: Path, wanted: Wanted, encoding: str = "utf-8", sheet: str | None = None) -> pd.DataFrame:
    """The rows below the header, of a file, or of all files in a folder or archive.

    Cells are text, except those that a workbook, Parquet or ARFF file holds as something else.
    """
    return joined(list(read_files(path, wanted, encoding, sheet)))


def read_files(
    path: Path, wanted: Wanted, encoding: str, sheet: str | None, numbers_but: Collection[str] | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each file's name, and its cells. With `numbers_but`, other columns may have been read as numbers already."""
    names = data_files(file.name for file in path.iterdir() if file.is_file()) if path.is_dir() else None
    if names == []:
        raise InputError(f"the folder {path} holds no data files")
    for packed in [path / name for name in names] if names else [path]:
        with unpacked(packed) as files:
            for file in files:
                name = str(packed) if len(files) == 1 else f"{packed}/{file.name}"
                yield name, _read_file(file, name, wanted, encoding, sheet, numbers_but)


def joined(parts: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """One below the other. Their columns may differ in order and in letter case."""
    (first_name, first), aligned = parts[0], []
    for name, cells in parts:
        spelt = cells.rename(columns=lambda column: same_name(column, first.columns) or column)
        if (odd := set(first.columns) ^ set(spelt.columns)) or not spelt.columns.is_unique:
            raise InputError(f"{name} has other columns than {first_name}: {', '.join(sorted(odd)[:5])}")
        aligned.append(spelt.loc[:, list(first.columns)])
    return first if len(parts) == 1 else pd.concat(aligned, ignore_index=True)


def _read_file(
    file: Path, name: str, wanted: Wanted, encoding: str, sheet: str | None, numbers_but: Collection[str] | None
) -> pd.DataFrame:
    try:
        if opening_bytes(file).startswith(b"PAR1"):
            table = pd.read_parquet(file)
            levels = [level for level in table.index.names if level is not None and level not in table]
            table = table.reset_index(levels) if levels else table
            return named(table, table.columns)
        if is_workbook(file) or (file.suffix.lower() == ".xlsx" and opening_bytes(file).startswith(b"PK")):
            return _read_workbook(file, wanted, sheet)
        with file.open("rb") as opened:
            is_arff = ARFF.match(opened.read(ARFF_COMMENT_BYTES))
        return _read_arff(file, encoding) if is_arff else read_delimited(file, wanted, encoding, numbers_but)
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
    book = _sheets(file, sheet)
    openings = {name: [list(map(cell_text, row)) for row in rows[:OPENING_LINES]] for name, rows in book.items()}
    headers = {name: next(header_rows(rows, wanted), None) for name, rows in openings.items() if rows}
    found = [name for name, header in headers.items() if wanted is None or header is not None]
    if len(found) > 1:
        problem = f"it has tables on the sheets {', '.join(map(str, found))}"
        raise NeedsOption(problem, "Choose one with --sheet", "save one of them as a file of its own")
    if not found:
        raise no_header(wanted, [row for rows in openings.values() for row in rows])
    cells, header = pd.DataFrame(book[found[0]], dtype=object), headers[found[0]]
    return named(cells, None) if header is None else named(cells.iloc[header + 1 :], openings[found[0]][header])


def _sheets(file: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineWorkbook

    try:
        with file.open("rb") as opened:  # given a path, it would go by the name
            book = CalamineWorkbook.from_filelike(opened)
            names = [name for name in book.sheet_names if sheet in (None, name)]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in its Rust code is no `Exception`
        raise ValueError(error) from None
    if sheet is not None and not sheets:
        raise InputError(unknown_name("sheet", sheet, book.sheet_names))
    for name, cells in sheets.items():
        if cells.total_width > MAX_COLUMNS or cells.total_width * cells.total_height > MAX_SHEET_CELLS:
            raise InputError(
                f"the sheet {name} is past the limit of {MAX_COLUMNS:,} columns or {MAX_SHEET_CELLS:,} cells"
            )
    return {name: cells.to_python(skip_empty_area=False) for name, cells in sheets.items()}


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
