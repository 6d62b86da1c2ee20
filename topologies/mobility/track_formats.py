"""The formats made for movements: ns-2, BonnMotion, GPX and SUMO's floating car data."""

import io
import re
from collections import defaultdict
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...core import InputError
from .tracks import Track, TrackFile
from .waypoints import along

NUMBER = r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
NODE = r"\$node_\((\d{1,9})\)"
PLACE = re.compile(rf'(?:\$ns_ at {NUMBER} ")?{NODE} set ([xyz])_ {NUMBER} ?"?', re.I)
MOVE = re.compile(rf'\$ns_ at {NUMBER} "{NODE} setdest {NUMBER} {NUMBER} {NUMBER}(?: {NUMBER})? ?"', re.I)
JUMP_S = 1e-6
DAY_S = 86_400
NO_HEIGHTS = "gives no heights, so they are 0 m"
NO_HEADER = "if it is a table with no header, count its columns: `mobility.columns: {time: 1, x: 2, y: 3, z: 4}`"


def read_ns2(text: str) -> TrackFile:
    commands: dict[int, list[tuple[float, str, list[float]]]] = defaultdict(list)
    early = 0
    for number, line in enumerate(text.splitlines(), 1):
        line = " ".join(line.partition("#")[0].split()).rstrip("; ")
        if place := PLACE.fullmatch(line):
            time, node, command, values = place[1], place[2], place[3].lower(), [place[4]]
        elif move := MOVE.fullmatch(line):
            time, node, command, values = move[1], move[2], "setdest", filter(None, move.groups()[2:])
        elif line and "$god_" not in line:
            raise InputError(f"line {number}: not an ns-2 movement command: {line[:60]!r}; mend it, or put # before it")
        else:
            continue
        if float(time or 0) < 0:
            early += 1
        else:
            commands[int(node)].append((float(time or -1), command, [float(value) for value in values]))
    tracks = [_follow(sorted(commands[node], key=lambda command: command[0])) for node in sorted(commands)]
    has_heights = any(command == "z" or len(values) == 4 for own in commands.values() for _, command, values in own)
    notes = [] if has_heights else [NO_HEIGHTS]
    return TrackFile(_until_the_end(tracks), notes + _skipped(early, "commands at negative times"))


def _follow(commands: list[tuple[float, str, list[float]]]) -> Track:
    times, places, has_jumped = [0.0], [np.zeros(3)], False
    for time, command, values in commands:
        if time <= 0 and command != "setdest":
            places[0]["xyz".index(command)] = values[0]
            continue
        if has_jumped:  # a jump is never cut short, so that orders of the same moment add up
            time = max(time, times[-1])
        here = along(np.array(times[-2:]), np.array(places[-2:]), np.array([time]))[0]
        if times[-1] > time:  # a new order cuts the current leg short
            del times[-1], places[-1]
        there, arrival, has_jumped = here.copy(), time + JUMP_S, command != "setdest"
        *destination, speed = values
        if has_jumped:
            there["xyz".index(command)] = values[0]
        elif speed > 0:
            there[: len(destination)] = destination
            arrival = time + float(np.linalg.norm(there - here)) / speed
        times += [time, arrival]
        places += [here, there]
    return Track(np.array(times), np.array(places))


def _until_the_end(tracks: list[Track]) -> list[Track]:
    """A node with nowhere further to go stays where it is for as long as the file lasts."""
    end = max((track.times[-1] for track in tracks), default=0) or DAY_S
    return [Track(np.append(times, end), np.vstack([places, places[-1]])) for times, places in tracks]


def read_bonnmotion(text: str) -> TrackFile:
    """A line per node, of waypoints `t x y`, or `t x y z` below a line `#3D`."""
    width, tracks = 4 if re.search(r"^#3D", text, re.M | re.I) else 3, []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            waypoints = np.array(words, float).reshape(-1, width)
            is_valid = waypoints[0, 0] >= 0 and (np.diff(waypoints[:, 0]) >= 0).all()
            # Rows of `t x y` would pass for nodes that each appear once.
            is_valid &= len(waypoints) > 1 or waypoints[0, 0] == 0
        except ValueError:
            waypoints, is_valid = np.empty(0), False
        if not is_valid:
            raise InputError(
                f"line {number}: not BonnMotion's waypoints `{'t x y z'[: 2 * width - 1]}` in order of time "
                f"(those with heights need a first line `#3D`); {NO_HEADER}"
            )
        tracks.append(Track(waypoints[:, 0], np.pad(waypoints[:, 1:], ((0, 0), (0, 4 - width)))))
    return TrackFile(_until_the_end(tracks), [NO_HEIGHTS] if width == 3 else [])


