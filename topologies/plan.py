"""From a scenario to the list of its runs, checked before anything flies."""

import hashlib
import itertools
import json
import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..attacks import Attack, attack_classes
from ..attacks.defences.catalogue import defence_digest
from ..core import InputError, Plugin, PluginsLike, read_plugins
from ..core.section import plain_name, with_changes
from .connectivity import check_connectivity
from .mobility.track_files import Recording, read_recording
from .mobility.tracks import Track
from .scenario.defence_spec import DefenceSpec
from .scenario.schema import AttackSpec, Scenario
from .scenario.vary import FIXED, Distribution, attack_of
from .topology import build_topology

MAX_RUNS = 200_000
LISTS_ALREADY = ("attacks", "attacker_ratios")
UNSWEEPABLE = {
    "engine": "one dataset never mixes engines; use compare-engines",
    "topologies": "it only counts them; give the largest number",
    "cells_per_topology": "it changes no run",
    "plugins": "list them all",
    "sweep": "list its keys side by side",
    "vary": "make a dataset for each set of ranges",
    "attackers": FIXED["attackers"],
    "collectors": FIXED["collectors"],
}


@dataclass(frozen=True)
class RunSpec:
    """Everything that decides one run. It can be sent to another machine."""

    scenario: Scenario
    """With the swept and drawn values filled in."""
    topology: int = 0
    attack: AttackSpec | None = None
    attacker_ratio: float = 0.0
    swept: dict[str, Any] = field(default_factory=dict)
    plugins: tuple[Plugin, ...] = ()
    tracks: tuple[Track, ...] = ()
    varied: dict[str, tuple[Any, Distribution]] = field(default_factory=dict)
    """By key, the value that its topology drew, and from what. Another attack's settings are left out."""
    swept_texts: frozenset[str] = frozenset()
    """The swept keys whose columns hold text, even in a run whose value is null."""

    @property
    def attack_name(self) -> str:
        return self.attack.name if self.attack else "none"

    @property
    def name(self) -> str:
        """The `run` column and the file name. It stays the same as the dataset grows."""
        parts = [f"t{self.topology:04d}"]
        if self.swept:
            parts.append(hashlib.sha256(json.dumps(self.swept, sort_keys=True).encode()).hexdigest()[:10])
        parts.append(f"{self.attack.name}-{self.attacker_ratio!r}" if self.attack else "clean")
        return "-".join(parts)


class Variant(NamedTuple):
    swept: dict[str, Any]
    scenario: Scenario
    """With the swept values filled in."""
    by_topology: list[Scenario]
    """With the drawn values too."""


