"""Tables of positions: which column is which, and in what unit."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...core import InputError, unknown_name
from ...core.tables.cell_types import DecimalMark, as_text, decimal_mark, is_text, one_spelling, typed
from ...core.tables.headers import same_name
from ...core.tables.reading import read_cells
from ..scenario.track_keys import SCALES, TrackColumns, TrackUnits, unit_symbol
from .track_formats import DAY_S, NO_HEADER, from_rows
from .tracks import Track, TrackFile

NAMES = {
    "time": ("time", "t", "timestamp", "time_s", "seconds", "time_boot", "elapsed_time", "datetime", "date_time"),
    "x": ("x", "tx", "pos_x", "x_m", "east", "position_x", "p_rs_r_x"),
    "y": ("y", "ty", "pos_y", "y_m", "north", "position_y", "p_rs_r_y"),
    "z": ("z", "tz", "pos_z", "z_m", "up", "alt", "altitude", "position_z", "p_rs_r_z", "height", "elevation", "ele",
          "alt_msl", "altitude_msl", "altitude_above_sealevel"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "node": ("node", "id", "uav", "drone", "node_id", "uav_id", "drone_id", "vehicle_id"),
}  # fmt: skip
ABOVE_TAKEOFF = ("height_above_takeoff", "relhomealt", "relative_alt", "rel_alt", "relalt")
CLOCK = r"^(.*?)(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?) ?([ap]m)?(.*)$"
CRAWL_M_PER_S = 0.35  # the speed of sound, if the times are really milliseconds
HOVER_M = 5
HIGHEST_M = 30_000


def read_table(path: Path, columns: TrackColumns, units: TrackUnits) -> TrackFile:
    given: dict[str, str] = columns.model_dump(exclude_none=True)
    is_numbered = bool(given) and all(name.removeprefix("-").isdigit() for name in given.values())

    def is_time(name: str) -> bool:
        return bool(same_name(given["time"], [name]) if "time" in given else _usual("time", [name]))

    try:
        cells = read_cells(path, None if is_numbered else is_time)
    except InputError as error:
        if "no header with" not in str(error):
            raise
        raise InputError(f"{error}. Name its column of times in `mobility.columns.time`; {NO_HEADER}") from None
    names, flipped = _choose_columns(list(cells.columns), given)
    ids = [names.pop("node")] if "node" in given else _usual("node", list(cells.columns))
    cells = cells[list(dict.fromkeys([*names.values(), *ids]))]
    cells = cells[np.any([as_text(cells[name]) != "" for name in cells.columns], axis=0)]
    if cells.empty:
        return TrackFile([], [])
    below = {role: unit_symbol(str(cells[name].iloc[0]).strip("([ ])")) for role, name in names.items()}
    if below := {role: unit for role, unit in below.items() if unit in SCALES[role]}:  # a row of units
        cells, units = cells.iloc[1:], TrackUnits.parse(below | units.model_dump(exclude_none=True))
    mark = decimal_mark(cells[list(dict.fromkeys(names.values()))])
    values, unstated = {"z": pd.Series(0.0, cells.index)}, set()
    for role, name in names.items():
        column, scale = _numbers(cells[name], mark), 1.0
        if role == "time" and is_text(column):
            column = _seconds_of(column, name)
        elif is_text(column) or column.isna().all():
            raise InputError(f"the column {name!r} holds no numbers; choose another in `mobility.columns.{role}`")
        elif unit := _unit_of(role, names, units):
            scale = SCALES[role][unit]
        else:
            unstated.add(role)
        values[role] = column * (-scale if role in flipped else scale)
    in_degrees = "latitude" in names
    if in_degrees:
        _check_degrees(
            values["latitude"].where(values["time"].notna()), values["longitude"].where(values["time"].notna())
        )
        values["x"], values["y"] = values.pop("longitude"), values.pop("latitude")
    if "z" in unstated and (values["z"].abs().max() > HIGHEST_M or _unit_of("latitude", names, units) == "deg_e7"):
        raise InputError(
            f"the heights in {names['z']!r} reach {values['z'].abs().max():,.0f} and may not be metres; "
            "state their unit in `mobility.units.z` (m, mm, cm or ft)"
        )
    rows = pd.DataFrame(values)
    nodes = (_nodes(cells[name]) for name in ids if "node" in given or _names_uavs(cells[name], rows))
    read = from_rows(rows.assign(node=next(nodes, 0)), in_degrees)
    if "z" not in names:
        read.notes.insert(0, "has no column of heights, so they are 0 m: name it in `mobility.columns.z`")
    for role, name in names.items():
        if (stated := _split(name, role)[1]) in SCALES[role] and (unit := getattr(units, role) or stated) != stated:
            read.notes.append(f"has {name!r} read in {unit}, as `mobility.units.{role}` says, not in {stated}")
    if "time" in unstated and read.tracks:
        read.notes.extend(_check_seconds(read.tracks, names["time"], in_degrees))
    return read


def _split(name: str, role: str) -> tuple[str, str]:
    """`Z (m)`, `z_m` and `TimeUS` as the name proper and the unit, which is "" where none is stated."""
    name = unicodedata.normalize("NFKC", name).casefold().lstrip("#% ")
    if stated := re.fullmatch(r"([^(\[]+)[(\[]([^\d()\[\]][^()\[\]]*)[)\]]", name):
        name, unit = stated[1], unit_symbol(stated[2])
    elif (stated := re.fullmatch(r"(.+[_ /]|time|timestamp)([^_ /]{2,}|(?<=[_ /]).)", name)) and (
        unit := unit_symbol(stated[2])
    ) in SCALES.get(role, ()):
        name = stated[1]
    else:
        unit = ""
    return "_".join(re.findall(r"[^\W_]+", name)), unit


def _usual(role: str, among: Sequence[str], first: Sequence[str] = ()) -> list[str]:
    """The columns with a usual name for `role`, best first."""
    usual, stems = (*first, *NAMES[role]), {name: _split(name, role)[0] for name in among}
    exact = [found for name in usual if (found := same_name(name, among))]
    loose = [name for stem in usual for name in among if stems[name] == stem]
    return list(dict.fromkeys([*(name for name in loose if stems[name] in first), *exact, *loose]))


def _choose_columns(among: Sequence[str], given: dict[str, str]) -> tuple[dict[str, str], set[str]]:
    """Each role's column, and the roles whose axis is flipped."""
    chosen, flipped = {}, set()
    for role, name in given.items():
        if not (found := same_name(name, among)) and role not in ("time", "node") and name.startswith("-"):
            found = same_name(name[1:], among)
            flipped.add(role)
        if not found:
            raise InputError(f"mobility.columns.{role}: {unknown_name('column', name, among)}")
        chosen[role] = found
    free = [name for name in among if name not in chosen.values()]
    has_metres = bool(chosen.keys() & {"x", "y"} or (_usual("x", free) and _usual("y", free)))
    in_degrees = bool(chosen.keys() & {"latitude", "longitude"} or (not has_metres and _usual("latitude", free)))
    for role in ("time", *(("latitude", "longitude") if in_degrees else ("x", "y")), "z"):
        if role in chosen:
            continue
        if usual := _usual(role, free, ABOVE_TAKEOFF if role == "z" and in_degrees else ()):
            chosen[role] = usual[0]
        elif role != "z":
            raise InputError(
                f"no column for {role} among {', '.join(among)[:300]}; "
                "name them in `mobility.columns`: time, x and y or latitude and longitude, and z"
            )
    return chosen, flipped


