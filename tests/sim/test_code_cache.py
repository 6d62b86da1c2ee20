"""Compiled code is reused only while all that it depends on stays the same."""

import os
import subprocess
import sys

import pytest
from support import TINY, assert_refused, fanetlab, needs_ns3

FILES = {
    "entry.py": """
from fanetlab.core.jit.runtime import Tables, bind, record_type, table
from parts.deep import callee, values

class State(Tables):
    row = table(record_type(**dict.fromkeys(values.FIELDS, "i8")), 0)

def read(state: State) -> int:
    return callee.scaled(state.row.wanted) + values.OFFSET

state = State()
state.row.wanted = 7
print(bind(read, state)())
""",
    "parts/deep/callee.py": """
from fanetlab.core.jit.runtime import compiled

@compiled
def scaled(value):
    return value * 10
""",
    "parts/deep/values.py": "FIELDS = ('wanted', 'other')\nOFFSET = 1\n",
}


def test_cache_follows_layouts_constants_and_callees_in_any_folder(tmp_path):
    (tmp_path / "parts/deep").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def result(file="values.py", old="", new=""):
        path = tmp_path / "parts/deep" / file
        path.write_text(path.read_text().replace(old, new))
        return int(subprocess.check_output([sys.executable, "-B", tmp_path / "entry.py"], env=environment))

    assert result() == 71
    assert result("values.py", "= 1", "= 1  # only a comment") == 71
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1
    assert result("values.py", "'wanted', 'other'", "'other', 'wanted'") == 71
    assert result("values.py", "= 1", "= 2") == 72
    assert result("callee.py", "10", "100") == 702


@pytest.mark.parametrize("engine", ["simpy", pytest.param("ns3", marks=needs_ns3)])
def test_cache_that_cannot_be_written_is_named(tmp_path, engine):
    scenario = tmp_path / "s.yaml"
    scenario.write_text(repr(TINY | {"topologies": 1, "attacks": []}))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(scenario / "cache")
    result = fanetlab("simulate", scenario, "-o", tmp_path / "d", "--engine", engine, env=environment)
    assert_refused(result, "cannot write to the cache", "NUMBA_CACHE_DIR")
    assert "pip install" not in result.stderr