def read_xml(text: str) -> TrackFile:
    if "<!ENTITY" in text:
        raise InputError("it declares XML entities, which can expand without limit; remove its DOCTYPE")
    if "<fcd-export" in text:
        return _read_fcd(text)
    if "<gpx" in text:
        return _read_gpx(text)
    raise InputError("of XML files, only GPX and SUMO's fcd-export are read; convert it to GPX, as GPSBabel does")


def _read_gpx(text: str) -> TrackFile:
    """Each `trk` is a flight, timed from its own first point."""
    import gpxpy
    import pandas as pd
    from gpxpy.gpx import GPXException

    try:
        flights = [[p for segment in track.segments for p in segment.points] for track in gpxpy.parse(text).tracks]
    except (GPXException, ValueError, OverflowError) as error:
        raise InputError(f"not valid GPX: {error}") from None
    rows = pd.DataFrame(
        [(node, p.time, p.longitude, p.latitude, p.elevation) for node, points in enumerate(flights) for p in points],
        columns=["node", "time", "x", "y", "z"],
    )
    moments = pd.to_datetime(rows["time"], utc=True, errors="coerce")
    if moments.isna().all():
        raise InputError("it has no track points with times; export the recorded track, not a route or waypoints")
    rows["time"] = (moments - moments.groupby(rows["node"]).transform("min")).dt.total_seconds()
    return _from_points(rows, in_degrees=True)


def _read_fcd(text: str) -> TrackFile:
    import pandas as pd

    points = []
    try:
        for _, step in ElementTree.iterparse(io.StringIO(text)):
            if step.tag == "timestep":
                time = float(step.get("time", "nan"))
                points += [(node.get("id"), time, *(float(node.get(axis, "nan")) for axis in "xyz")) for node in step]
                step.clear()
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"not valid fcd-export with times in seconds: {error}") from None
    # SUMO copies its options into a comment, and nothing else tells degrees from metres.
    in_degrees = '<fcd-output.geo value="true"' in text
    return _from_points(pd.DataFrame(points, columns=["node", "time", "x", "y", "z"]), in_degrees)


def _from_points(rows: Any, in_degrees: bool) -> TrackFile:
    has_heights = rows["z"].notna().any()
    read = from_rows(rows if has_heights else rows.assign(z=0.0), in_degrees, "point")
    return read if has_heights else read._replace(notes=[NO_HEIGHTS, *read.notes])


def from_rows(rows: Any, in_degrees: bool, called: str = "row") -> TrackFile:
    """Tracks from a frame of `node`, `time`, `x`, `y` and `z`, in the order of the nodes and timed from 0."""

    def left_out(is_bad: Any, why: str) -> list[str]:
        return _skipped(int(is_bad.sum()), f"{called}s {why} (first: {called} {is_bad.idxmax() + 1})")

    if rows.empty:
        return TrackFile([], [])
    has_gap = rows.isna().any(axis="columns")
    has_no_fix = (rows["x"] == 0) & (rows["y"] == 0) & ~has_gap & in_degrees
    notes = left_out(has_gap, "with gaps") + left_out(has_no_fix, "with no GPS fix")
    rows = rows[~has_gap & ~has_no_fix]
    if (is_repeat := (distinct := rows.drop_duplicates()).duplicated(["node", "time"])).any():
        # A logger stamps two samples alike now and then. Many such rows are several UAVs, or too coarse a clock.
        if is_repeat.mean() > 0.02:
            raise InputError(
                f"{called} {is_repeat.idxmax() + 1}: two positions at one time; name the column that tells the UAVs "
                "apart in `mobility.columns.node`, or a finer clock in `mobility.columns.time`"
            )
        notes += left_out(is_repeat, "that repeat a time")
        rows = distinct[~is_repeat]
    by_node = rows.assign(time=rows["time"] - rows["time"].min()).sort_values("time").groupby("node")
    tracks = [Track(own["time"].to_numpy(float), own[["x", "y", "z"]].to_numpy(float)) for _, own in by_node]
    return TrackFile(tracks, notes, in_degrees)


def _skipped(count: int, what: str) -> list[str]:
    return [f"skipped {count:,} of its {what}"] if count else []