def _unit_of(role: str, names: dict[str, str], units: TrackUnits) -> str:
    """What the scenario states, or else the header; "" if neither does."""
    if role not in names:
        return ""
    partner = {"y": "x", "longitude": "latitude"}.get(role, role)
    unit = getattr(units, role) or _split(names[role], role)[1] or getattr(units, partner) or ""
    if not unit and role == "time" and _split(names.get("x", ""), "x")[0] == "p_rs_r_x":
        return "ns"  # the EuRoC format defines it so
    if unit and unit not in SCALES[role]:
        raise InputError(
            f"the column {names[role]!r} states {unit!r}, which is no unit of {role}; "
            f"set `mobility.units.{role}` to one of {', '.join(SCALES[role])}"
        )
    return unit


def _numbers(column: pd.Series, mark: DecimalMark) -> pd.Series:
    """A number in an unknown spelling is no gap: skipping every `(1.5)` would skip the negative half of a flight."""
    read = typed(column, mark)
    if len(odd := column[read.unreadable].astype(str).loc[lambda texts: texts.str.contains(r"\d")]):
        raise InputError(
            f"row {odd.index[0] + 1}: {odd.iloc[0][:40]!r} in {column.name!r} is not a plain number; mend or empty it"
        )
    return read.values


def _seconds_of(texts: pd.Series, name: str) -> pd.Series:
    texts = texts.str.normalize("NFKC")
    moments = pd.to_datetime(texts.where(texts.str.contains(":")), format="ISO8601", utc=True, errors="coerce")
    if moments.notna().mean() > 0.5:
        return (moments - moments.min()).dt.total_seconds()
    # Within one day only the clock matters, so 01/02/2031 need not be understood.
    parts = texts.str.lower().str.extract(CLOCK).dropna(subset=[1]).fillna("")
    hours, minutes, seconds = (parts[n].str.replace(",", ".").astype(float) for n in (1, 2, 3))
    clock = (hours.where(parts[4] == "", hours % 12) + 12 * (parts[4] == "pm").astype(int)) * 3600
    clock += minutes * 60 + seconds
    if len(parts) <= len(texts) / 2 or (parts[0] + parts[5]).nunique() > 1 or clock.max() - clock.min() > DAY_S / 2:
        raise InputError(
            f"cannot read the times in {name!r}, such as {texts.iloc[0][:40]!r}; write them as 2031-01-31 23:59:59, "
            "or choose another column in `mobility.columns.time`"
        )
    return clock.reindex(texts.index)


