"""Finished runs that are not part of their dataset yet, such as those of an extension that was interrupted."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...core import InputError
from ...topologies.scenario.stored import draws_for, without_defaults
from .manifest import SimulatedManifest
from .reader import RUN_TABLES, TOPOLOGY_TABLES, part_path

PENDING = ".pending"
MAY_GROW = ("topologies", "attacks", "attacker_ratios", "sweep", "vary", "plugins", "allow_disconnected")
"""The keys of a scenario that decide which runs it has, and not what happens in them. `vary` grows with `attacks`."""
WRITING_ORDER = (*TOPOLOGY_TABLES, *RUN_TABLES)


class PendingRuns:
    """Each is kept under a digest of its settings and code, so that only the same run is ever taken for it."""

    def __init__(self, folder: Path, manifest: SimulatedManifest) -> None:
        self._folder, self._is_swept = folder, bool(manifest.scenario.get("sweep"))
        scenario, code = without_defaults(manifest.scenario), manifest.code
        fixed = {key: value for key, value in scenario.items() if key not in MAY_GROW}
        if shared := draws_for(scenario, None):
            fixed["vary"] = shared
        self._common = [manifest.engine, code.simulator, code.ns3, code.tracks, fixed, *code.collectors.values()]
        self._attacks = {
            attack["name"]: [
                attack | draws_for(scenario, attack["name"]),
                code.attacks[attack["name"]],
                code.attack_versions.get(attack["name"]),
            ]
            for attack in scenario["attacks"]
        }

    def path(self, table: str, run: str) -> Path:
        attack = run.split("-")[1 + self._is_swept]
        decides = json.dumps([self._common, self._attacks.get(attack)], sort_keys=True)
        return part_path(self._folder / PENDING / hashlib.sha256(decides.encode()).hexdigest()[:16], table, run)

    def move_in(self, runs: Collection[str]) -> None:
        """Also drops other versions of these runs, which the dataset can now never take."""
        for table in WRITING_ORDER:
            for run in runs:
                if self.path(table, run).exists():
                    _move(self.path(table, run), part_path(self._folder, table, run))
        for file in list(self._folder.glob(f"{PENDING}/*/*/*.parquet")):
            if file.stem in runs:
                file.unlink()
        for pattern in (f"{PENDING}/*/*", f"{PENDING}/*", PENDING):
            for folder in list(self._folder.glob(pattern)):
                with suppress(OSError):  # it is not empty
                    folder.rmdir()

    def move_out_all_but(self, runs: Collection[str]) -> None:
        for table in reversed(WRITING_ORDER):
            for file in list(self._folder.glob(f"{table}/t*-*.parquet")):
                if file.stem not in runs:
                    _move(file, self.path(table, file.stem))


def _move(file: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}. No finished run is lost") from error
