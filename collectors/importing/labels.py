"""The classes of somebody's table, and the columns that only repeat them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core import InputError, unknown_name
from ...core.tables.cell_types import as_text, is_text, one_spelling
from ...core.tables.headers import same_name

USUALLY_BENIGN = ("benign", "normal", "normal.", "none", "clean", "legitimate", "0", "false", "no")
MAX_CLASSES = 200
MOST_CODES = 20
ROWS_PER_VALUE = 4
AGREEMENT = 0.999
SAMPLE = 20_000


def class_names(labels: pd.Series) -> pd.Series:
    """With one spelling for each class: `DoS` and `dos` are one, and so are `1` and `1.0`."""
    distinct = pd.Series([text for text in labels.unique() if text], dtype=object)
    if len(distinct) and (numbers := pd.to_numeric(distinct, errors="coerce")).notna().all():
        return as_text(labels.map(dict(zip(distinct, numbers.map("{:.15g}".format), strict=True))))
    return one_spelling(labels)


def name_for_blanks(labels: pd.Series) -> str:
    """What blank labels become where they mean normal: the benign class that the table has, if any."""
    return next(filter(None, (same_name(name, labels.unique()) for name in USUALLY_BENIGN)), "normal")


def classes_of(labels: pd.Series, benign: str | None, column: str, blanks: int) -> list[str]:
    """The benign class first. `blanks` rows were skipped for having no label."""
    names = sorted(labels.unique())
    if len(names) > MAX_CLASSES:
        raise InputError(f"{column!r} has {len(names):,} different values, past the limit of {MAX_CLASSES} classes")
    candidates = list(filter(None, (same_name(name, names) for name in ([benign] if benign else USUALLY_BENIGN))))
    if benign and not candidates:
        raise InputError(unknown_name("class", benign, names))
    if len(candidates) != 1:
        of_blanks = f", or --benign '' if the {blanks:,} rows with a blank label are the normal ones" * (blanks > 0)
        raise InputError(
            f"cannot tell which class is benign; choose with --benign from {', '.join(names[:20])}{of_blanks}"
        )
    return [candidates[0], *(name for name in names if name != candidates[0])]


def repeats_label(column: pd.Series, is_benign: NDArray[np.bool_]) -> bool:
    """Whether it is the label under another name: a few names or codes, one of which marks just the benign rows."""
    if is_benign.all() or not is_benign.any():
        return False
    if column.iloc[np.flatnonzero(is_benign)[:SAMPLE]].value_counts(normalize=True, dropna=False).iloc[0] < AGREEMENT:
        return False
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if len(distinct) > min(MAX_CLASSES if is_text(column) else MOST_CODES, len(column) / ROWS_PER_VALUE):
        return False
    says_benign = codes == np.bincount(codes[is_benign]).argmax()
    return bool(min(says_benign[is_benign].mean(), 1 - says_benign[~is_benign].mean()) >= AGREEMENT)