class Plan:
    """A scenario whose plug-ins have loaded and whose every run is known to be possible."""

    def __init__(self, scenario: Scenario, plugins: PluginsLike = ()) -> None:
        self.plugins = read_plugins(scenario.plugins, plugins)
        self.classes = attack_classes(self.plugins)
        self.scenario = self._with_defaults(_with_lists_unswept(scenario))
        """The scenario with every attack's settings spelt out."""
        cells = len(self.scenario.attacks) * len(self.scenario.attacker_ratios)
        per_topology = 1 + min(cells, scenario.cells_per_topology or cells)
        if math.prod(map(len, self.scenario.sweep.values())) * scenario.topologies * per_topology > MAX_RUNS:
            raise InputError(f"the scenario has more runs than the limit of {MAX_RUNS:,}")
        self.recordings: dict[Hashable, Recording] = {}
        """By `mobility.source`."""
        self.scenario = self.scenario.model_copy(update={"vary": self._typed_vary()})
        self._connected: set[Hashable] = set()
        self.variants = self._variants()
        """Each combination of swept values."""
        self.scenario = self.scenario.model_copy(update={"sweep": self._validated_sweep()})

    @property
    def tracks_read(self) -> list[str]:
        """A line on each set of recorded flights."""
        return [recording.summary for recording in self.recordings.values() if recording.tracks]

    @property
    def defence_digests(self) -> dict[str, str]:
        """By name, for each defence that any run has."""
        used = {own.defence.type for variant in self.variants for own in variant.by_topology if own.defence}
        return {name: defence_digest(name, self.plugins) for name in sorted(used)}

    def attack_class(self, attack: AttackSpec) -> type[Attack]:
        return attack.class_among(self.classes)

    def runs(self) -> Iterator[RunSpec]:
        """Topology by topology, each one's clean run first."""
        sweep = self.scenario.sweep
        texts = frozenset(key for key in sweep if any(isinstance(value, str | list | dict) for value in sweep[key]))
        for topology in range(self.scenario.topologies):
            for swept, undrawn, by_topology in self.variants:
                scenario = by_topology[topology]
                tracks = self.recordings[scenario.mobility.source].tracks
                varied: dict[str | None, dict[str, Any]] = defaultdict(dict)
                for key, value in undrawn.drawn(topology).items():
                    varied[attack_of(key)][key] = (value, undrawn.vary[key])
                plugins = self.plugins if scenario.collectors or scenario.defence else ()
                yield RunSpec(scenario, topology, None, 0.0, swept, plugins, tracks, varied[None], texts)
                for attack, ratio in _cells(scenario, topology, self.classes):
                    own = varied[None] | varied[plain_name(attack.name)]
                    yield RunSpec(scenario, topology, attack, ratio, swept, self.plugins, tracks, own, texts)

    def run(self, topology: int, attack: str | None, attacker_ratio: float | None) -> RunSpec:
        """The first that has these, or any ratio if that is None."""
        if self.scenario.sweep:
            raise InputError("this flies one run, so the scenario cannot have a `sweep`; give each key one value")
        runs = [spec for spec in self.runs() if spec.topology == topology]
        for spec in runs:
            if spec.attack_name == plain_name(attack or "none") and attacker_ratio in (None, spec.attacker_ratio):
                return spec
        if not runs:
            raise InputError(f"topology must be from 0 to {self.scenario.topologies - 1}, not {topology!r}")
        cells = ", ".join(f"{spec.attack_name} at {spec.attacker_ratio:g}" for spec in runs)
        raise InputError(f"topology {topology} has no such run; it has {cells}")

    def _with_defaults(self, scenario: Scenario) -> Scenario:
        attacks = tuple(attack.spelt_out(self.classes) for attack in scenario.attacks)
        defence = scenario.defence and scenario.defence.spelt_out(self.plugins)
        return scenario.model_copy(update={"attacks": attacks, "defence": defence})

    def _typed_vary(self) -> dict[str, Distribution]:
        """Only the class of an attack or a defence knows which of its settings are whole, and how far they may go."""
        vary = dict(self.scenario.vary)
        for key, distribution in vary.items():
            is_of_attack = attack_of(key) and key.rpartition(".")[2] not in AttackSpec.model_fields
            if is_of_attack or (key.startswith("defence.") and key != "defence.type"):
                try:
                    vary[key] = distribution.typed(partial(self._read_setting, key))
                except InputError as error:
                    raise InputError(f"vary: {key}: {error}") from None
        return vary

    def _read_setting(self, key: str, value: Any) -> Any:
        changed = with_changes(self.scenario.model_dump(mode="json", include={"attacks", "defence"}), {key: value})
        path, _, setting = key.rpartition(".")
        if attack_of(key):
            entry = AttackSpec.parse(_value_at(changed, path)).spelt_out(self.classes)
        else:
            entry = DefenceSpec.parse(changed["defence"]).spelt_out(self.plugins)
        return {name.lower(): read for name, read in entry.model_dump(mode="json").items()}[setting]

    def _variants(self) -> list[Variant]:
        sweep, unswept = self.scenario.sweep, self.scenario.model_copy(update={"sweep": {}, "plugins": ()})
        variants = {}
        for values in itertools.product(*sweep.values()):
            changes = dict(zip(sweep, values, strict=True))
            with _blaming("sweep at", changes):
                scenario = self._with_defaults(unswept.changed(changes))
                if lost := sorted(unswept.vary.keys() - scenario.vary.keys()):
                    raise InputError(f"this leaves no {lost[0]} for `vary` to draw")
                by_topology = self._by_topology(scenario)
            # Read back, so that 60 and 60.0 are one point.
            swept = {key: _value_at(scenario.model_dump(mode="json"), key) for key in sweep}
            variants[json.dumps(swept)] = Variant(swept, scenario, by_topology)
        return list(variants.values())

    def _by_topology(self, scenario: Scenario) -> list[Scenario]:
        if not scenario.vary:
            self._check(scenario)
            return [scenario] * scenario.topologies
        scenarios, has_settings = [], any(attack_of(key) or key.startswith("defence") for key in scenario.vary)
        for topology in range(scenario.topologies):
            with _blaming(f"vary: topology {topology} draws", scenario.drawn(topology)):
                own = scenario.of_topology(topology)
                scenarios.append(self._with_defaults(own) if has_settings else own)
                self._check(scenarios[-1], topology)
        return scenarios

    def _check(self, scenario: Scenario, topology: int | None = None) -> None:
        """With `topology`, the scenario is that one's alone."""
        _check_attackers(scenario, self.classes)
        for attack in scenario.attacks:
            attack.lie_among(self.plugins)
        scenario.aodv.check_flyable()
        if scenario.mobility.source not in self.recordings:
            self.recordings[scenario.mobility.source] = read_recording(scenario.mobility)
        if tracks := self.recordings[scenario.mobility.source].tracks:
            build_topology(scenario, 0, tracks)
        geometry = (scenario.seed, scenario.uavs, scenario.area, scenario.mobility, scenario.radio)
        if geometry not in self._connected and not scenario.allow_disconnected:
            check_connectivity(scenario, tracks, topology)
            self._connected.add(geometry)

    def _validated_sweep(self) -> dict[str, tuple[Any, ...]]:
        return {
            key: tuple({json.dumps(swept[key]): swept[key] for swept, *_ in self.variants}.values())
            for key in self.scenario.sweep
        }


