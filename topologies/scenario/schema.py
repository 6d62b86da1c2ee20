"""The scenario schema."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import nullcontext, suppress
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ...attacks import Attack, Lie, attack_digest
from ...attacks.catalogue import first_release_digest
from ...attacks.lies.catalogue import lie_class
from ...core import InputError, Plugin, unknown_name
from ...core.section import AnyCase, Entry, OneOrMany, OrPercent, Section, plain_name, with_changes
from ...core.yaml_file import locate, read_mapping
from .aodv import Aodv
from .collector_spec import CollectorSpec
from .defence_spec import DefenceSpec, OrNone
from .density import side_for
from .own_classes import PluginList, with_classes_as_plugins
from .radio import Radio
from .track_keys import TrackColumns, TrackUnits
from .traffic import AnyTraffic, Traffic, TrafficClass
from .vary import Distribution, by_dotted_key, checked, still_varied

PRESETS = Path(__file__).parent / "presets"
MAX_NODE_SECONDS = 20_000_000
MAX_METRES = 1e6
Metres = Annotated[float, Field(ge=0, le=MAX_METRES)]
AttackClass = type[Attack]
LieClass = type[Lie]
OrTrue = BeforeValidator(lambda name: "true" if name is True else name)  # YAML reads the bare word as a boolean


class Mobility(Section):
    """How the UAVs fly."""

    model: Annotated[Literal["gauss_markov", "random_waypoint", "formation", "file"], AnyCase] = "gauss_markov"
    """The mobility model."""
    speed: Annotated[float, Field(ge=0, le=1000)] = 100.0
    """Mean speed in m/s."""
    alpha: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=1, max_length=2), OneOrMany] = (
        0.25,
        0.7,
    )
    """Gauss-Markov memory from 0 to 1: one value, or a range that each UAV draws from."""
    pause: Annotated[float, Field(ge=0)] = 0.0
    """`random_waypoint` and `formation`: seconds of hovering at each waypoint."""
    groups: Annotated[int, Field(ge=1, le=2000)] = 5
    """`formation`: the number of groups."""
    spread: Metres = 3000.0
    """`formation`: the side of the box in which a group's members drift."""
    files: Annotated[tuple[str, ...], OneOrMany] = ()
    """`file`: tables of times and positions, GPX, or the movement files of ns-2, BonnMotion or SUMO."""
    columns: TrackColumns = Field(default_factory=TrackColumns)
    units: TrackUnits = Field(default_factory=TrackUnits)
    scatter: bool = False
    """`file`: give each UAV a copy of a track at a random place, so that every topology differs."""

    @model_validator(mode="after")
    def _files_go_with_their_model(self) -> Self:
        if bool(self.files) != (self.model == "file"):
            raise ValueError("`model: file` and `files` go together")
        if not self.files and (self.columns, self.units) != (TrackColumns(), TrackUnits()):
            raise ValueError("`columns` and `units` describe `files`, and there are none")
        return self

    @property
    def source(self) -> Hashable:
        """All that decides which tracks are read."""
        return self.files, self.columns, self.units


class Faults(Section):
    """Failures that are no attacks. They are the same in a run and in its clean twin."""

    reboots_per_hour: Annotated[float, Field(ge=0, le=3600)] = 0.0
    """Per UAV. A reboot empties its tables and buffers."""
    outage: Annotated[int, Field(ge=1, le=86_400)] = 20
    """Whole seconds for which a rebooting UAV is down."""
    losses_per_hour: Annotated[float, Field(ge=0, le=3600)] = 0.0
    """Per UAV: the rate at which it is lost for good."""


