"""Tables as text: CSV with any separator, columns between spaces, and Zeek's logs."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError, NeedsOption
from .headers import COMMENT, OPENING_LINES, Wanted, header_rows, named, no_header, same_name, uncommented

SEPARATORS = ",;\t|"
MAX_COLUMNS = 5000
PLAIN = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)?)?", re.ASCII)


def read_delimited(path: Path, wanted: Wanted, encoding: str, numbers_but: Collection[str] | None) -> pd.DataFrame:
    """Every cell as text. With `numbers_but`, other columns of plain numbers may come as numbers, which is quicker."""
    with path.open(encoding=encoding) as file:
        lines = [line.lstrip("\ufeff") for _, line in zip(range(OPENING_LINES), file, strict=False)]
    if any("\0" in line for line in lines):
        raise NeedsOption("it holds NUL bytes", "If it is UTF-16 text, add --encoding utf-16-le", "save it as UTF-8")
    is_zeek = bool(lines) and lines[0].startswith("#separator")
    separator, first, cells = _layout([_with_tabs(line) for line in lines] if is_zeek else lines, wanted)
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"it has {len(cells):,} columns, past the limit of {MAX_COLUMNS:,}")
    source: Any = path
    if is_zeek or separator == " ":
        source = pa.BufferReader((_with_tabs if is_zeek else _single_spaced)(path.read_text(encoding)).encode())
        encoding = "utf-8"
    header, skipped = (None, first) if wanted is None else (cells, first + 1)
    kinds: dict[str, Any] = dict.fromkeys(named(pd.DataFrame([cells]), header).columns, pa.large_string())
    # Only between bare commas can a point be nothing but a decimal mark.
    if numbers_but is not None and separator == "," and not any('"' in line for line in lines[skipped:]):
        opening = zip(kinds, *(line.rstrip("\n").split(",") for line in lines[skipped:]), strict=False)
        plain = {name for name, *texts in opening if any(texts) and all(map(PLAIN.fullmatch, texts))}
        plain -= {same_name(name, kinds) for name in numbers_but}
        with suppress(pa.ArrowInvalid):  # something odd further down
            return _read(source, encoding, separator, skipped, kinds | dict.fromkeys(plain, pa.float64()))
    return _read_with_care(source, encoding, separator, skipped, kinds)


def _with_tabs(log: str) -> str:
    """Public Zeek logs often have their labels appended after three spaces."""
    return log.replace("   ", "\t")


def _single_spaced(text: str) -> str:
    spaced = re.sub("  +", " ", text.replace("\t", " ").lstrip("\ufeff"))
    return spaced.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def _layout(lines: list[str], wanted: Wanted) -> tuple[str, int, list[str]]:
    """The separator, and the position and cells of the header, or else of the first row."""
    is_data = [bool(line.strip()) and not COMMENT.match(line) for line in lines]
    parsed, options = {}, []
    for separator in f"{SEPARATORS} ":
        texts = [_single_spaced(line) if separator == " " else line for line in map(uncommented, lines)]
        rows = parsed[separator] = [
            next(csv.reader([t], delimiter=separator, skipinitialspace=True), []) for t in texts
        ]
        widths = [len(row) * own for row, own in zip(rows, is_data, strict=True)]
        for first in _usual_row(widths) if wanted is None else header_rows(rows, wanted):
            agreeing = widths[first + 1 :].count(len(rows[first]))
            if agreeing or separator != " ":  # a title is words between spaces too
                # Decimal commas split a row evenly as well, so a comma wins no tie between rows without a header.
                merit = (agreeing, separator != ",") if wanted is None else (agreeing > 0, len(rows[first]))
                options.append(((separator != " ", *merit, -first), separator, first))
    if not options:
        usual = [row for separator in SEPARATORS for row in parsed[separator]]
        raise no_header(wanted, usual if any(len(row) > 1 for row in usual) else parsed[" "])
    _, separator, first = max(options)
    return separator, first, parsed[separator][first]


def _usual_row(widths: list[int]) -> list[int]:
    """The first row of the commonest width, if that is more than one cell."""
    return [widths.index(width) for width, _ in Counter(filter(None, widths)).most_common(1) if width > 1]


def _read(
    source: Any, encoding: str, separator: str, skipped: int, kinds: dict[str, Any], on_uneven_row: Any = None
) -> pd.DataFrame:
    arrow: Any = pyarrow.csv
    return arrow.read_csv(
        source,
        # Threads do not count rows.
        arrow.ReadOptions(
            column_names=list(kinds), skip_rows=skipped, encoding=encoding, use_threads=not on_uneven_row
        ),
        arrow.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row),
        arrow.ConvertOptions(column_types=kinds, null_values=[""]),
    ).to_pandas(split_blocks=True)


def _read_with_care(source: Any, encoding: str, separator: str, skipped: int, kinds: dict[str, Any]) -> pd.DataFrame:
    uneven = []

    def skip_if_no_data(row: Any) -> str:
        if row.text.strip(f'{separator} \t"\x1a') and not COMMENT.match(row.text):
            uneven.append(row)
        return "error" if uneven else "skip"

    try:
        return _read(source, encoding, separator, skipped, kinds, skip_if_no_data)
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not uneven:
            raise
        row = uneven[0]
        raise InputError(
            f"row {row.number} has {row.actual_columns} cells where the others have {len(kinds)}; "
            f"mend or delete it: {row.text[:60]!r}"
        ) from None
