"""Growing a dataset folder run by run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from ...core import InputError
from ...core.files import refuse_foreign, sole_writer, write_atomically
from ...topologies import Plan, RunSpec
from ...topologies.scenario.stored import draws_for, migrated
from .card import CARD, write_card
from .manifest import MANIFEST, Before, Code, ImportedManifest, Manifest, SimulatedManifest, read_manifest
from .pending_runs import MAY_GROW, WRITING_ORDER, PendingRuns
from .reader import RUN_TABLES, Dataset, finished_runs, part_path


def existing_manifest(folder: Path) -> Manifest | None:
    refuse_foreign(folder, MANIFEST, "dataset")
    return read_manifest(folder) if (folder / MANIFEST).exists() else None


def undo_unfinished_extension(folder: Path) -> None:
    """Take out the runs of an extension that stopped while they were moved in. The caller holds the lock."""
    manifest = existing_manifest(folder)
    if isinstance(manifest, SimulatedManifest) and (before := manifest.before_extension):
        _go_back(folder, manifest, before.manifest, before.runs)


def _go_back(folder: Path, manifest: SimulatedManifest, earlier: SimulatedManifest, runs: Sequence[str]) -> None:
    PendingRuns(folder, manifest).move_out_all_but(set(runs))
    (folder / CARD).unlink(missing_ok=True)
    earlier.write(folder)
    with suppress(InputError):  # a damaged run must stay mendable; `finish` writes the card then
        write_card(Dataset(folder))


class DatasetWriter:
    """A whole dataset stays as it is until every run of its extension is there. Until then those are pending."""

    def __init__(self, folder: Path, manifest: SimulatedManifest, plan: Plan) -> None:
        self.folder, self._manifest, self._runs = folder, manifest, list(plan.runs())
        self._plan = plan
        self._before: Before | None = None
        """The whole dataset that is being extended."""
        self._pending = PendingRuns(folder, manifest)

    @classmethod
    @contextmanager
    def open(cls, folder: Path, manifest: SimulatedManifest, plan: Plan) -> Iterator[Self]:
        """Begin a dataset, or continue one whose runs are all in `plan`."""
        existing_manifest(folder)
        with sole_writer(folder):
            undo_unfinished_extension(folder)
            writer = cls(folder, manifest, plan)
            writer._begin()
            yield writer

    def has(self, spec: RunSpec) -> bool:
        return all(
            part_path(self.folder, table, spec.name).exists() or self._pending.path(table, spec.name).exists()
            for table in _tables_of(spec)
        )

    def add(self, spec: RunSpec, files: Mapping[str, bytes]) -> None:
        is_pending = self._before and spec.name not in self._before.runs
        for table in _tables_of(spec):
            path = self._pending.path(table, spec.name) if is_pending else part_path(self.folder, table, spec.name)
            write_atomically(path, files[table])

    def finish(self) -> None:
        """Call it once every run is there."""
        names = {spec.name for spec in self._runs}
        if not self._before:
            self._pending.move_in(names)
            if not (self.folder / CARD).exists():
                write_card(Dataset(self.folder))
            return
        try:
            # The manifest goes first, so that at no moment do the tables hold a run that it does not describe.
            self._manifest.changed(before_extension=self._before).write(self.folder)
            self._pending.move_in(names)
            write_card(Dataset(self.folder, self._manifest))
            self._manifest.write(self.folder)
        except BaseException:
            with suppress(InputError):  # readers see the earlier dataset anyway, and the next writer tries again
                undo_unfinished_extension(self.folder)
            raise

    def _begin(self) -> None:
        old, new = existing_manifest(self.folder), self._manifest
        if isinstance(old, ImportedManifest):
            raise InputError(f"{self.folder} holds an imported table; choose another folder")
        # With nothing flown yet there is nothing to protect, and a mended plug-in may start afresh.
        if old and (old.content_id or any(self.folder.glob("*/*.parquet"))):
            if earlier := self._whole_part_of(old):
                _go_back(self.folder, old, earlier, [spec.name for spec in self._runs])
                old = earlier
            is_complete = old.runs == new.runs and all(map(self._holds, self._runs))
            self._refuse_mixing(old, is_complete)
            if is_complete or old.content_id:
                return  # its manifest, and so its id, stay as they are
            new = self._manifest = new.changed(versions=old.versions)
            if old.runs < new.runs and len(finished := finished_runs(self.folder)) == old.runs:
                self._before = Before(manifest=old, runs=finished)
                return
        if new != old:
            (self.folder / CARD).unlink(missing_ok=True)
            new.write(self.folder)

    def _holds(self, spec: RunSpec) -> bool:
        return all(part_path(self.folder, table, spec.name).exists() for table in _tables_of(spec))

    def _whole_part_of(self, old: SimulatedManifest) -> SimulatedManifest | None:
        """If the dataset is unfinished but has every run that is asked for: the manifest of only those."""
        new, finished = self._manifest, set(finished_runs(self.folder))
        if old.content_id or old.engine != new.engine or not new.runs <= len(finished) < old.runs:
            return None
        stored, asked = migrated(old.scenario, self._plan.classes), {key: new.scenario[key] for key in MAY_GROW}
        if _difference(stored | asked, stored) or _difference(stored | asked, new.scenario):
            return None
        if not all(spec.name in finished for spec in self._runs):
            return None
        return old.changed(runs=new.runs, scenario=old.scenario | asked, code=old.code.of_attacks(new.code.attacks))

    def _refuse_mixing(self, old: SimulatedManifest, is_complete: bool) -> None:
        new, stored = self._manifest, migrated(old.scenario, self._plan.classes)
        if old.content_id and stored != new.scenario:
            raise InputError(f"{self.folder} is frozen, and holds another scenario; choose another folder")
        if old.engine != new.engine:
            problem = f"was made by {old.engine}, and one dataset never mixes engines"
        elif difference := _difference(stored, new.scenario):
            problem = f"holds another scenario: {difference}"
        elif changed := self._changed_code(old.code, is_complete):
            problem = f"was made with other code ({changed} changed), which is never mixed into a dataset"
        else:
            return
        raise InputError(
            f"{self.folder} {problem}. Choose another folder, or name this one as an experiment's `dataset`"
        )

    def _changed_code(self, old: Code, is_complete: bool) -> str:
        """A change to fanetlab matters only if runs are to be added. One to the user's own files always does."""
        new = self._manifest.code
        if not is_complete and (old.simulator, old.ns3) != (new.simulator, new.ns3):
            return "fanetlab's simulator, NumPy or ns-3"
        if old.tracks != new.tracks:
            return "a file of flights"
        for name in {**old.collectors, **new.collectors}:
            if old.collectors.get(name) != new.collectors.get(name):
                return f"the collector {name!r}"
        for name in old.defences.keys() & new.defences.keys():
            if old.defences[name] != new.defences[name]:
                return f"the defence {name!r}"
        for attack in self._plan.scenario.attacks:
            name = attack.name
            is_same = old.attacks.get(name) == attack.digest(self._plan.plugins, old.is_first_release) and (
                is_complete or old.attack_versions.get(name) == new.attack_versions[name]
            )
            if name in old.attacks and not is_same and any(self.folder.glob(f"*/*-{name}-*.parquet")):
                return f"the attack {name!r}"
        return ""


