"""Whether a dataset's further columns mean what they meant in other data."""

import json
from collections.abc import Mapping
from typing import Any

from ...core import InputError
from .reader import Dataset


def collectors_in(stored_scenario: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return (stored_scenario or {}).get("collectors", [])


def refuse_other_collectors(dataset: Dataset, trained_on: Mapping[str, Any] | None, lacks_columns: bool) -> None:
    """Refuse `dataset` if it lacks columns of the stored scenario `trained_on`, or has them under other settings."""
    wanted, own = collectors_in(trained_on), collectors_in(dataset.stored_scenario)
    others = {entry["type"] for entry in wanted if entry not in own}
    if wanted and not dataset.is_imported and (lacks_columns or others & {entry["type"] for entry in own}):
        raise InputError(
            f"{dataset.folder} lacks the training data's further columns, or has them under other settings; "
            f"fly it with `collectors: {json.dumps(wanted)}` and the same plug-ins"
        )
