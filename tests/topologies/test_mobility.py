import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fanetlab.core import InputError
from fanetlab.experiments import simulate
from fanetlab.topologies import Plan, Scenario, build_topology, load_scenario

NS2 = """# two nodes
$node_(0) set X_ 0.0
$node_(0) set Y_ 0.0
$node_(1) set X_ 100.0
$node_(1) set Y_ 100.0
$node_(1) set Z_ 30.0
$god_ set-dist 0 1 1
$ns_ at 2.0 "$node_(0) setdest 100.0 0.0 10.0"
$ns_ at 5.0 "$node_(0) setdest 30.0 40.0 8.0"
$ns_ at 0.0 "$node_(1) setdest 100.0 0.0 5.0"
"""
CSV = "time,node,x,y,z\n0,7,-10.5,0,5\n20,7,29.5,0,25\n0,9,0,0,5\n20,9,0,-20,5\n"


def recorded(tmp_path, text, name, **changes):
    (tmp_path / name).write_bytes(text.encode())
    mobility = {"model": "file", "files": str(tmp_path / name)}
    return load_scenario({"uavs": 2, "duration": 20, "attacks": [], "topologies": 2, "mobility": mobility}, changes)


@given(st.integers(0, 1000), st.sampled_from(["random_waypoint", "formation"]), st.floats(0, 200), st.floats(0, 20))
def test_waypoint_flights_keep_to_bounds_speed_and_their_beginning(seed, model, speed, pause):
    mobility = {"model": model, "speed": speed, "pause": pause, "spread": 500}
    scenario = Scenario(seed=seed, uavs=6, area=(2000, 1000, 100), duration=100, mobility=mobility)
    topology = build_topology(scenario, 0)
    assert np.all((topology.flights >= 0) & (topology.flights <= scenario.area))
    assert np.linalg.norm(np.diff(topology.flights, axis=0), axis=-1).max() <= 1.33 * speed + 1e-6
    assert build_topology(scenario.changed({"duration": 20}), 0).fingerprint == topology.fingerprint


def test_random_waypoint_keeps_its_speed_and_formations_stay_together():
    flights = build_topology(Scenario(mobility={"model": "random_waypoint"}), 0).flights[:, 1:]
    assert np.linalg.norm(np.diff(flights, axis=0), axis=-1).mean() == pytest.approx(100, rel=0.04)
    flights = build_topology(Scenario(mobility={"model": "formation", "groups": 5, "spread": 800}), 0).flights[:, 1:]
    assert np.ptp(flights[:, ::5], axis=1).max() <= 800
    assert np.ptp(flights[:, 0, :2], axis=0).min() > 4000


def test_ns2_movements(tmp_path):
    flights = build_topology(recorded(tmp_path, NS2, "a.ns_movements"), 0).flights
    np.testing.assert_allclose(
        flights[[2, 5, 7, 10, 20], 1, :2], [(0, 0), (30, 0), (30, 16), (30, 40), (30, 40)], atol=1e-6
    )
    np.testing.assert_allclose(flights[10, 2], (100, 50, 30))
    np.testing.assert_allclose(flights[0, 0], (50, 50, 0))


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeffFlight log\r\n\r\n" + CSV.upper().replace(",", "; ").replace(".", ",").replace("\n", "\r\n;;;;\r\n"),
        "timestamp,id,tx,ty,tz,qw\n120,9,0,-20,5,1\n100,7,-10.5,0,5,1\n100,9,0,0,5,1\n120,7,29.5,0,25,1\n",
    ],
)
def test_tables_of_positions(tmp_path, text):
    flights = build_topology(recorded(tmp_path, text, "a.csv"), 0).flights
    np.testing.assert_allclose(flights[10, 1:], [(9.5, 0, 15), (0, -10, 5)])


@pytest.mark.parametrize(
    ("text", "name", "changes", "message"),
    [
        (CSV, "a.csv", {"uavs": 3}, "hold 2 flights, but uavs is 3"),
        (CSV, "a.csv", {"duration": 60}, "ends at 20 s"),
        (CSV.replace("x,y", "a,b"), "a.csv", {}, "no column for x"),
        (CSV.replace("node", "who"), "a.csv", {}, "two positions at one time"),
        (CSV.replace("29.5", "3e6"), "a.csv", {}, "must be metres"),
        (CSV.replace("\n20,", "\n20000000,"), "a.csv", {}, "times must be seconds"),
        (NS2 + "exec rm\n", "a.tcl", {}, "line 11: not an ns-2 movement command"),
    ],
)
def test_refusals(tmp_path, text, name, changes, message):
    with pytest.raises(InputError, match=message):
        Plan(recorded(tmp_path, text, name, **changes))


def test_recorded_flights_are_one_topology_unless_scattered(tmp_path):
    scenario = recorded(tmp_path, CSV, "a.csv", engine="simpy")
    assert simulate(scenario, tmp_path / "a", jobs=1).runs.fingerprint.nunique() == 1
    scattered = scenario.changed({"mobility.scatter": True, "uavs": 30, "duration": 60})
    assert simulate(scattered, tmp_path / "b", jobs=1).runs.fingerprint.nunique() == 2
    steps = np.linalg.norm(np.diff(build_topology(scattered, 0).flights[:, 2], axis=0), axis=-1)
    assert np.median(steps) == pytest.approx(1)
    (tmp_path / "a.csv").write_text(CSV.replace("29.5", "30"))
    with pytest.raises(InputError, match="a file of flights changed"):
        simulate(scenario, tmp_path / "a", jobs=1, changes={"topologies": 3})
