"""One flight, written in every form that is read. Each writer returns the file's bytes and its `mobility` keys."""

import gzip
import io
import math
import zipfile
from itertools import pairwise

import numpy as np
import pandas as pd

LATITUDE, LONGITUDE = 47.0, 8.0
# WGS 84's lengths of a degree at 47° north, as geodesy's tables give them.
NORTH_M, EAST_M = 111_170.8, 76_056.0


def known_flight(seed, rows=12):
    """Columns of seconds, x, y and z. It starts at the origin, and stays within 300 m of it."""
    rng = np.random.default_rng(seed)
    flight = np.column_stack([np.cumsum(rng.integers(5, 40, rows)) / 2, rng.uniform(1, 200, (rows, 3))]).round(2)
    flight[:, :3] -= flight[0, :3]
    return flight


def table(header, rows, separator=","):
    return "\n".join([header, *(separator.join(map(str, row)) for row in rows), ""]).encode()


def degrees(flight):
    return [(t, LATITUDE + y / NORTH_M, LONGITUDE + x / EAST_M, z) for t, x, y, z in flight]


def moment(seconds):
    return pd.Timestamp("2031-01-31 23:59") + pd.Timedelta(seconds=seconds)


def plain(flight):
    return table("time,x,y,z", flight)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def frame(flight):
    return pd.DataFrame(flight, columns=["time", "x", "y", "z"])


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("flight.csv"), content)
    return file.getvalue()


def gpx(flight):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><ele>{z}</ele><time>{moment(t).isoformat()}Z</time></trkpt>\n'
        for t, lat, lon, z in degrees(flight)
    )
    opening = '<?xml version="1.0"?>\n<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">'
    return f"{opening}<trk><trkseg>{points}</trkseg></trk></gpx>".encode()


def fcd(flight, options=""):
    steps = "".join(
        f'<timestep time="{t}"><vehicle id="v" x="{x}" y="{y}" z="{z}"/></timestep>\n' for t, x, y, z in flight
    )
    return f'<?xml version="1.0"?>\n<!-- {options} -->\n<fcd-export>{steps}</fcd-export>'.encode()


def ns2(flight):
    lines = [f"$node_(0) set {axis}_ {value}" for axis, value in zip("XYZ", flight[0, 1:], strict=True)]
    for (start, *here), (end, x, y, z) in pairwise(flight):
        lines.append(f'$ns_ at {start} "$node_(0) setdest {x} {y} {z} {math.dist(here, (x, y, z)) / (end - start)}";')
    return "\n".join(lines).encode()


def bonnmotion(flight):
    return table("#3D", [flight.ravel()], " ")


def ned(flight):
    return [(round(t * 1e6) + 5_000_000, y, x, -z) for t, x, y, z in flight]


FORMS = {
    "csv": lambda f: (plain(f), {}),
    "gzip": lambda f: (gzip.compress(plain(f), mtime=0), {}),
    "zip": lambda f: (zipped(plain(f)), {}),
    "workbook": lambda f: (saved(lambda file: frame(f).to_excel(file, index=False)), {}),
    "parquet_indexed": lambda f: (saved(frame(f).set_index("time").to_parquet), {}),
    "parquet_dates": lambda f: (saved(frame(f).assign(time=[moment(t) for t in f[:, 0]]).to_parquet), {}),
    "units_in_brackets": lambda f: (table("Timestamp(s)\tX (km)\tY [cm]\tZ(m)", f * (1, 1e-3, 100, 1), "\t"), {}),
    "units_as_endings": lambda f: (table("time_ms,x_m,y_mm,alt_ft", f * (1e3, 1, 1e3, 1 / 0.3048)), {}),
    "units_overruled": lambda f: (table("time(s),x,y,z", f * (1e3, 100, 100, 1)), {"units": {"time": "ms", "x": "cm"}}),
    "row_of_units": lambda f: (table("time,x,y,z\nms,m,m,[ft]", f * (1e3, 1, 1, 1 / 0.3048)), {}),
    "row_counter": lambda f: (table("id,time,x,y,z", [(n, *row) for n, row in enumerate(f)]), {}),
    "no_header": lambda f: (table("", f, " ").lstrip(), {"columns": {"time": 1, "x": 2, "y": 3, "z": 4}}),
    "tum": lambda f: (table("# ground truth\n# timestamp tx ty tz", np.add(f, (1.3e9, 0, 0, 0)), " "), {}),
    "euroc": lambda f: (
        table(
            "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m]", [(int(t * 1e9) + 14 * 10**17, *p) for t, *p in f]
        ),
        {},
    ),
    "iso_dates": lambda f: (table("datetime(utc),x,y,z", [(moment(t), *p) for t, *p in f]), {}),
    "local_dates": lambda f: (
        table("time,x,y,z", [(f"{moment(t + 43_200):%d/%m/%Y %I:%M:%S.%f %p}", *p) for t, *p in f]),
        {},
    ),
    "degrees": lambda f: (table("timestamp,lat,lon,alt", degrees(f)), {}),
    "px4_local": lambda f: (
        table("timestamp,x,y,z", ned(f)),
        {"columns": {"x": "y", "y": "x", "z": "-z"}, "units": {"time": "us"}},
    ),
    "px4_gps": lambda f: (
        table(
            "timestamp,time_utc_usec,lat,lon,alt",
            [(t * 1e6, 0, round(a * 1e7), round(o * 1e7), z * 1e3) for t, a, o, z in degrees(f)],
        ),
        {"units": {"time": "us", "latitude": "deg_e7", "z": "mm"}},
    ),
    "px4_gps_in_degrees": lambda f: (
        table("timestamp,latitude_deg,longitude_deg,altitude_msl_m", [(t * 1e6, *p) for t, *p in degrees(f)]),
        {"units": {"time": "us"}},
    ),
    "ardupilot_gps": lambda f: (
        table("TimeUS,Status,Lat,Lng,Alt", [(0, 1, 0, 0, 0), *((t * 1e6 + 9e6, 3, *p) for t, *p in degrees(f))]),
        {},
    ),
    "ardupilot_pos": lambda f: (
        table("TimeUS,Lat,Lng,Alt,RelHomeAlt", [(t * 1e6, a, o, z + 400, z) for t, a, o, z in degrees(f)]),
        {},
    ),
    "airdata": lambda f: (
        table(
            "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),altitude(feet)",
            [(t * 1e3, f"{moment(t):%F %T}", a, o, z / 0.3048, 999) for t, a, o, z in degrees(f)],
        ),
        {},
    ),
    "dji": lambda f: (
        table(
            "sep=,\nOSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [ft]",
            np.array(degrees(f)) / (1, 1, 1, 0.3048),
        ),
        {
            "columns": {
                "time": "OSD.flyTime [s]",
                "latitude": "OSD.latitude",
                "longitude": "OSD.longitude",
                "z": "OSD.height [ft]",
            }
        },
    ),
    "gpx": lambda f: (gpx(f), {}),
    "fcd": lambda f: (fcd(f), {}),
    "fcd_in_degrees": lambda f: (
        fcd([(t, o, a, z) for t, a, o, z in degrees(f)], '<fcd-output.geo value="true"/>'),
        {},
    ),
    "ns2": lambda f: (ns2(f), {}),
    "bonnmotion": lambda f: (bonnmotion(f), {}),
    "bonnmotion_gzip": lambda f: (gzip.compress(bonnmotion(f), mtime=0), {}),
}
