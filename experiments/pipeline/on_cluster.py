"""Running trainings on a Dask cluster, whose machines share no disk."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...collectors import Dataset
from ...collectors.dataset.manifest import MANIFEST
from ...collectors.dataset.reader import CHECKSUMS, EVALUATION, FLIGHTS, SPLITS
from ...core import InputError
from ..jobs.workers import Cluster
from .fits import Fit, run_fit
from .result_folder import Outcome

Result = tuple[Outcome, dict[str, bytes] | None]
_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and torch's random numbers are global


def run_fit_on(cluster: Cluster, fits: Sequence[Fit]) -> Callable[[Fit], Result]:
    """Send the datasets of `fits` to the workers, and return what runs one of the fits there."""
    folders = dict.fromkeys(folder for fit in fits for folder in (*fit.datasets, *fit.tests.values()))
    return partial(_run_on_copies, {folder: cluster.share(folder, _files_of(folder)) for folder in folders})


def _files_of(dataset: Path) -> list[Path]:
    """Only the dataset's own, whatever else the user keeps in its folder."""
    loose = [dataset / name for name in (MANIFEST, CHECKSUMS, SPLITS, EVALUATION)]
    tables = [table for table in Dataset(dataset).tables if table != FLIGHTS]
    return [*filter(Path.exists, loose), *(file for table in tables for file in dataset.glob(f"{table}/*.parquet"))]


def _run_on_copies(copies: dict[Path, str], fit: Fit) -> Result:
    from ..jobs.worker_copies import copy_on_this_worker

    here = {folder: copy_on_this_worker(copy) for folder, copy in copies.items()}
    tests = {name: here[folder] for name, folder in fit.tests.items()}
    moved = replace(fit, datasets=tuple(map(here.__getitem__, fit.datasets)), tests=tests)
    with _one_at_a_time:
        if moved.key != fit.key:  # the one was worked out here, and the other came with the job
            raise InputError("its worker has another version of fanetlab, of a library, or of the plug-in")
        return run_fit(moved)
