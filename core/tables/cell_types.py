"""Deciding which columns hold numbers, which hold text, and which only tell the order of the rows."""

import re
from collections import Counter
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import NeedsOption

DecimalMark = Literal[".", ","]
MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "#div/0!", "#value!", "#num!")
INFINITE = r"[-+]?(?:inf|infinity|∞)"
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+"
WITH_DECIMALS = r"[-+]?[\d.,]*\{mark}\d+(?:e[-+]?\d+)?%?"
HEXADECIMAL = r"0x[0-9a-f]{1,16}"
MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
DATE = rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{1,4}}[-/. ]*{MONTH}[-/., ]*\d{{2,4}}"
DATE += rf"|{MONTH}[-/ ]+\d{{1,4}},?|\d{{8}}t\d{{6}}\S*"
DATE_OR_TIME = rf"(?:[a-z]{{3,9}},? )?(?:{DATE})(?:[ t_:,].*)?|\d{{1,2}}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
ORDER_NAME = re.compile(r"unnamed.*|index|id|row|no\.?|ts|time|date|datetime|.*timestamp.*|.*epoch.*", re.I)
DATE_NAME = re.compile(r"(.*[ _.])?date(time)?|day|ts|[sl]?time|.*timestamp.*|.*epoch.*", re.I)
LEAST_DATE = 19_000_101
"""Dates as 20190425, and seconds since 1970, lie above this. Durations do not."""
SPREADSHEET_DAYS = (36_526, 55_000)
"""The years 2000 to 2050, as spreadsheets count them."""
STRAY_SHARE = 0.2
LARGEST = float(np.finfo(np.float32).max)
SAMPLE = 5000


def is_text(column: pd.Series) -> bool:
    return not (pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column))


