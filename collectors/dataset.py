"""Reading a dataset folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..topologies import InputError, Scenario
from .storage import read_versioned_json

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RUN_TABLES = ("links", "windows", "runs")
"""In the order of writing: a run that is in `runs` is whole."""
TOPOLOGY_TABLES = ("reach", "topologies")


def part_path(folder: Path, table: str, run: str) -> Path:
    return folder / table / f"{run}.parquet"


class Dataset:
    """A complete dataset. Opening one runs no code from it, and loads no plug-in that it names."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).exists() and (self.folder / "dataset" / MANIFEST).exists():
            self.folder /= "dataset"  # the output of `fanetlab run`
        self.manifest = read_versioned_json(self.folder / MANIFEST, "dataset", FORMAT_VERSION)
        if not {"engine", "runs", "features"} <= self.manifest.keys():
            raise InputError(f"{self.folder / MANIFEST} is truncated or damaged")
        self.run_names = sorted(path.stem for path in (self.folder / "runs").glob("*.parquet"))
        if len(self.run_names) != self.manifest["runs"]:
            raise InputError(
                f"{self.folder} is incomplete: it has {len(self.run_names)} of its {self.manifest['runs']} runs. "
                "Repeat the command that began it to finish it"
            )

    def __repr__(self) -> str:
        return f"Dataset({str(self.folder)!r})"

    @property
    def engine(self) -> str:
        return self.manifest["engine"]

    @property
    def features(self) -> list[str]:
        return self.manifest["features"]

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario.parse(self.manifest["scenario"], str(self.folder / MANIFEST))

    @property
    def identity(self) -> str:
        """The same for datasets that were made in the same way."""
        made_by = {key: self.manifest.get(key) for key in ("engine", "scenario", "code", "source")}
        return hashlib.sha256(json.dumps(made_by, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def windows(self) -> pd.DataFrame:
        return self.table("windows")

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.table("runs")

    @property
    def links(self) -> pd.DataFrame:
        return self.table("links")

    def table(self, name: str, columns: Sequence[str] | None = None, runs: Sequence[str] | None = None) -> pd.DataFrame:
        """The table `name`, or only some of its columns or runs."""
        import pyarrow as pa

        if runs is None:
            runs = sorted(set(self.runs["clean_run"])) if name in TOPOLOGY_TABLES else self.run_names
        return pa.concat_tables(self.part(name, run, columns) for run in runs).to_pandas()

    def cpu_seconds(self) -> dict[str, float]:
        """What each run cost, start-up aside. It is kept beside the tables, as it differs every time."""
        return {run: float(self.part("runs", run).schema.metadata[b"cpu_seconds"]) for run in self.run_names}

    def part(self, name: str, run: str, columns: Sequence[str] | None = None) -> Any:
        """One run's share of a table, as an Arrow table."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        path = part_path(self.folder, name, run)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return file.read(columns, use_threads=False)
        except (OSError, pa.ArrowException):
            raise InputError(
                f"{path} is missing, truncated or damaged; delete it and repeat the command that made it"
            ) from None
