"""Checking what a lie returns, so that it can speak only for the attackers, and only when they could."""

from typing import Any

import numpy as np
import pandas as pd

from ...collectors import FEATURE_NAMES, LINK_FEATURE_NAMES, WITNESS_FEATURE_NAMES
from ...core import InputError

KEYS = {"windows": ["time", "node"], "links": ["time", "node", "neighbour"]}
COUNTS = {*FEATURE_NAMES, *LINK_FEATURE_NAMES, *WITNESS_FEATURE_NAMES}
"""The columns that never have gaps."""


def checked_reports(told: Any, table: str, columns: list[str], up: pd.DataFrame, nodes: int, lie: str) -> pd.DataFrame:
    """The `columns` of `told`, in the order of `KEYS`. `up` has the time and node of each attacker's windows."""

    def refusal(problem: str) -> InputError:
        return InputError(f"the lie {lie!r}: `{table}` {problem}")

    if not isinstance(told, pd.DataFrame):
        raise refusal(f"must return a DataFrame, not {type(told).__name__}")
    if missing := [name for name in columns if name not in told.columns]:
        raise refusal(f"lacks the column {missing[0]}")
    rows: pd.DataFrame = told.loc[:, columns]
    if odd := [name for name, kind in rows.dtypes.items() if kind.kind not in "biuf"]:
        raise refusal(f"must have numbers in {odd[0]}")
    if unreal := [name for name in columns if name in COUNTS and not np.isfinite(rows[name].to_numpy(float)).all()]:
        raise refusal(f"has a missing or infinite value in {unreal[0]}")
    rows = rows.iloc[np.lexsort([rows[key] for key in reversed(KEYS[table])])].reset_index(drop=True)
    if table == "windows":
        if not np.array_equal(rows[KEYS[table]], up[KEYS[table]]):
            raise refusal("must have one row for each window that an attacker really has, and no others")
        return rows
    if not pd.MultiIndex.from_frame(rows[list(up.columns)]).isin(pd.MultiIndex.from_frame(up)).all():
        raise refusal("has a row whose `node` is no attacker, or has no window at that `time`")
    if not (rows["neighbour"].isin(range(nodes)) & (rows["neighbour"] != rows["node"])).all():
        raise refusal("has a row whose `neighbour` is no other node of the swarm")
    if rows.duplicated(KEYS[table]).any():
        raise refusal("has two rows for one node, neighbour and time")
    return rows.astype(dict.fromkeys(("node", "neighbour"), up["node"].dtype))