def cell_text(cell: object) -> str:
    """A workbook holds 7 as 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def as_text(column: pd.Series) -> pd.Series:
    """Without stray spaces, and with "" for an empty cell."""
    return (
        (column.map(cell_text, "ignore") if column.dtype == object else column)
        .astype("string[pyarrow]")
        .fillna("")
        .str.strip()
    )


def _held_as_number(column: pd.Series) -> NDArray[np.bool_]:
    """Which cells of a mixed column the file itself holds as numbers. No decimal mark applies to them."""
    if column.dtype != object:
        return np.zeros(len(column), bool)
    return np.array([isinstance(cell, Number) and cell == cell for cell in column], bool)


def one_spelling(texts: pd.Series) -> pd.Series:
    """`DoS` and `dos` as whichever is the more common."""
    spellings = sorted(texts.value_counts().items(), key=lambda pair: (pair[1], pair[0]))
    usual = {str(text).casefold(): text for text, _ in spellings}
    return texts if len(usual) == len(spellings) else texts.map(lambda text: usual[str(text).casefold()])


def _squeezed(texts: pd.Series) -> pd.Series:
    """With one way of writing digits and signs. Accountants write -2 as (2) or 2-."""
    texts = texts.str.normalize("NFKC").str.lower().str.replace("−", "-").str.replace("[ '’$€£]", "", regex=True)
    return texts.str.replace(r"^\(([\d.,]+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def decimal_mark(table: pd.DataFrame) -> DecimalMark:
    """From the numbers that can be read only one way. `1,234` alone cannot. A few odd cells are outvoted."""
    examples: dict[str, str] = {}
    counts, fills_a_column, doubtful = Counter[str](), set[str](), ""
    samples = {name: table[name].iloc[:: max(1, len(table) // SAMPLE)] for name in table if is_text(table[name])}
    if not any(as_text(sample).str.contains(",", regex=False).any() for sample in samples.values()):
        return "."
    for name, sample in samples.items():
        texts = _squeezed(as_text(sample[~_held_as_number(sample)]))
        grouped = {mark: texts.str.fullmatch(GROUPED.format(mark=mark)) for mark in ".,"}
        marks = {mark: texts.str.count(f"\\{mark}") for mark in ".,"}
        for mark in ".,":
            proves = texts.str.fullmatch(WITH_DECIMALS.format(mark=mark)) & (marks[mark] == 1) & ~grouped[mark]
            if mark == ".":  # `1.234.567` might be an address, but `1,234,567` is a number
                proves |= grouped[","] & (marks[","] > 1)
            if proves.any():
                examples.setdefault(mark, f"{texts[proves].iloc[0]!r} in {name!r}")
                counts[mark] += int(proves.sum())
                fills_a_column |= {mark} if proves.sum() > STRAY_SHARE * len(sample) else set()
        if grouped[","].any():
            doubtful = doubtful or f"{texts[grouped[',']].iloc[0]!r} in {name!r}"
    proven = [mark for mark in counts if mark in fills_a_column or counts[mark] > STRAY_SHARE * max(counts.values())]
    if len(proven) == 2 or (doubtful and not proven):
        found = f"it has both {' and '.join(examples.values())}" if proven else f"{doubtful} could be either"
        remedies = ("Choose with --decimal . or --decimal ,", "write its numbers with decimal points only")
        raise NeedsOption(f"cannot tell the decimal mark: {found}", *remedies)
    return "," if proven == [","] else "."


class Typed(NamedTuple):
    values: pd.Series
    """Numbers, with NaN for any cell that is empty, infinite or unreadable; or else text."""
    infinite: NDArray[np.bool_]
    unreadable: NDArray[np.bool_]

    def gaps(self, rows: NDArray[np.bool_]) -> dict[str, int]:
        """How many of these rows are `missing`, `infinite` or `unreadable`."""
        empty = (self.values == "" if is_text(self.values) else self.values.isna()).to_numpy(bool)
        kinds = {"missing": empty & ~self.infinite & ~self.unreadable} | self._asdict()
        return {kind: n for kind, mask in kinds.items() if kind != "values" and (n := int((mask & rows).sum()))}


def typed(column: pd.Series, decimal: DecimalMark) -> Typed:
    """The column as numbers if at least half of its filled cells are, and otherwise as text."""
    unreadable = nowhere = np.zeros(len(column), bool)
    if pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if pd.api.types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return Typed(one_spelling(as_text(column.astype(object))), nowhere, nowhere)
    if not is_text(column):
        numbers = column.astype("float64")
    elif decimal == "," or column.dtype == object or (numbers := _plain_numbers(column)) is None:
        texts, held = as_text(column), _held_as_number(column)
        codes, distinct = pd.factorize(texts.mask(held, "0") if held.any() else texts)
        values, is_filled = _parse(pd.Series(distinct), decimal)
        values, filled = values[codes], is_filled[codes]
        values[held] = column[held].astype("float64")
        numbers, unreadable = pd.Series(values, column.index), filled & np.isnan(values)
        if unreadable.sum() > filled.sum() / 2:
            return Typed(one_spelling(texts), nowhere, nowhere)
    infinite = (numbers.abs() > LARGEST).to_numpy()
    return Typed(numbers.mask(infinite) if infinite.any() else numbers, infinite, unreadable)


def _plain_numbers(column: pd.Series) -> pd.Series | None:
    """The quick way, for a column with nothing odd in it but empty cells."""
    compute: Any = pc
    numbers: Any = None
    try:
        for cells in (pa.array(column.iloc[:100]), pa.array(column)):  # a failure costs as much as the whole column
            if compute.any(is_empty := compute.equal(compute.binary_length(cells), 0)).as_py():
                cells = compute.if_else(is_empty, None, cells)
            numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError:
        return None
    return pd.Series(numbers.to_numpy(zero_copy_only=False), column.index, copy=False)


def _parse(texts: pd.Series, decimal: DecimalMark) -> tuple[Any, Any]:
    texts, thousands = _squeezed(texts), "," if decimal == "." else "."
    is_filled, is_percent = ~texts.isin(MISSING), texts.str.endswith("%")
    texts = texts.str.removesuffix("%").replace({"true": "1", "false": "0"})
    is_grouped = texts.str.fullmatch(GROUPED.format(mark=thousands) + rf"(?:\{decimal}\d*)?")
    texts = texts.mask(is_grouped, texts.str.replace(thousands, "")).str.replace(decimal, ".")
    values = texts.where(texts.str.fullmatch(PLAIN_NUMBER)).astype("float64")
    values = values.mask(texts.str.fullmatch(INFINITE), np.inf)
    if (is_hexadecimal := texts.str.fullmatch(HEXADECIMAL).to_numpy(bool)).any():
        values[is_hexadecimal] = np.array([float(int(text, 16)) for text in texts[is_hexadecimal]])
    return values.mask(is_percent, values / 100).to_numpy(), is_filled.to_numpy(bool)


def tells_order(name: str, column: pd.Series) -> bool:
    """Whether it is a date or time, runs one way down the file, or is named as a counter and rarely repeats."""
    if is_text(column):
        sample = column.iloc[:: max(1, len(column) // SAMPLE)].astype("string[pyarrow]").str.lower()
        if (filled := sample[sample != ""]).str.fullmatch(DATE_OR_TIME).sum() > 0.9 * len(filled):
            return True
    elif DATE_NAME.fullmatch(name) and (column.min() >= LEAST_DATE or column.dropna().between(*SPREADSHEET_DAYS).all()):
        return True
    else:
        steps = np.diff(column.dropna().to_numpy())
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        if rises + falls >= 50 and max(rises, falls) >= 0.95 * (rises + falls):
            return True
    return bool(ORDER_NAME.fullmatch(name)) and column.nunique() > 0.5 * len(column)
