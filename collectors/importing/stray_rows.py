"""Rows of somebody's table that are no records: totals, and headers that stand among the data."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.tables.cell_types import Typed, as_text, is_text
from ...core.tables.headers import tidy

Mask = NDArray[np.bool_]
SUMMARY = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|mean|average|avg|count)\W*", re.I)
MOST_SUMMARY_ROWS = 5


def empty_rows(cells: pd.DataFrame, labels: pd.Series) -> Mask:
    empty = (labels == "").to_numpy(bool).copy()
    for name in cells.columns if empty.any() else ():
        empty[empty] = (as_text(cells[name][empty]) == "").to_numpy(bool)
    return empty


def repeated_headers(cells: pd.DataFrame, labels: pd.Series, label: str) -> Mask:
    """Files that were joined end to end repeat their header."""
    repeats = labels.isin([text for text in labels.unique() if text.lower() == label.lower()]).to_numpy(bool).copy()
    repeats[repeats] = [
        all(map(str.startswith, cells.columns, map(tidy, row), strict=False)) for row in cells[repeats].to_numpy()
    ]
    return repeats


def stray_headers(columns: Mapping[str, Typed], labels: pd.Series) -> Mask:
    """Rows with words in every column of numbers, and a label that no other row has."""
    numeric = [column.unreadable for column in columns.values() if not is_text(column.values)]
    wordy = np.all(numeric, axis=0) if numeric else np.zeros(len(labels), bool)
    return wordy & ~labels.isin(set(labels[~wordy].unique()) - {""}).to_numpy(bool) if wordy.any() else wordy


def totals(cells: pd.DataFrame, columns: Mapping[str, Typed], labels: pd.Series) -> Mask:
    """Of one file's rows: those at its end that sum up the others."""
    found = np.zeros(len(cells), bool)
    for row in range(max(len(cells) - MOST_SUMMARY_ROWS, 2), len(cells)):
        above = ~found & (np.arange(len(cells)) < row)
        found[row] = _says_so(cells, row, above) or _is_odd_number(labels, row, above) or _sums(columns, row, above)
    return found


def _says_so(cells: pd.DataFrame, row: int, above: Mask) -> bool:
    words = {name: word for name, cell in cells.iloc[row].items() if SUMMARY.fullmatch(word := tidy(cell))}
    return any(not (as_text(cells[name])[above] == word).any() for name, word in words.items())


def _is_odd_number(labels: pd.Series, row: int, above: Mask) -> bool:
    """A count where all other labels are words."""

    def are_numbers(texts: Any) -> Any:
        return pd.to_numeric(pd.Series(texts), errors="coerce").notna()

    others = are_numbers([labels.iloc[row]]).item() and set(labels[above].unique()) - {""}
    return bool(others) and not are_numbers(list(others)).any()


def _sums(columns: Mapping[str, Typed], row: int, above: Mask) -> bool:
    """Whether it has two numbers or more, and each is the sum of three or more above it."""
    sums = 0
    for values in (column.values.to_numpy() for column in columns.values() if not is_text(column.values)):
        if np.isnan(values[row]):
            continue
        if not np.isclose(values[row], np.nansum(values[above]), rtol=1e-4):
            return False
        sums += np.count_nonzero(np.nan_to_num(values[above])) >= 3
    return bool(sums >= 2)
