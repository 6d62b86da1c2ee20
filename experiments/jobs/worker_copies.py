"""Giving every worker of a Dask cluster its own copy of some files."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

PARCEL_BYTES = 2**27


class Parcel(WorkerPlugin):
    """The scheduler keeps it, and hands it to each worker before any job, also to one that joins later."""

    def __init__(self, copy: str, number: int, files: dict[str, bytes]) -> None:
        self.name, self._copy, self._files = f"{copy}-{number}", copy, files

    def setup(self, worker: Any) -> None:
        while self._files:
            name, content = self._files.popitem()
            path = Path(worker.local_directory, self._copy, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def teardown(self, worker: Any) -> None:
        shutil.rmtree(Path(worker.local_directory, self._copy), ignore_errors=True)


def new_copy_name() -> str:
    return f"fanetlab-{secrets.token_hex(8)}"


def parcels(copy: str, folder: Path, files: Iterable[Path]) -> Iterator[Parcel]:
    """Of `files`, which lie in `folder`. Only one parcel is in memory at a time."""
    packed, size, number = {}, 0, 0
    for file in files:
        content = packed[file.relative_to(folder).as_posix()] = file.read_bytes()
        if (size := size + len(content)) >= PARCEL_BYTES:
            yield Parcel(copy, number, packed)
            packed, size, number = {}, 0, number + 1
    yield Parcel(copy, number, packed)


def copy_on_this_worker(copy: str) -> Path:
    return Path(get_worker().local_directory, copy)
