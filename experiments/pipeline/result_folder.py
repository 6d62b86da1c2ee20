"""The folder that `run` writes to. Its tables, models and report always come from one finished experiment."""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...core import InputError
from ...core.files import has_keys, read_versioned_json, refuse_foreign, write_atomically, write_json
from ...core.tables.writing import write_table
from ...detectors.saving.model import CARD, FILES, intact_files

RECORD, RECORD_VERSION = "experiment.json", 1
BEGUN = {"format_version": RECORD_VERSION}


class Outcome(NamedTuple):
    """What is kept of one training."""

    scores: list[dict[str, Any]]
    """Each `Score` as a row."""
    costs: dict[str, float]
    tallies: dict[str, dict[str, Any]]
    classes: list[str]
    findings: dict[str, Any]
    unsaved: str = ""
    """Why its model could not be saved."""
    catches: Sequence[Sequence[Any]] = ()
    """Each `Catch`, under a budget."""


def finished_record(folder: Path) -> dict[str, Any]:
    record = read_versioned_json(folder / RECORD, "result folder", RECORD_VERSION)
    if "fits" not in record:
        raise InputError(f"the experiment in {folder} has not finished; repeat its command")
    return record


class ResultFolder:
    """Trainings wait in `fits/`, where a repeated command finds them, until all are done and `publish` shows them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        refuse_foreign(path, RECORD, "result folder", beside=("dataset", "tests"))
        record = path / RECORD
        if record.exists() and _json_in(record) != BEGUN and not has_keys(record, "format_version", "made_by"):
            raise InputError(f"{record} is not the record of a fanetlab run; choose a new or empty folder")

    def begin(self, model_folders: Iterable[Path]) -> None:
        for card in (folder / CARD for folder in model_folders):
            if _json_in(card) is not None and not has_keys(card, "fit"):
                raise InputError(
                    f"the model in {card.parent} is not this experiment's; move it, or choose another folder"
                )
        if not (self.path / RECORD).exists():
            write_json(self.path / RECORD, BEGUN)

    def kept(self, key: str) -> Any:
        """What was kept under `key`, or None if that is missing or damaged."""
        return _json_in(self.path / "fits" / f"{key}.json")

    def outcome(self, key: str) -> Outcome | None:
        kept = self.kept(key)
        return Outcome(**kept) if isinstance(kept, dict) and kept.keys() >= set(Outcome._fields[:-2]) else None

    def kept_model(self, key: str) -> dict[str, bytes] | None:
        return intact_files(self.path / "fits" / key)

    def keep(self, key: str, outcome: Any, model: Mapping[str, bytes] | None = None) -> None:
        _write_files(self.path / "fits" / key, model or {})
        write_json(self.path / "fits" / f"{key}.json", outcome, indent=None)

    def publish(
        self, tables: Mapping[str, pd.DataFrame], models: Mapping[Path, str], record: Mapping[str, Any]
    ) -> None:
        """Replace the earlier results, which go first, so that a crash leaves a gap and no mixture.

        `models` gives the key of the kept model that belongs in each folder.
        """
        write_json(self.path / RECORD, BEGUN)
        for name in tables:
            (self.path / f"{name}.csv").unlink(missing_ok=True)
        for card in sorted(self.path.glob(f"models/**/{CARD}"), reverse=True):
            if has_keys(card, "fit"):
                _remove_model(card.parent, self.path)
        for folder, key in models.items():
            _write_files(folder, self.kept_model(key) or {})
        for name, table in tables.items():
            write_table(self.path / f"{name}.csv", [table])
        write_json(self.path / RECORD, BEGUN | dict(record), indent=None)


def _json_in(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:
        return None


def _write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def _remove_model(folder: Path, root: Path) -> None:
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # a folder that holds the user's files stays
        while folder != root:
            folder.rmdir()
            folder = folder.parent