def _tables_of(spec: RunSpec) -> tuple[str, ...]:
    return RUN_TABLES if spec.attack else WRITING_ORDER


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """The first way in which `new` is more than `old` with runs added."""
    if old["topologies"] > new["topologies"]:
        return f"topologies is {old['topologies']} there and {new['topologies']} here"
    if old["sweep"].keys() != new["sweep"].keys():
        return f"the swept keys are {list(old['sweep'])} there and {list(new['sweep'])} here"
    for key in ("attacks", "attacker_ratios") if old["cells_per_topology"] else ():
        if old[key] != new[key]:
            return f"{key} differs, which would deal the topologies other cells"
    lists = {"attacks": (old["attacks"], new["attacks"])}
    if old["attacks"]:
        lists["attacker_ratios"] = (old["attacker_ratios"], new["attacker_ratios"])
    lists |= {f"sweep {key}": (values, new["sweep"][key]) for key, values in old["sweep"].items()}
    for key, (had, has) in lists.items():
        if lost := [value for value in had if value not in has]:
            return f"{key} has {lost[0]} there and not here"
    for attack in (None, *(attack["name"] for attack in old["attacks"])):
        if change := _first_change(draws_for(old, attack), draws_for(new, attack), "vary."):
            return change
    kept = [key for key in old if key not in MAY_GROW]
    if old["neighbours"]:  # its area only follows from other keys
        kept.sort(key=lambda key: key == "area")
    return _first_change({key: old[key] for key in kept}, {key: new[key] for key in kept})


def _first_change(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> str:
    for key in {**old, **new}:
        there, here = old.get(key), new.get(key)
        if there == here:
            continue
        if (names := _entry_names(there)) and names == _entry_names(here):
            there, here = (dict(zip(names, entries, strict=True)) for entries in (old[key], new[key]))
        if isinstance(there, dict) and isinstance(here, dict) and there.keys() == here.keys():
            return _first_change(there, here, f"{prefix}{key}.")
        return f"{prefix}{key} is {_in_words(there)} there and {_in_words(here)} here"
    return ""


def _entry_names(value: Any) -> list[str]:
    """Those of a list of sections, such as traffic classes."""
    is_named = isinstance(value, list) and all(isinstance(entry, dict) and "name" in entry for entry in value)
    return [entry["name"] for entry in value] if is_named else []


def _in_words(value: Any) -> str:
    return "not set" if value is None else str(_entry_names(value) or value)
