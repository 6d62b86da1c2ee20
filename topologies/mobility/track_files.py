"""Reading a scenario's recorded flights, whatever their format, into one frame of metres and seconds."""

import gc
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core import InputError
from ..scenario.schema import Mobility
from ..scenario.track_keys import TrackColumns, TrackUnits
from .track_formats import DAY_S, read_bonnmotion, read_ns2, read_xml
from .tracks import Track, TrackFile
from .waypoints import along

MAX_BYTES = 512 * 2**20
MAX_SPEED = 1000
OPENING_BYTES = 2**16
ONE_SITE_M = 100_000
LOWEST_TAKEOFF_M = 100
MOST_NOTES = 6


class Recording(NamedTuple):
    tracks: tuple[Track, ...] = ()
    summary: str = ""
    """One line on what was read, and on anything skipped or odd."""


def read_recording(mobility: Mobility) -> Recording:
    """One track per node, file by file and in the order of the nodes' ids. Each file is timed from its own start."""
    tracks: list[Track] = []
    notes: list[str] = []
    origins: list[tuple[float, float]] = []
    speeds, frames = [], set()
    for path in map(Path, mobility.files):
        with np.errstate(all="ignore"):  # whatever overflows is refused
            for file in _read_files(path, mobility):
                own = [_in_metres(track, origins) for track in file.tracks] if file.in_degrees else file.tracks
                speeds += [_checked_speeds(track, path) for track in own]
                notes += [f"{path.name} {note}" for note in (*file.notes, *_oddities(own, file.in_degrees))]
                tracks += own
                frames.add(file.in_degrees)
    if len(origins) > 1 or len(frames) > 1:
        notes.insert(0, "the flights share no site or frame, so their relative places mean nothing: scatter them")
    return Recording(tuple(tracks), _summary(tracks, np.concatenate(speeds), notes)) if tracks else Recording()


def _read_files(path: Path, mobility: Mobility) -> list[TrackFile]:
    """The file, or each one that it holds if it is an archive."""
    from ...core.errors import NeedsOption
    from ...core.tables.archives import unpacked

    if not path.is_file():
        raise InputError(
            f"mobility.files: {'list the files in the folder' if path.is_dir() else 'no such file:'} {path}"
        )
    found = []
    with unpacked(path) as files:
        for file in files:
            try:
                found.append(_read_file(file, mobility))
            except InputError as error:
                problem = f"{error.problem}; {error.remedy_in_file}" if isinstance(error, NeedsOption) else str(error)
                where = str(path) if file == path else f"{path} ({file.name})"
                raise InputError(
                    problem.replace(str(file), where) if str(file) in problem else f"{where}: {problem}"
                ) from None
    if not found or not all(file.tracks for file in found):
        notes = [note for file in found for note in file.notes]
        raise InputError("; ".join([f"{path} holds no flight: no row has both a time and a position", *notes]))
    return found


def _read_file(path: Path, mobility: Mobility) -> TrackFile:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    with path.open("rb") as file:
        lines = [line.strip() for line in file.read(OPENING_BYTES).decode("utf-8-sig", "replace").splitlines()]
    data = [line for line in lines if line and not line.startswith("#")] or [""]
    has_header = any(re.match(r"#\s*(t|time\w*)\b.*\b(t?x|lat\w*)\b", line[:200], re.I) for line in lines)
    has_columns = mobility.columns != TrackColumns()
    if data[0].startswith("<"):
        read = read_xml
    elif any(line.lower().startswith(("$node_", "$ns_", "$god_")) for line in data):
        read = read_ns2
    elif re.fullmatch(r"[-+.\deE]+\s[-+.\deE\s]+", data[0]) and not has_header and not has_columns:
        read = read_bonnmotion
    else:
        from .track_tables import read_table

        return read_table(path, mobility.columns, mobility.units)
    was_collecting = gc.isenabled()
    gc.disable()  # it would search the growing list of points again and again, which costs more than linear time
    try:
        found = read(path.read_text("utf-8-sig", "replace").lstrip(" \r\n" if read is read_xml else ""))
    finally:
        if was_collecting:
            gc.enable()
    if has_columns or mobility.units != TrackUnits():
        found.notes.append("is no table, so `mobility.columns` and `mobility.units` do not apply to it")
    return found


