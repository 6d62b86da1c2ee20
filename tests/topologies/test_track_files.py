import random
from contextlib import suppress

import numpy as np
import pytest
from flight_forms import FORMS, gpx, known_flight, table

from fanetlab.core import InputError
from fanetlab.experiments import check, simulate
from fanetlab.topologies import Plan, load_scenario
from fanetlab.topologies.mobility.track_files import read_recording
from fanetlab.topologies.mobility.waypoints import along
from fanetlab.topologies.scenario.schema import Mobility
from fanetlab.topologies.scenario.stored import migrated, without_defaults

START = "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n"
TEN_HERTZ_IN_MS = table("timestamp,x,y,z", [(7000 + 100 * n, 1.2 * n, 0, 20) for n in range(30)])


@pytest.fixture
def read(tmp_path):
    def read(*contents, **keys):
        files = [tmp_path / f"flight{number}.dat" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(Mobility(model="file", files=list(map(str, files)), **keys))

    return read


@pytest.mark.parametrize("form", FORMS)
def test_a_known_flight_reads_back_the_same_in_every_form(read, form):
    for seed in range(3):
        flight = known_flight(seed)
        content, keys = FORMS[form](flight)
        (track,) = read(content, **keys).tracks
        assert track.times[-1] == pytest.approx(flight[-1, 0], abs=1e-4)
        np.testing.assert_allclose(along(*track, flight[:, 0]), flight[:, 1:], atol=0.02)


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, form):
    rng, (content, keys) = random.Random(form), FORMS[form](known_flight(0, 4))
    junk = [b"", b"\n", b"\0", b"\xff", b'"', b",", b" ", b"-", b"#", b"<", b":", b"e999", b"e30", b"nan", b"9" * 400]
    for _ in range(25):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged) + 1)
            damaged[at : at + rng.choice([0, 0, 1, 5, 40, 9999])] = rng.choice(junk)
        with suppress(InputError):
            for times, places in read(bytes(damaged), **keys).tracks:
                assert np.isfinite(places).all()
                assert (np.diff(times) >= 0).all()


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["2 set X_ 30", "2 set Y_ 40", "2 set Z_ 9"], {1: (0, 0, 0), 3: (30, 40, 9)}),
        (["2 set Z_ 9", "2 setdest 80 0 10"], {6: (40, 0, 9), 10: (80, 0, 9)}),
        (["0 setdest 30 0 40 5"], {5: (15, 0, 20), 10: (30, 0, 40)}),
        (["-1 set X_ 70", "0 setdest 0 10 1"], {5: (0, 5, 0)}),
    ],
)
def test_ns2_commands(read, commands, expected):
    lines = ['$ns_ at {} "$node_(0) {}" ;'.format(*command.split(" ", 1)) for command in commands]
    (track,) = read(START + "\n".join(lines)).tracks
    np.testing.assert_allclose(along(*track, np.array(list(expected))), list(expected.values()), atol=1e-3)


def test_bonnmotion_has_a_line_per_node_and_a_node_at_rest_lasts_as_long(read):
    moving, resting = read("0.0 1 2 20.0 41 2\n0.0 7 8\n").tracks
    np.testing.assert_allclose(along(*moving, np.array([5])), [(11, 2, 0)])
    assert (resting.times[-1], *resting.places[-1]) == (20, 7, 8, 0)


def test_files_in_degrees_share_one_origin(read):
    flight = known_flight(1)
    first, second = read(gpx(flight), FORMS["degrees"](flight + np.array([0, 300, -200, 0]))[0]).tracks
    np.testing.assert_allclose(second.places - first.places, [(300, -200, 0)] * len(flight), atol=0.1)


def test_a_flight_on_another_continent_keeps_its_shape(read):
    recording = read(*(f"time,lat,lon\n0,0,{east}\n60,0,{east + 0.01}\n" for east in (10, 100)))
    for track in recording.tracks:
        assert np.ptp(track.places[:, 0]) == pytest.approx(1113.2, abs=0.1)  # a degree of the equator is 111.32 km
    assert "relative places mean nothing" in recording.summary


