"""Growing a dataset folder run by run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from ..topologies import InputError, RunSpec
from .dataset import FORMAT_VERSION, MANIFEST, RUN_TABLES, TOPOLOGY_TABLES, part_path
from .features import FEATURE_NAMES
from .storage import read_versioned_json, refuse_foreign, sole_writer, write_atomically, write_json


def existing_manifest(folder: Path) -> dict[str, Any] | None:
    refuse_foreign(folder, MANIFEST, "dataset")
    return read_versioned_json(folder / MANIFEST, "dataset", FORMAT_VERSION) if (folder / MANIFEST).exists() else None


class DatasetWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    @contextmanager
    def open(cls, folder: Path, description: Mapping[str, Any]) -> Iterator[Self]:
        """Begin a dataset, or continue one whose runs are all among those that `description` plans."""
        manifest = {"format_version": FORMAT_VERSION, **description, "features": list(FEATURE_NAMES)}
        refuse_foreign(folder, MANIFEST, "dataset")
        with sole_writer(folder):
            writer, old = cls(folder), existing_manifest(folder)
            if old and old.get("content_id"):
                if old["engine"] != manifest["engine"] or old["scenario"] != manifest["scenario"]:
                    raise InputError(f"{folder} is frozen, and holds another scenario; choose another folder")
                manifest = old
            # With nothing flown yet there is nothing to protect, and a mended plug-in may start afresh.
            elif old and any(folder.glob("*/*.parquet")):
                writer._refuse_mixing(old, manifest)
                manifest["versions"] = old["versions"]
            if manifest != old:
                write_json(folder / MANIFEST, manifest)
            yield writer

    def has(self, spec: RunSpec) -> bool:
        return all(part_path(self.folder, table, spec.name).exists() for table in _tables_of(spec))

    def add(self, spec: RunSpec, files: Mapping[str, bytes]) -> None:
        for table in _tables_of(spec):
            write_atomically(part_path(self.folder, table, spec.name), files[table])

    def _refuse_mixing(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        if old["engine"] != new["engine"]:
            problem = f"was made by {old['engine']}, and one dataset never mixes engines"
        elif difference := _difference(old["scenario"], new["scenario"]):
            problem = f"holds another scenario: {difference}"
        elif changed := self._changed_code(old["code"], new["code"]):
            problem = f"was made with other code ({changed} changed), which is never mixed into a dataset"
        else:
            return
        raise InputError(
            f"{self.folder} {problem}. Choose another folder, or name this one as an experiment's `dataset`"
        )

    def _changed_code(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
        if old["simulator"] != new["simulator"]:
            return "fanetlab's simulator, NumPy or ns-3"
        if old["tracks"] != new["tracks"]:
            return "a file of flights"
        for attack, digest in old["attacks"].items():
            if new["attacks"][attack] != digest and any(self.folder.glob(f"*/*-{attack}-*.parquet")):
                return f"the attack {attack!r}"
        return ""


def _tables_of(spec: RunSpec) -> tuple[str, ...]:
    return RUN_TABLES if spec.attack else (*TOPOLOGY_TABLES, *RUN_TABLES)


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """The first way in which `new` is more than `old` with runs added."""
    if old["topologies"] > new["topologies"]:
        return f"topologies is {old['topologies']} there and {new['topologies']} here"
    if old["sweep"].keys() != new["sweep"].keys():
        return f"the swept keys are {list(old['sweep'])} there and {list(new['sweep'])} here"
    lists = {"attacks": (old["attacks"], new["attacks"])}
    if old["attacks"]:
        lists["attacker_ratios"] = (old["attacker_ratios"], new["attacker_ratios"])
    lists |= {f"sweep {key}": (values, new["sweep"][key]) for key, values in old["sweep"].items()}
    for key, (had, has) in lists.items():
        if lost := [value for value in had if value not in has]:
            return f"{key} has {lost[0]} there and not here"
    free = ("topologies", "attacks", "attacker_ratios", "sweep", "plugins", "allow_disconnected")
    return _first_change({key: value for key, value in old.items() if key not in free}, new)


def _first_change(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> str:
    for key, value in old.items():
        if value != new.get(key):
            if isinstance(value, dict):
                return _first_change(value, new[key], f"{prefix}{key}.")
            return f"{prefix}{key} is {value} there and {new.get(key)} here"
    return ""
