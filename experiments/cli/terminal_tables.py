"""Results as tables on standard output."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..reporting.overview import budget_overview, cell_text, overview
from ..reporting.words import SPLITS_IN_WORDS

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 40


def show(table: pd.DataFrame, title: str = "") -> None:
    drawn = Table(box=box.SIMPLE_HEAD, title=Text(title), title_justify="left", pad_edge=False)
    for name in table.columns:
        drawn.add_column(Text(str(name)), overflow="fold")
    for row in table.itertuples(index=False):
        drawn.add_row(*(Text(cell_text(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(drawn)


def show_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {value}")


def show_results(results: pd.DataFrame) -> None:
    """One table per split: the main metrics over all cells, and accuracy by attack. Scores at a budget lead."""
    for split, (overall, by_attack) in budget_overview(results).items():
        show(overall.head(MOST_ROWS), f"At the budget, {SPLITS_IN_WORDS.get(split, split)}")
        show(by_attack.head(MOST_ROWS), "Caught in time, by attack (and its harmful runs)")
    for split, table in overview(results).items():
        show(table.head(MOST_ROWS), f"Task {results['task'].iloc[0]}, {SPLITS_IN_WORDS.get(split, split)}")


def show_defence(runs: pd.DataFrame) -> None:
    """The rows of `defence.csv`, by cell."""
    keys = list(runs.loc[:, "attack":"delivery_clean"].columns[:-1])
    cells = runs.groupby(keys, dropna=False)
    table = cells[list(runs.loc[:, "delivery_clean":"delivery_oracle"])].mean()
    table.columns = table.columns.str.removeprefix("delivery_")
    for who, whole in (("attackers", "attacker_count"), ("honest", "honest_count")):
        table[f"{who} isolated"] = cells[f"{who}_isolated"].sum().astype(str) + " of " + cells[whole].sum().astype(str)
    show(table.reset_index().head(MOST_ROWS), "Packets delivered over the whole run (share), and UAVs ever isolated")