def _with_lists_unswept(scenario: Scenario) -> Scenario:
    """Attacks and ratios are swept anyway, so sweeping them only sets the lists."""
    for key in scenario.sweep:
        if reason := UNSWEEPABLE.get(key.split(".")[0]):
            raise InputError(f"sweep: {key} cannot be swept: {reason}")
    sweep = dict(scenario.sweep)
    lists = {
        key: [item for value in sweep.pop(key) for item in (value if isinstance(value, list) else [value])]
        for key in LISTS_ALREADY
        if key in sweep
    }
    return scenario.changed(lists | {"sweep": sweep}, "sweep") if lists else scenario


@contextmanager
def _blaming(place: str, values: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        point = ", ".join(f"{key} = {value}" for key, value in values.items())
        raise InputError(f"{place} {point}: {error}" if point else str(error)) from None


def _value_at(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = values[part] if isinstance(values, dict) else next(v for v in values if v["name"] == part)
    return values


def _cells(scenario: Scenario, topology: int, classes: Mapping[str, type[Attack]]) -> list[tuple[AttackSpec, float]]:
    """The attacks and ratios that a topology flies. An attack is dealt only ratios that give it enough attackers."""
    attacks, dealt = scenario.attacks, scenario.cells_per_topology
    if not (dealt and attacks):
        return list(itertools.product(attacks, scenario.attacker_ratios))
    cells = {}
    for turn in range(topology * dealt, topology * dealt + min(dealt, len(attacks) * len(scenario.attacker_ratios))):
        lap, position = divmod(turn, len(attacks))
        least = attacks[position].least_attackers(classes)
        ratios = [ratio for ratio in scenario.attacker_ratios if scenario.attacker_count(ratio) >= least]
        ratio = ratios[(lap + position) % len(ratios)]
        cells[position, ratio] = attacks[position], ratio
    return list(cells.values())


def _check_attackers(scenario: Scenario, classes: Mapping[str, type[Attack]]) -> None:
    last_end = scenario.window_ends[-1] if any(attack.start for attack in scenario.attacks) else math.inf
    for attack in scenario.attacks:
        try:
            os.fsencode(attack.name)
        except UnicodeEncodeError:
            raise InputError(
                f"attacks: {attack.name!r} names files, and this locale's file names cannot hold its letters; "
                "rename it in ASCII, or set PYTHONUTF8=1"
            ) from None
        if attack.start >= last_end:
            raise InputError(f"attacks: {attack.name} starts at {attack.start:g} s, after the last window has ended")
    eligible = scenario.eligible_count
    for ratio in scenario.attacker_ratios if scenario.attacks else ():
        count = scenario.attacker_count(ratio)
        if count == 0:
            raise InputError(
                f"attacker_ratios: {ratio:g} of {scenario.uavs} UAVs rounds to no attacker; "
                f"the least that gives one is {math.ceil(5000 / scenario.uavs) / 10000:g}"
            )
        if count < (parts := max(len(attack.parts) for attack in scenario.attacks)):
            raise InputError(f"attacker_ratios: {ratio:g} gives {count} attackers, too few for a mix of {parts}")
        is_avoidable = scenario.cells_per_topology and ratio < max(scenario.attacker_ratios)
        for attack in () if is_avoidable else scenario.attacks:
            if count < (least := attack.least_attackers(classes)):
                given = f"{count} attacker{'s' * (count > 1)}"
                raise InputError(f"attacker_ratios: {ratio:g} gives {given}, and {attack.name} needs {least}")
        if count > eligible:
            raise InputError(
                f"attacker_ratios: {ratio:g} of {scenario.uavs} UAVs is {count} attackers, but only {eligible} "
                "are eligible, as the others are ends of flows; "
                "lower the ratio or the number of flows, or set `attackers: any`"
            )
