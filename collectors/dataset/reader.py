"""Reading a dataset folder."""

import copy
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core import InputError
from ...topologies import Scenario
from .manifest import MANIFEST, CollectedColumn, ImportedManifest, Manifest, SimulatedManifest, Source, read_manifest

if TYPE_CHECKING:
    import pandas as pd

CHECKSUMS = "SHA256SUMS"
CELLS_AT_ONCE = 2**22
RUN_TABLES = ("links", "windows", "runs")
"""In the order of writing: a run that is in `runs` is whole."""
TOPOLOGY_TABLES = ("reach", "topologies")
TABLES = (*RUN_TABLES, *TOPOLOGY_TABLES)
FLIGHTS = "flights"
"""A table that freezing adds. The content id does not depend on it."""
REPORTED = {"windows": "reported_windows", "links": "reported_links"}
"""Freezing adds these too: the tables as the nodes report them, lies included."""
SPLITS, EVALUATION = "splits.csv", "evaluation.json"


def swept_cell(value: Any) -> Any:
    """A swept value as the tables hold it."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def part_path(folder: Path, table: str, run: str) -> Path:
    return folder / table / f"{run}.parquet"


def finished_runs(folder: Path) -> list[str]:
    return sorted(path.stem for path in (folder / "runs").glob("*.parquet"))


class Dataset:
    """A complete dataset. Opening one runs no code from it, and loads no plug-in that it names."""

    def __init__(self, folder: str | Path, manifest: Manifest | None = None) -> None:
        """`manifest` is for a writer, to see the folder as it is about to be described."""
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).exists() and (self.folder / "dataset" / MANIFEST).exists():
            self.folder /= "dataset"  # the output of `fanetlab run`
        self.manifest, self.run_names = manifest or read_manifest(self.folder), finished_runs(self.folder)
        if isinstance(self.manifest, SimulatedManifest) and (before := self.manifest.before_extension):
            self.manifest, self.run_names = before.manifest, sorted(set(self.run_names) & set(before.runs))
        if len(self.run_names) != self.manifest.runs:
            raise InputError(
                f"{self.folder} is incomplete: it has {len(self.run_names)} of its {self.manifest.runs} runs. "
                "Repeat the command that began it to finish it, or an earlier one that finished to get its dataset back"
            )

    @classmethod
    def of(cls, dataset: Dataset | str | Path) -> Dataset:
        return dataset if isinstance(dataset, Dataset) else cls(dataset)

    def only(self, runs: Iterable[str]) -> Dataset:
        """As if it had no other runs than these and their clean twins."""
        fewer, chosen = copy.copy(self), self.runs.loc[self.runs["run"].isin(list(runs))]
        fewer.run_names = sorted({*chosen["run"], *chosen["clean_run"]})
        fewer.runs = self.runs.loc[self.runs["run"].isin(fewer.run_names)]
        return fewer

    def __repr__(self) -> str:
        return f"Dataset({str(self.folder)!r})"

    @property
    def engine(self) -> str:
        return self.manifest.engine

    @property
    def is_imported(self) -> bool:
        return isinstance(self.manifest, ImportedManifest)

    @property
    def features(self) -> list[str]:
        return self.manifest.features

    @property
    def collected(self) -> list[CollectedColumn]:
        """The features that the scenario's `collectors` added."""
        return self.manifest.collected if isinstance(self.manifest, SimulatedManifest) else []

    @property
    def source(self) -> Source:
        if not isinstance(self.manifest, ImportedManifest):
            raise InputError(f"{self.folder} was simulated, so it has no source table")
        return self.manifest.source

    @property
    def stored_scenario(self) -> dict[str, Any] | None:
        """The scenario as the manifest spells it, or None for an imported table."""
        return self.manifest.scenario if isinstance(self.manifest, SimulatedManifest) else None

    @cached_property
    def scenario(self) -> Scenario:
        if self.stored_scenario is None:
            raise InputError(f"{self.folder} is an imported table, so it has no scenario")
        return Scenario.parse(self.stored_scenario, str(self.folder / MANIFEST))

    @property
    def identity(self) -> str:
        """What results cite: the content id once it is frozen."""
        return self.manifest.content_id or self.made_by

    @property
    def made_by(self) -> str:
        """The same for datasets that were made in the same way."""
        stored = self.manifest.as_json()
        made_by = {key: stored.get(key) for key in ("engine", "scenario", "code", "source")}
        return hashlib.sha256(json.dumps(made_by, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def windows(self) -> pd.DataFrame:
        return self.table("windows")

    @cached_property
    def runs(self) -> pd.DataFrame:
        runs = self.table("runs")
        # These names become file names.
        if list(runs["run"]) != self.run_names or not set(runs.get("clean_run", ())) <= set(self.run_names):
            raise InputError(f"{self.folder} is damaged: its table `runs` names other runs than its files do")
        return runs

    @property
    def links(self) -> pd.DataFrame:
        return self.table("links")

    def table(self, name: str, columns: Sequence[str] | None = None, runs: Sequence[str] | None = None) -> pd.DataFrame:
        """The table `name`, or only some of its columns or runs."""
        import pyarrow as pa

        parts = [self.part(name, run, columns) for run in runs or self.parts_of(name)]
        return pa.concat_tables(parts, promote_options="default").to_pandas()  # a sweep may change the traffic classes

    @property
    def tables(self) -> tuple[str, ...]:
        if self.is_imported:
            return ("windows", "runs")
        reported = REPORTED.values() if self.manifest.has_reports else ()
        return (*TABLES, *reported, *((FLIGHTS,) if self.manifest.content_id else ()))

    @cached_property
    def evaluation(self) -> dict[str, Any] | None:
        """The keys of an experiment's `evaluation` that it was frozen with, if it carries any."""
        return json.loads(self.frozen_file(EVALUATION)) if self.manifest.has_reports else None

    @property
    def carries_lies(self) -> bool:
        return bool(self.evaluation and self.evaluation["attackers_lie"])

    def frozen_file(self, name: str) -> bytes:
        """A file of a frozen dataset, by its path in `SHA256SUMS`."""
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._checksums.get(name):
            raise InputError(f"{self.folder / name} is damaged: it differs from when the dataset was frozen")
        return content

    @cached_property
    def _checksums(self) -> dict[str, str]:
        lines = (self.folder / CHECKSUMS).read_text("utf-8", "replace").splitlines()
        return {line[66:]: line[:64] for line in lines}

    def parts_of(self, table: str) -> list[str]:
        """The runs that have a file in `table`."""
        if table in (FLIGHTS, *REPORTED.values()) and table not in self.tables:
            raise InputError(f"{self.folder} has no table `{table}`; `fanetlab freeze` adds it to a simulated dataset")
        return sorted(set(self.runs["clean_run"])) if table in (*TOPOLOGY_TABLES, FLIGHTS) else self.run_names

    def cpu_seconds(self) -> dict[str, float]:
        """What each run cost, start-up aside. It is kept beside the tables, as it differs every time."""
        return {run: float(self.part("runs", run).schema.metadata[b"cpu_seconds"]) for run in self.run_names}

    def part(self, name: str, run: str, columns: Sequence[str] | None = None) -> Any:
        """One run's share of a table, as an Arrow table."""
        with self._opened(name, run) as file:
            return file.read(columns, use_threads=False)

    def arrays(self, name: str, run: str, columns: Sequence[str]) -> dict[str, Any]:
        """Those of the `columns` that one run's share has. Read a few at a time, they are never in memory twice."""
        import numpy as np

        with self._opened(name, run) as file:
            stored, arrays = file.schema_arrow.names, {}
            present = [column for column in columns if column in stored]
            for some in batched(present, 1 + CELLS_AT_ONCE // (file.metadata.num_rows + 1), strict=False):
                table = file.read(list(some), use_threads=False)
                arrays |= {column: np.require(table[column], requirements="W") for column in some}
            return arrays

    @contextmanager
    def _opened(self, name: str, run: str) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        path = part_path(self.folder, name, run)
        try:
            if self.manifest.content_id:
                self.frozen_file(f"{name}/{path.name}")
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                yield file
        except OSError, pa.ArrowException:
            raise InputError(
                f"{path} is missing, truncated or damaged; delete it and repeat the command that made it"
            ) from None
