"""Deciding which columns hold numbers, which hold text, and which only tell the order of the rows."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError

DecimalMark = Literal[".", ","]
MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "#div/0!", "#value!", "#num!")
INFINITE = r"[-+]?(?:inf|infinity|∞)"
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+"
WITH_DECIMALS = r"[-+]?[\d.,]*\{mark}\d+(?:e[-+]?\d+)?%?"
DATE_OR_TIME = r"\d{1,4}([-/.])\d{1,2}[-/.]\d{2,4}(?:[ t].*)?|\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
ORDER_NAME = re.compile(r"unnamed.*|index|id|row|no\.?|ts|time|date|datetime|.*timestamp.*|.*epoch.*", re.I)
LARGEST = float(np.finfo(np.float32).max)
SAMPLE = 5000


def is_text(column: pd.Series) -> bool:
    return not (pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column))


def as_text(column: pd.Series) -> pd.Series:
    """Without stray spaces, and with "" for an empty cell."""
    return column.astype("string[pyarrow]").fillna("").str.strip()


def one_spelling(texts: pd.Series) -> pd.Series:
    """`DoS` and `dos` as whichever is the more common."""
    spellings = sorted(texts.value_counts().items(), key=lambda pair: (pair[1], pair[0]))
    usual = {str(text).casefold(): text for text, _ in spellings}
    return texts if len(usual) == len(spellings) else texts.map(lambda text: usual[str(text).casefold()])


def _squeezed(texts: pd.Series) -> pd.Series:
    return texts.str.lower().str.replace("−", "-").str.replace("[ \u00a0\u202f'’$€£]", "", regex=True)


def decimal_mark(table: pd.DataFrame) -> DecimalMark:
    """From the numbers that can be read only one way. `1,234` alone cannot."""
    proof: dict[str, str] = {}
    doubtful = ""
    for name in (name for name in table if is_text(table[name])):
        texts = _squeezed(as_text(table[name].iloc[:: max(1, len(table) // SAMPLE)]))
        for mark, other in (".,", ",."):
            grouped = texts.str.fullmatch(GROUPED.format(mark=mark))
            certain = texts.str.fullmatch(WITH_DECIMALS.format(mark=mark)) & (texts.str.count(f"\\{mark}") == 1)
            if (certain & ~grouped).any():
                proof.setdefault(mark, f"{texts[certain & ~grouped].iloc[0]!r} in {name!r}")
            if (grouped & (texts.str.count(f"\\{mark}") > 1)).any() and mark == ",":
                proof.setdefault(other, f"{texts[grouped].iloc[0]!r} in {name!r}")
            if mark == "," and grouped.any():
                doubtful = doubtful or f"{texts[grouped].iloc[0]!r} in {name!r}"
    if len(proof) == 2 or (doubtful and not proof):
        found = f"it has both {' and '.join(proof.values())}" if proof else f"{doubtful} could be either"
        raise InputError(f"cannot tell the decimal mark: {found}; choose with --decimal . or --decimal ,")
    return "," if "," in proof else "."


def typed(column: pd.Series, decimal: DecimalMark) -> tuple[pd.Series, dict[str, int]]:
    """The column as numbers if at least half of its filled cells are, and otherwise as text.

    Also returns how many numbers are `missing`, `infinite` or `unreadable`. All of those become NaN.
    """
    unreadable = 0
    if pd.api.types.is_datetime64_any_dtype(column):
        column = as_text(column)
    if not is_text(column):
        numbers = column.astype("float64")
    elif decimal == "," or (numbers := _plain_numbers(column)) is None:
        texts = as_text(column)
        codes, distinct = pd.factorize(texts)
        values, is_filled = _parse(pd.Series(distinct), decimal)
        numbers, filled = pd.Series(values[codes], column.index), is_filled[codes]
        unreadable = int((filled & numbers.isna()).sum())
        if unreadable > filled.sum() / 2:
            return one_spelling(texts), {"missing": int((texts == "").sum())}
    infinite = numbers.abs() > LARGEST
    counts = {
        "missing": int(numbers.isna().sum()) - unreadable,
        "infinite": int(infinite.sum()),
        "unreadable": unreadable,
    }
    return numbers.mask(infinite), counts


def _plain_numbers(column: pd.Series) -> pd.Series | None:
    """The quick way, for a column with nothing odd in it."""
    try:
        return pd.Series(pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False), column.index)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return None


def _parse(texts: pd.Series, decimal: DecimalMark) -> tuple[Any, Any]:
    texts, thousands = _squeezed(texts), "," if decimal == "." else "."
    is_filled, is_percent = ~texts.isin(MISSING), texts.str.endswith("%")
    texts = texts.str.removesuffix("%").replace({"true": "1", "false": "0"})
    is_grouped = texts.str.fullmatch(GROUPED.format(mark=thousands) + rf"(?:\{decimal}\d*)?")
    texts = texts.mask(is_grouped, texts.str.replace(thousands, "")).str.replace(decimal, ".")
    values = texts.where(texts.str.fullmatch(PLAIN_NUMBER)).astype("float64")
    values = values.mask(texts.str.fullmatch(INFINITE), np.inf)
    return values.mask(is_percent, values / 100).to_numpy(), is_filled.to_numpy(bool)


def tells_order(name: str, column: pd.Series) -> bool:
    """Whether it is a date or time, runs one way down the file, or is named as a counter and rarely repeats."""
    if is_text(column):
        sample = column.iloc[:: max(1, len(column) // SAMPLE)].astype("string[pyarrow]").str.lower()
        if sample.str.fullmatch(DATE_OR_TIME).mean() > 0.9:
            return True
    else:
        steps = np.diff(column.dropna().to_numpy())
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        if rises + falls >= 50 and max(rises, falls) >= 0.95 * (rises + falls):
            return True
    return bool(ORDER_NAME.fullmatch(name)) and column.nunique() > 0.5 * len(column)