class AttackSpec(Entry):
    """An attack and when it is on. Further keys are the attack's own settings."""

    type: Annotated[str, AnyCase]
    """A built-in attack, a plug-in's, or `mixed`."""
    name: Annotated[str, AnyCase] = ""
    """Its label in the tables, to tell two settings of one type apart. Default: the type."""
    start: Annotated[float, Field(ge=0)] = 0.0
    """Second at which it begins."""
    stop: Annotated[float, Field(gt=0)] | None = None
    """Second at which it ends. Default: the end of the run."""
    on_for: Annotated[float, Field(ge=0.01)] | None = None
    """With `off_for`: seconds of attack between pauses."""
    off_for: Annotated[float, Field(ge=0.01)] | None = None
    """Seconds of each pause. All attackers pause together."""
    reports: Annotated[str, AnyCase, OrTrue] = "hide"
    """What the attackers tell the detectors: `hide`, `true`, `slander`, or a plug-in's lie."""
    of: tuple[AttackSpec, ...] = ()
    """For `mixed`: attacks that are dealt out to the attackers in turn."""

    @classmethod
    def _completed(cls, values: dict[str, Any]) -> dict[str, Any]:
        name = values.get("name") or values.get("type", "")
        # macOS and some editors write an accent as a character of its own.
        return values | {"name": unicodedata.normalize("NFC", name) if isinstance(name, str) else name}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.stop is not None and self.stop <= self.start:
            raise ValueError(f"{self.name} stops at {self.stop:g} s, not after its start at {self.start:g} s")
        if (self.on_for is None) != (self.off_for is None):
            raise ValueError(f"{self.name} needs both on_for and off_for, or neither")
        if bool(self.of) != (self.type == "mixed") or (self.of and self.settings):
            raise ValueError("`type: mixed` and `of: [attack, attack]` go together; settings belong inside `of`")
        if any(part.of or part.start or part.stop or part.on_for for part in self.of):
            raise ValueError(f"the attacks in {self.name} share its schedule, and cannot have one of their own")
        if any(part.reports != "hide" for part in self.of):
            raise ValueError(f"the attacks in {self.name} report together; give `reports` beside `of`, not inside it")
        if self.name == "all" or self.name == "none" or not re.fullmatch(r"\w{1,60}", self.name):
            raise ValueError(f"{self.name!r} cannot name an attack; use up to 60 letters, digits and _")
        return self

    @property
    def parts(self) -> tuple[AttackSpec, ...]:
        """The attacks that its attackers run."""
        return self.of or (self,)

    def class_among(self, classes: Mapping[str, AttackClass]) -> AttackClass:
        if self.type not in classes:
            raise InputError(f"attacks: {unknown_name('attack', self.type, classes)}")
        return classes[self.type]

    def lie_among(self, plugins: tuple[Plugin, ...]) -> LieClass:
        return lie_class(self.reports, plugins)

    def least_attackers(self, classes: Mapping[str, AttackClass]) -> int:
        return max(part.class_among(classes).least_attackers for part in self.parts)

    def digest(self, plugins: tuple[Plugin, ...], as_first_release: bool = False) -> str:
        """Covers the user's code behind all of its parts."""
        of_part = first_release_digest if as_first_release else attack_digest
        return " ".join(of_part(part.type, plugins) for part in self.parts).strip()

    def spelt_out(self, classes: Mapping[str, AttackClass]) -> AttackSpec:
        """A copy with every setting validated, and defaults for those not given."""
        common = self.model_dump(include=set(AttackSpec.model_fields) - {"of"})
        if self.of:
            return AttackSpec(**common, of=tuple(part.spelt_out(classes) for part in self.of))
        return AttackSpec(**common, **self.class_among(classes).resolve(self.settings))