@pytest.mark.parametrize(
    ("content", "keys", "said"),
    [
        (
            "t,x,y,z\n0,0,0,5\n10,30,40,5\n20,30,40,5\n",
            {},
            "1 track of 20 s over 30 by 40 m, at heights of 5 m, at 2.5 m/s on average and 5 at most",
        ),
        ("t,x,y,h\n0,0,0,5\n9,9,9,5\n", {}, "no column of heights, so they are 0 m: name it in `mobility.columns.z`"),
        ("t,x,y,z\n0,0,0,5\n3,nan,1,5\n6,6,,5\n9,9,9,5\n", {}, "skipped 2 of its rows with gaps (first: row 2)"),
        ("t,lat,lon\n0,0,0\n3,50,9\n9,50,9.001\n", {}, "skipped 1 of its rows with no GPS fix"),
        ("t,x,y,z\n0,0,0,0.1\n9,9,9,-20\n", {}, "`mobility.columns.z: -z`"),
        ("t,lat,lon,alt\n3,50,9,480\n9,50,9.001,490\n", {}, "never gets below 480 m"),
        ("id,t,x,y\n1,0,0,0\n2,0,9,9\n", {}, "2 tracks"),
        ("id,drone,t,x,y\n1,a,0,0,0\n2,b,0,9,9\n3,a,5,9,0\n4,b,5,0,9\n", {}, "2 tracks of 5 s"),
        ("uav,t,x,y\n1,0,0,0\n2,0,9,9\ngcs,0,4,4\n", {}, "3 tracks"),
        (TEN_HERTZ_IN_MS, {"units": {"time": "ms"}}, "2.9 s over 34.8 by 0 m, at heights of 20 m, at 1"),
        (TEN_HERTZ_IN_MS, {"units": {"time": "seconds"}}, "2,900 s"),
        (table("t,x,y,z", [(5 * n, n % 2 / 2, 0, 20) for n in range(361)]), {}, "hardly moves"),
        ("t,x,y,z\n0,0,0,5\n0.1,1,0,5\n", {}, "0.1 s over 1 by 0 m, at heights of 5 m, at 10 m/s"),
        ("t,x,y,z_m\n0,0,0,5\n9,9,9,5\n", {"units": {"z": "ft"}}, "'z_m' read in ft"),
        ("uav,t,x,y\nZo\u00e9,0,0,0\nZoe\u0301,5,9,9\n", {}, "1 track of 5 s"),
        ("t,lat,lon\n0,50,9\n9,50,9.001\nTotal,100,18.001\n", {}, "skipped 1 of its rows with gaps"),
        (START, {"units": {"x": "ft"}}, "is no table"),
    ],
)
def test_one_line_says_what_was_read(read, content, keys, said):
    assert said in read(content, **keys).summary


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (TEN_HERTZ_IN_MS, {}, "mobility.units.time"),
        ("timestamp,x,y,z\n8000000,0,0,-3\n8200000,1,1,-3\n", {}, "mobility.units.time"),
        ("t,x,y\n0,0,0\n1,9000,0\n", {}, "mobility.units"),
        ("t,lat,lon\n0,470000000,80000000\n9,470001000,80000000\n", {}, "mobility.units.latitude: deg_e7"),
        ("t,lat,lon,alt\n0,470000000,8,900\n9,470001000,8,900\n", {"units": {"latitude": "degE7"}}, "mobility.units.z"),
        ("t,lat,lon\n0,47,8\n9,47.001,8\n", {"units": {"latitude": "deg_e7"}}, "remove `mobility.units.latitude`"),
        ("t,x,y\n0,0,0\n5,about 1.5,1\n9,1,1\n", {}, "row 2: .* in 'x' is not a plain number"),
        ("t,x,y,z(fathoms)\n0,0,0,1\n9,1,1,1\n", {}, "mobility.units.z"),
        ("t,x,y\n0,0,0\n9,1,1\n", {"columns": {"z": "height"}}, "mobility.columns.z: unknown column"),
        ("when,x,y\n0,0,0\n9,1,1\n", {}, "mobility.columns"),
        ("t,x,y\n01/02/2031 23:59:59,0,0\n02/02/2031 00:00:09,1,1\n", {}, "write them as 2031-01-31"),
        ("0 0 0\n5 1 1\n9 2 2\n", {}, "table with no header"),
        ("0,0,0\n5,1,1\n9,2,2\n", {}, "table with no header"),
        ("0 10 10 50 30 90 10 50 60 90 90 50\n", {}, "#3D"),
        ("t,x,y,note\n0,0,0,é\n9,1,1,é\n".encode("cp1252"), {}, "(?i)utf-8"),
        ('<!DOCTYPE gpx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>', {}, "entities"),
        ('<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>', {}, "no track points with times"),
        ("<kml></kml>", {}, "convert it to GPX"),
    ],
)
def test_a_refusal_names_a_remedy_that_a_scenario_has(read, content, keys, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content, **keys)
    assert " --" not in str(refusal.value)


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "a.csv").write_text("time,x,y,z\n0,0,0,100\n20,200,0,100\n")
    mobility = {"model": "file", "files": str(tmp_path / "a.csv"), "scatter": True}
    small = {"uavs": 4, "area": [900, 900, 300], "duration": 10, "topologies": 1, "attacks": [], "engine": "simpy"}
    return small | {"mobility": mobility}


def test_units_can_be_swept_and_reach_the_workers(scenario, tmp_path, capsys):
    scenario["sweep"] = {"mobility.units.z": ["m", "feet"]}
    assert [run.tracks[0].places[0, 2] for run in Plan(load_scenario(scenario)).runs()] == [100, 30.48]
    assert simulate(scenario, tmp_path / "out", jobs=2).runs.fingerprint.nunique() == 2
    assert "heights of 30.5 m" in capsys.readouterr().err
    assert "heights of 30.5 m" in check(scenario)["flights"]


def test_a_dataset_never_mixes_two_readings_of_a_file(scenario, tmp_path):
    simulate(scenario, tmp_path / "out", jobs=1)
    with pytest.raises(InputError, match=r"mobility\.units\.z"):
        simulate(scenario, tmp_path / "out", jobs=1, changes={"mobility.units.z": "ft"})


def test_a_scenario_stored_without_these_keys_is_the_same_scenario(scenario):
    new = load_scenario(scenario).model_dump(mode="json")
    old = new | {"mobility": {key: value for key, value in new["mobility"].items() if key not in ("columns", "units")}}
    assert migrated(old, {}) == new
    assert without_defaults(new)["mobility"].keys() == {"model", "files", "scatter"}
