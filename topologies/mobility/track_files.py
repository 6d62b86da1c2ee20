"""Reading recorded flights: ns-2 movement files, and tables of positions."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ...core import InputError
from .tracks import Track
from .waypoints import along

MAX_BYTES = 512 * 2**20
MAX_SPEED = 1000
NAMES = {
    "time": ("time", "t", "timestamp", "time_s", "seconds"),
    "x": ("x", "tx", "pos_x", "x_m", "east"),
    "y": ("y", "ty", "pos_y", "y_m", "north"),
    "z": ("z", "tz", "pos_z", "z_m", "up", "alt", "altitude"),
    "node": ("node", "id", "uav", "drone", "node_id", "uav_id"),
}
NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
PLACE = re.compile(rf'(?:\$ns_ at {NUMBER} ")?\$node_\((\d+)\) set ([xyz])_ {NUMBER} ?"?', re.I)
MOVE = re.compile(rf'\$ns_ at {NUMBER} "\$node_\((\d+)\) setdest {NUMBER} {NUMBER} {NUMBER} ?"', re.I)


def read_tracks(path: Path) -> list[Track]:
    """One track per node in the file, in the order of their ids."""
    if not path.is_file():
        raise InputError(f"mobility.files: no such file: {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    is_table = path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx")
    tracks = _table_tracks(path) if is_table else _ns2_tracks(path)
    if not tracks:
        raise InputError(f"{path} holds no flight")
    for track in tracks:
        seconds = np.arange(min(math.ceil(track.times[-1]), 86_400) + 1.0)
        if (fastest := np.linalg.norm(np.diff(along(*track, seconds), axis=0), axis=1).max(initial=0)) > MAX_SPEED:
            raise InputError(f"{path}: a UAV flies at {fastest:,.0f} m/s; positions must be metres, and times seconds")
    return tracks


def _ns2_tracks(path: Path) -> list[Track]:
    commands: dict[int, list[tuple[float, str, list[float]]]] = defaultdict(list)
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        line = " ".join(line.partition("#")[0].split())
        if place := PLACE.fullmatch(line):
            commands[int(place[2])].append((float(place[1] or -1), place[3].lower(), [float(place[4])]))
        elif move := MOVE.fullmatch(line):
            commands[int(move[2])].append((float(move[1]), "setdest", [float(value) for value in move.groups()[2:]]))
        elif line and "$god_" not in line:
            raise InputError(f"{path}, line {number}: not an ns-2 movement command: {line[:60]!r} (tables end in .csv)")
    tracks = [_follow(sorted(commands[node], key=lambda command: command[0])) for node in sorted(commands)]
    # A node that gets no further command stays where it is for as long as the file lasts.
    end = max((track.times[-1] for track in tracks), default=0) or 86_400
    return [Track(np.append(times, end), np.vstack([places, places[-1]])) for times, places in tracks]


def _follow(commands: list[tuple[float, str, list[float]]]) -> Track:
    times, places = [0.0], [np.zeros(3)]
    for time, command, values in commands:
        if time <= 0 and command != "setdest":
            places[0]["xyz".index(command)] = values[0]
            continue
        here = along(np.array(times[-2:]), np.array(places[-2:]), np.array([time]))[0]
        if times[-1] > time:  # a new order cuts the current leg short
            del times[-1], places[-1]
        there, arrival = here.copy(), time + 1e-6
        if command != "setdest":
            there["xyz".index(command)] = values[0]
        elif values[2] > 0:
            there[:2] = values[:2]
            arrival = time + float(np.linalg.norm(there - here)) / values[2]
        times += [time, arrival]
        places += [here, there]
    return Track(np.array(times), np.array(places))


def _table_tracks(path: Path) -> list[Track]:
    import pandas as pd

    from ...core.tables.cell_types import as_text, decimal_mark, is_text, typed
    from ...core.tables.headers import same_name
    from ...core.tables.reading import read_cells

    cells = read_cells(path, NAMES["time"])
    cells = cells[np.any([as_text(cells[name]) != "" for name in cells.columns], axis=0)]
    found = {
        role: next(filter(None, (same_name(name, cells.columns) for name in names)), None)
        for role, names in NAMES.items()
    }
    for role in ("time", "x", "y"):
        if not found[role]:
            raise InputError(f"{path} has no column for {role} ({', '.join(NAMES[role])}); positions must be in metres")
    axes = {role: name for role in ("time", "x", "y", "z") if (name := found[role])}
    mark, columns = decimal_mark(cells[list(axes.values())]), {"z": 0.0}
    table = pd.DataFrame(columns | {role: typed(cells[name], mark)[0] for role, name in axes.items()})
    for role, name in axes.items():
        if is_text(table[role]) or table[role].isna().any():
            raise InputError(f"{path}: the column {name!r} has cells that are not numbers")
    table["time"] -= table["time"].min()
    table["node"] = typed(cells[found["node"]], mark)[0] if found["node"] else 0
    if table["node"].isna().any() or table.drop_duplicates().duplicated(["node", "time"]).any():
        raise InputError(f"{path} has two positions at one time, or rows without a node; name each row's UAV in `node`")
    if table["time"].max() > 100 * len(table):
        raise InputError(f"{path}: its rows lie minutes apart; times must be seconds")
    by_node = table.sort_values("time").groupby("node")
    return [Track(own["time"].to_numpy(), own[["x", "y", "z"]].to_numpy()) for _, own in by_node]