class Scenario(Section):
    """A swarm, its traffic and its attackers. Every key is optional; the defaults are `swarm50`."""

    engine: Annotated[Literal["auto", "ns3", "simpy"], AnyCase] = "auto"
    """`auto` takes ns-3 where it loads, and `simpy` otherwise."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    """Decides flights, flows and attackers."""
    stream: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Another value repeats the same flights with other backoffs and jitter."""
    topologies: Annotated[int, Field(ge=1, le=10_000)] = 10
    """Independent sets of flights and flows."""
    uavs: Annotated[int, Field(ge=2, le=2000)] = 50
    """UAVs, besides the ground station, which is node 0 at the centre."""
    neighbours: Annotated[float, Field(ge=0.1)] | None = None
    """In place of the area's length and width: a square in which a UAV has about this many others in range."""
    area: tuple[Metres, Metres, Metres] = (12000.0, 12000.0, 300.0)
    """Length, width and height in metres."""
    duration: Annotated[float, Field(gt=0, le=86_400)] = 1800.0
    """Seconds per run. Only whole windows are reported."""
    window: Annotated[float, Field(ge=0.1)] = 5.0
    """Seconds per row of features."""
    warmup: Annotated[float, Field(ge=0)] = 30.0
    """Seconds that are recorded, but neither trained on nor scored."""
    mobility: Mobility = Field(default_factory=Mobility)
    radio: Radio = Field(default_factory=Radio)
    traffic: AnyTraffic = Field(default_factory=Traffic)
    faults: Faults | None = None
    aodv: Aodv = Field(default_factory=Aodv)
    attacks: Annotated[tuple[AttackSpec, ...], OneOrMany] = Field(
        default=("sinkhole", "blackhole", "flooding"), validate_default=True
    )  # pyright: ignore[reportAssignmentType]
    """Names, or mappings with `type`. Each topology also gets one clean run; `[]` gives only those."""
    attacker_ratios: Annotated[tuple[Annotated[float, Field(ge=0, le=1), OrPercent], ...], OneOrMany] = (
        0.05, 0.10, 0.15, 0.20, 0.25,
    )  # fmt: skip
    """Shares of the UAVs that attack, such as 0.1 or 10%."""
    cells_per_topology: Annotated[int, Field(ge=1)] | None = None
    """How many pairs of attack and ratio each topology flies. They are dealt out in turn. Default: all."""
    attackers: Annotated[Literal["relays", "any"], AnyCase] = "relays"
    """Who may attack: only UAVs that are no end of a flow, or any UAV, which then carries its own traffic too."""
    defence: Annotated[DefenceSpec | None, OrNone] = None
    """What honest nodes do in every run, clean ones too: a name, or a mapping with `type` and settings."""
    collectors: Annotated[tuple[CollectorSpec, ...], OneOrMany] = ()
    """Further columns of `windows`, after the 31 features: names, or mappings with `type` and settings."""
    sweep: dict[str, Annotated[tuple[Any, ...], Field(min_length=1), OneOrMany]] = Field(default_factory=dict)
    """Dotted keys and their values. Every combination is flown."""
    vary: dict[str, Distribution] = Field(default_factory=dict)
    """Dotted keys for which each topology draws its own value, such as `{uavs: {between: [24, 60]}}`."""
    plugins: PluginList = ()
    """Python files or modules with your own attacks, defences and collectors."""
    allow_disconnected: bool = False
    """Fly even if under 5% of the pairs of nodes have a path."""

    @model_validator(mode="before")
    @classmethod
    def _name_classes(cls, given: Any) -> Any:
        return with_classes_as_plugins(given, "attacks", "defence", "collectors", "sweep")

    @field_validator("area", mode="before")
    @classmethod
    def _has_three_sides(cls, area: Any) -> Any:
        if not isinstance(area, list | tuple) or len(area) != 3:
            raise ValueError(f"give [length, width, height] in metres, with no thousands separators (got {area!r})")
        return area

    @field_validator("attacks", mode="before")
    @classmethod
    def _skip_none(cls, attacks: Any) -> Any:
        if isinstance(attacks, str | list | tuple):
            listed = [attacks] if isinstance(attacks, str) else attacks
            return [attack for attack in listed if plain_name(attack) != "none"]
        return attacks

    @field_validator("attacker_ratios")
    @classmethod
    def _sorted_without_clean(cls, ratios: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(ratios) - {0}))

    @field_validator("sweep", mode="before")
    @classmethod
    def _flatten(cls, sweep: Any) -> Any:
        return _dotted(sweep or {}) if sweep is None or isinstance(sweep, Mapping) else sweep

    @field_validator("vary", mode="before")
    @classmethod
    def _flatten_draws(cls, vary: Any) -> Any:
        return by_dotted_key(vary or {}) if vary is None or isinstance(vary, Mapping) else vary

    @field_validator("vary")
    @classmethod
    def _can_be_drawn(cls, vary: dict[str, Distribution]) -> dict[str, Distribution]:
        # Sorted, so that a section is set before the keys inside it.
        return {key: checked(key, vary[key], cls) for key in sorted(vary)}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if both := sorted(self.vary.keys() & self.sweep.keys()):
            raise ValueError(f"{both[0]} is under both `vary` and `sweep`; keep one")
        if self.duration < self.window:
            raise ValueError(f"duration ({self.duration:g} s) is under one window ({self.window:g} s)")
        if self.nodes * self.duration / min(self.window, 1) > MAX_NODE_SECONDS:
            raise ValueError(f"nodes × duration is past the limit of {MAX_NODE_SECONDS:,} per run")
        for name, count in Counter(attack.name for attack in self.attacks).items():
            if count > 1:
                raise ValueError(f"attacks: {name!r} is listed twice; give each a `name` of its own")
        if self.attacks and not self.attacker_ratios:
            raise ValueError("attacker_ratios: give a ratio above 0, or `attacks: []` for clean runs only")
        for own in self.traffic if isinstance(self.traffic, tuple) else ():
            if own.count(self.uavs) > self.uavs and own.direction != "between_uavs":
                raise ValueError(f"traffic.{own.name}.flows: {own.flows} is more than the {self.uavs} UAVs")
            if (mbps := own.packet_size * own.packets_per_second * 8e-6) > self.radio.rate_mbps:
                raise ValueError(
                    f"traffic.{own.name}.packets_per_second: one flow would need {mbps:.3g} Mbit/s, "
                    f"and radio.rate_mbps is {self.radio.rate_mbps:g}"
                )
        return self

    @model_validator(mode="after")
    def _size_area(self) -> Self:
        open_keys = self.vary.keys() | self.sweep.keys()
        if "area" in open_keys and (self.neighbours or "neighbours" in open_keys):
            raise ValueError("`neighbours` decides the area, so `area` can be neither drawn nor swept")
        if self.neighbours:
            # Where keys are still open, only the values that are flown need to fit.
            with suppress(ValueError) if open_keys else nullcontext():
                side = self._side(self.neighbours)
                object.__setattr__(self, "area", (side, side, self.area[2]))  # it is frozen
        return self

    def _side(self, neighbours: float) -> float:
        mobility = self.mobility
        if mobility.model == "formation":
            raise ValueError("neighbours: in a formation, mobility.groups and spread decide them; give `area`")
        if mobility.files and not mobility.scatter:
            raise ValueError("neighbours: recorded flights stay where they were, unless `mobility.scatter` is true")
        side = side_for(neighbours, self.uavs, self.radio.range, self.area[2], mobility.model)
        if side > MAX_METRES:
            raise ValueError(f"neighbours: {neighbours:g} needs an area past the limit of {MAX_METRES:,.0f} m a side")
        return side

    @property
    def traffic_classes(self) -> tuple[Traffic | TrafficClass, ...]:
        return self.traffic if isinstance(self.traffic, tuple) else (self.traffic,)

    @property
    def eligible_count(self) -> int:
        """How many UAVs may attack."""
        taken = sum(own.endpoints(self.uavs) for own in self.traffic_classes) if self.attackers == "relays" else 0
        return max(0, self.uavs - taken)

    @property
    def nodes(self) -> int:
        return self.uavs + 1

    @property
    def window_ends(self) -> list[float]:
        window = Decimal(str(self.window))
        return [float(window * (n + 1)) for n in range(int(Decimal(str(self.duration)) // window))]

    def attacker_count(self, ratio: float) -> int:
        """`ratio` of the UAVs, halves rounded up."""
        return int((Decimal(str(ratio)) * self.uavs).to_integral_value(ROUND_HALF_UP))

    def changed(self, changes: Mapping[str, Any], source: str = "") -> Self:
        """A copy with dotted keys set, such as `{"radio.range": 2000, "attacks.flooding.burst": 5}`.

        A key that is given a value is no longer drawn, and an `area` takes the place of `neighbours`.
        """
        if "area" in map(plain_name, changes):
            changes = {"neighbours": None, **changes}
        vary = still_varied(self.vary, changes)
        for key, section in itertools.product(changes, vary):
            if plain_name(key).startswith(f"{section}.") and "vary" not in changes:
                raise InputError(f"cannot set {key}, as `vary` draws all of {section}; set {section} as a whole")
        scenario = self.model_copy(update={"vary": vary})
        # One validation for all plain keys, as they may only make sense together; but the settings of an
        # attack or collector can be addressed only once a new list of them has been spelt out.
        lists = ("attacks.", "defence.", "collectors.")
        for of_entries in (False, True):
            some = {key: changes[key] for key in changes if plain_name(key).startswith(lists) == of_entries}
            if some:
                values = scenario.model_dump(mode="json") | {"plugins": scenario.plugins}  # JSON holds no class
                scenario = self.parse(with_changes(values, some), source)
        return scenario

    def drawn(self, topology: int) -> dict[str, Any]:
        """The values that this topology draws for the keys of `vary`."""
        return {key: distribution.draw(self.seed, topology, key) for key, distribution in self.vary.items()}

    def of_topology(self, topology: int) -> Self:
        """The scenario that this topology flies: its draws are filled in, and nothing varies."""
        return self.model_copy(update={"vary": {}}).changed(self.drawn(topology)) if self.vary else self

    def reseeded(self, step: int) -> Self:
        """The same scenario with other flights, far from the seeds that people type."""
        return self.changed({"seed": (self.seed + 1_000_003 * step) % 2**63})

    def anchored(self, folder: Path) -> Self:
        """A copy whose relative file names start at `folder`, where the scenario was written."""
        files = tuple(str((folder / str(p)).resolve()) if str(p).endswith(".py") else p for p in self.plugins)
        tracks = tuple(str((folder / name).resolve()) for name in self.mobility.files)
        return self.model_copy(
            update={"plugins": files, "mobility": self.mobility.model_copy(update={"files": tracks})}
        )


def _dotted(sweep: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in sweep.items():
        name = prefix + plain_name(str(key))
        flat |= _dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


ScenarioLike = Scenario | Mapping[str, Any] | str | Path


def load_scenario(source: ScenarioLike = "swarm50", changes: Mapping[str, Any] | None = None) -> Scenario:
    """A scenario from a preset's name, a YAML file or a mapping, with dotted `changes`. Runs no plug-in."""
    if isinstance(source, Scenario):
        scenario = source
    elif isinstance(source, Mapping):
        scenario = Scenario.parse(source, "scenario")
    else:
        path = locate(source, (PRESETS,), "scenario")
        scenario = Scenario.parse(read_mapping(path), str(source)).anchored(path.parent)
    return scenario.changed(changes or {})
