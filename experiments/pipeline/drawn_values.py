"""What each topology drew, as columns beside its scores."""

from collections.abc import Mapping

import pandas as pd

from ...collectors import Dataset
from ...detectors.tasks.runs import Runs
from ...topologies.scenario.vary import attack_of


def with_drawn_values(scores: pd.DataFrame, dataset: Dataset, tests: Mapping[str, Dataset]) -> pd.DataFrame:
    """`scores` with a column for each key of `vary`. A score on one of `tests` gets the values drawn there."""
    if dataset.is_imported or not any(data.scenario.vary for data in (dataset, *tests.values())):
        return scores
    tested_on = scores["test"].fillna("") if tests else pd.Series("", scores.index)
    drawn = [_drawn(scores.loc[tested_on == name], data) for name, data in {"": dataset, **tests}.items()]
    return scores.join(pd.concat(drawn))


def _drawn(scores: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    runs, columns = Runs([dataset], attackers_lie=False), {}
    by_topology = pd.DataFrame(runs.records).groupby([runs.topologies[group] for group in runs.groups])
    for key in dataset.scenario.vary:
        attack = attack_of(key)
        # Topologies with the same flights are scored as one, which has no value if they drew different ones.
        values = by_topology[key].first().where(by_topology[key].nunique(dropna=bool(attack)) == 1)
        column = scores["topology"].map(values)
        columns[key] = column.where(scores["attack"] == attack) if attack else column
    return pd.DataFrame(columns, scores.index)
