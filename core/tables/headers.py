"""Finding a table's header, and matching the names in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import pandas as pd

from ..errors import InputError, NeedsOption, unknown_name

OPENING_LINES = 50
COMMENT = re.compile(r"\s*(?:#fields\b|#+|%+|//)\s*")
Wanted = Sequence[str] | Callable[[str], object] | None
"""The names, or a test of a name, by which the header is known. None if there is no header."""
TextRows = Sequence[Sequence[str]]


def tidy(name: object) -> str:
    """A name without stray or doubled spaces."""
    return " ".join(str(name).split())


def uncommented(line: str) -> str:
    return line[marker.end() :] if (marker := COMMENT.match(line)) else line


def same_name(name: str, among: Iterable[str]) -> str | None:
    """Its spelling in `among`, whatever the letter case. An exact match comes first."""
    matches = [other for other in among if other.casefold() in (tidy(name).casefold(), uncommented(name).casefold())]
    return tidy(name) if tidy(name) in matches else next(iter(matches), None)


def header_rows(rows: TextRows, wanted: Wanted) -> Iterator[int]:
    """The positions of the rows that could be the header."""
    for number, row in enumerate(rows):
        names = [tidy(cell) for cell in row if tidy(cell)]
        found = map(wanted, names) if callable(wanted) else (same_name(name, names) for name in wanted or ())
        if len(names) > 1 and any(found):
            yield number


def no_header(wanted: Wanted, rows: TextRows) -> InputError:
    if not wanted or not any(cell.strip() for row in rows for cell in row):
        return InputError("it is empty")
    widest = [tidy(cell)[:40] for cell in max(rows, key=len)[:50]]
    if callable(wanted):
        return InputError(f"no header with the columns needed was found; its widest row is {', '.join(widest)!r}")
    if wanted[0].isdigit() or any(re.fullmatch(r"-?[\d.]+", cell) for cell in widest):
        remedy = "If it has no header, add --no-header and count columns from 1"
        return NeedsOption(f"it has no column {wanted[0]!r}", remedy, "give it a header")
    return InputError(unknown_name("column", wanted[0], widest))


def named(cells: pd.DataFrame, header: Iterable[object] | None) -> pd.DataFrame:
    """Without a header, columns are called 1, 2, 3. A second `x` becomes `x.1`, as in pandas."""
    names: dict[str, None] = {}
    for position, name in enumerate(map(tidy, range(1, cells.shape[1] + 1) if header is None else header), 1):
        base = name = name or f"unnamed {position}"
        copies = 0
        while name in names:
            copies += 1
            name = f"{base}.{copies}"
        names[name] = None
    return cells.reset_index(drop=True).set_axis(list(names), axis="columns")