def _nodes(column: pd.Series) -> pd.Series:
    texts = one_spelling(as_text(column).str.normalize("NFKC"))
    read = typed(texts, ".")
    ids = texts if read.unreadable.any() else read.values
    return ids.mask(ids == "") if is_text(ids) else ids


def _names_uavs(column: pd.Series, rows: pd.DataFrame) -> bool:
    """An empty column does not, nor does an `id` that differs in every row of a table of several moments."""
    distinct = rows.assign(id=column).dropna().drop_duplicates()
    counts_rows = str(column.name).casefold() == "id" and distinct["id"].is_unique and distinct["time"].nunique() > 1
    return not counts_rows and bool((as_text(column) != "").any())


def _check_degrees(latitude: pd.Series, longitude: pd.Series) -> None:
    if 0 < max(latitude.abs().max(), longitude.abs().max()) <= 360 * SCALES["latitude"]["deg_e7"]:
        raise InputError(
            "every fix lies within metres of 0°, 0°; if they are plain degrees, remove `mobility.units.latitude`"
        )
    if (is_off := (latitude.abs() > 90) | (longitude.abs() > 360)).any():
        row = int(is_off.index.to_numpy()[is_off.argmax()])
        raise InputError(
            f"row {row + 1}: {latitude[row]:.10g}, {longitude[row]:.10g} is no latitude and longitude in degrees; "
            "for degrees × 10⁷, as autopilots log them, set `mobility.units.latitude: deg_e7`"
        )


def _check_seconds(tracks: Sequence[Track], name: str, in_degrees: bool) -> list[str]:
    """Times with no unit count as seconds, unless that makes the flight absurd. A doubtful one gets a note."""
    metres = np.array([111e3, 111e3, 1] if in_degrees else [1, 1, 1])
    gaps = np.concatenate([np.diff(track.times) for track in tracks])
    moves = np.concatenate([np.linalg.norm(np.diff(track.places, axis=0) * metres, axis=1) for track in tracks])
    if not gaps.any():
        return []
    speeds, gap, seconds = moves[gaps > 0] / gaps[gaps > 0], np.median(gaps[gaps > 0]), max(t.times[-1] for t in tracks)
    crawls = gap >= 1 and speeds.any() and np.quantile(speeds[speeds > 0], 0.95) < CRAWL_M_PER_S
    travels = max(np.linalg.norm(np.ptp(track.places, axis=0) * metres) for track in tracks) > HOVER_M
    is_sparse = seconds > 100 * sum(len(track.times) for track in tracks)
    if is_sparse or (crawls and (seconds > DAY_S or (travels and gap >= 2 and seconds >= 500))):
        raise InputError(
            f"if {name!r} is in seconds, the flight lasts {seconds:,.0f} s at {speeds.mean():.2g} m/s, with rows "
            f"{gap:,.6g} s apart; times must be seconds unless `mobility.units.time` says ms, us or ns "
            "(or s, to confirm)"
        )
    return [f"hardly moves: if {name!r} is not in seconds, set `mobility.units.time`"] if crawls else []