def _in_metres(track: Track, origins: list[tuple[float, float]]) -> Track:
    """East and north of the scenario's first fix. Heights stay as they were recorded.

    A flat map squeezes what lies far from its origin, so a distant site adds an origin of its own to `origins`.
    """
    from pymap3d import geodetic2aer, geodetic2enu

    longitude, latitude, height = track.places.T
    if not (np.abs(track.places[:, :2]) <= (360, 90)).all():
        raise InputError("mobility.files: a latitude is beyond 90°, or a longitude beyond 360°")

    def distance(origin: tuple[float, float]) -> float:
        return float(geodetic2aer(latitude[0], longitude[0], 0, *origin, 0)[2])

    origin = next((origin for origin in origins if distance(origin) < ONE_SITE_M), None)
    if origin is None:
        origins.append(origin := (latitude[0], longitude[0]))
    east, north, _ = geodetic2enu(latitude, longitude, np.zeros_like(height), *origin, 0)
    apart = float(geodetic2aer(*origin, 0, *origins[0], 0)[2])
    return Track(track.times, np.column_stack([east + apart, north, height]))


def _checked_speeds(track: Track, path: Path) -> NDArray[np.float64]:
    """Metres per second, in each whole second, which is how the engines fly it."""
    if not (np.isfinite(track.times).all() and np.isfinite(track.places).all()):
        raise InputError(f"{path} holds a time or position that is not a finite number")
    start, end = math.floor(track.times[0]), track.times[-1]
    seconds = np.arange(min(math.ceil(end) - start, DAY_S) + 1.0) + float(start)
    speeds = np.linalg.norm(np.diff(along(*track, seconds), axis=0), axis=1) / min(end, 1)
    if not speeds.max(initial=0) <= MAX_SPEED:
        raise InputError(
            f"{path}: a UAV flies at {speeds.max():,.0f} m/s after {seconds[speeds.argmax()]:,.0f} s; remove the jump "
            "if it is one. Positions must be metres and times seconds, unless a table's `mobility.units` say otherwise"
        )
    return speeds


def _oddities(tracks: list[Track], in_degrees: bool) -> list[str]:
    heights, notes = np.concatenate([track.places[:, 2] for track in tracks]), []
    if -heights.min() > max(2 * heights.max(), 0.5):
        notes.append("has negative heights: if z points down, as PX4's does, flip it with `mobility.columns.z: -z`")
    if in_degrees and heights.min() > LOWEST_TAKEOFF_M:
        notes.append(f"never gets below {heights.min():,.0f} m, perhaps above sea level; the ground station is at 0 m")
    if single := sum(len(track.times) == 1 for track in tracks):
        notes.append(f"has only one position for {single:,} of its tracks")
    if late := sum(track.times[0] > 1 for track in tracks):
        notes.append(f"starts {late:,} of its tracks late, and they wait where they begin")
    return notes


def _summary(tracks: list[Track], speeds: NDArray[np.float64], notes: list[str]) -> str:
    def shown(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0:.3g}"

    def span(values: NDArray[np.float64]) -> str:
        return " to ".join(dict.fromkeys(shown(value) for value in (values.min(), values.max())))

    places, seconds = np.concatenate([track.places for track in tracks]), np.array([t.times[-1] for t in tracks])
    (length, width, _), speeds = np.ptp(places, axis=0), speeds if len(speeds) else np.zeros(1)
    facts = (
        f"{len(tracks):,} track{'s' * (len(tracks) > 1)} of {span(seconds)} s "
        f"over {shown(length)} by {shown(width)} m, at heights of {span(places[:, 2])} m, "
        f"at {shown(speeds.mean())} m/s on average and {shown(speeds.max())} at most"
    )
    more = [f"and {len(notes) - MOST_NOTES} more notes"] if len(notes) > MOST_NOTES else []
    return "; ".join([facts, *notes[:MOST_NOTES], *more])
