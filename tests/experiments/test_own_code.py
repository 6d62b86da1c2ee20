"""The user's own code runs however it is given, and results of other code are never taken for its own."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import TINY, contents

from fanetlab.attacks import InputError, attack_classes
from fanetlab.collectors import Dataset
from fanetlab.core import Plugin
from fanetlab.experiments import available, simulate
from fanetlab.experiments.jobs.workers import LocalProcesses

ONE = TINY | {"topologies": 1, "attacks": ["pest"]}
PEST = """
from fanetlab.attacks import Attack
{top}

class Pest(Attack):
    def run(self, node):
        {inside}
        for _ in range({count}):
            node.send_route_error([1])
        yield node.wait(1)
"""
IMPORTS = {
    "at the top": {"top": "from pest_habits import COUNT", "inside": "", "count": "COUNT"},
    "in a function": {"top": "", "inside": "import pest_habits", "count": "pest_habits.COUNT"},
    "by a computed name": {
        "top": "import importlib\nhabits = importlib.import_module('pest_' + 'habits')",
        "inside": "",
        "count": "habits.COUNT",
    },
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An importable folder in which `pest_habits` takes COUNT from a module of a package."""
    home = tmp_path / "home"
    (home / "pest_numbers").mkdir(parents=True)
    (home / "pest_habits.py").write_text("from pest_numbers import COUNT\n")
    (home / "pest_numbers" / "__init__.py").write_text("from .deep import COUNT\n")
    set_count(home, 1)
    monkeypatch.syspath_prepend(home)
    yield home
    for name in [name for name in sys.modules if name.startswith("pest_")]:
        del sys.modules[name]


def set_count(home, count):
    (home / "pest_numbers" / "deep.py").write_text(f"COUNT = {count}\n")


def errors_per_attacker(dataset):
    return set(dataset.runs.query("attack == 'pest'").forged_errors / 4)


def notebook(cell):
    """The names that a cell defines. It has no file."""
    names = {"__name__": "__main__"}
    exec(cell, names)
    return names


@pytest.mark.parametrize("form", [str, Path])
def test_one_plugin_needs_no_list(tmp_path, form):
    (tmp_path / "pest.py").write_text(PEST.format(top="", inside="", count=2))
    plugin = form(tmp_path / "pest.py")
    assert "pest" in available(plugins=plugin)["attacks"]
    assert errors_per_attacker(simulate(ONE, tmp_path / "d", jobs=1, plugins=plugin)) == {2}
    with pytest.raises(InputError, match=r"give a Python file, .* \(got 3\)"):
        available(plugins=3)


@pytest.mark.parametrize("style", IMPORTS)
def test_edit_to_an_imported_module_is_other_code(home, tmp_path, style):
    (home / "pest.py").write_text(PEST.format(**IMPORTS[style]))
    habits = importlib.import_module("pest_habits")  # as a notebook may have
    options = {"jobs": 1, "plugins": [home / "pest.py"]}
    assert errors_per_attacker(simulate(ONE, tmp_path / "d", **options)) == {1}
    before = contents(tmp_path / "d")
    set_count(home, 3)
    with pytest.raises(InputError, match="the attack 'pest' changed"):
        simulate(ONE | {"topologies": 2}, tmp_path / "d", **options)
    assert contents(tmp_path / "d") == before
    assert errors_per_attacker(simulate(ONE, tmp_path / "new", **options)) == {3}
    set_count(home, 1)
    assert errors_per_attacker(simulate(ONE | {"topologies": 2}, tmp_path / "d", **options)) == {1}
    assert importlib.reload(habits).COUNT == 1


def test_broken_module_is_named_and_can_be_mended(home):
    (home / "pest.py").write_text(PEST.format(**IMPORTS["at the top"]))
    Plugin.read(home / "pest.py").load()
    set_count(home, "1 / 0")
    with pytest.raises(InputError, match=r"line 1 of .*deep\.py: ZeroDivisionError"):
        Plugin.read(home / "pest.py").load()
    set_count(home, 5)
    assert Plugin.read(home / "pest.py").load().COUNT == 5


def test_plugins_reach_a_worker_that_lacks_their_files(home):
    def count(plugin):
        class Node:
            sent = []  # noqa: RUF012
            send_route_error, wait = sent.append, float

        list(attack_classes([plugin])["pest"]().run(Node))
        return len(Node.sent)

    plugins = []
    for number, style in enumerate(IMPORTS.values(), 1):
        set_count(home, number)
        (home / "pest_module.py").write_text(PEST.format(**style))
        plugins += [Plugin.read(home / "pest_module.py"), Plugin.read("pest_module")]
        plugins.append(Plugin.read(sys.modules["pest_module"].Pest))
    home.rename(home.with_name("gone"))
    with LocalProcesses(1) as worker:
        assert [worker.call(count, plugin) for plugin in plugins * 2] == [1, 1, 1, 2, 2, 2, 3, 3, 3] * 2


@pytest.mark.parametrize(
    "arguments",
    [
        lambda pest: {"scenario": ONE, "plugins": pest},
        lambda pest: {"scenario": ONE | {"attacks": [pest]}},
        lambda pest: {"scenario": ONE, "changes": {"attacks": {"type": pest, "start": 2}, "seed": 2}},
        lambda pest: {"scenario": ONE | {"attacks": {"type": "mixed", "name": "pest", "of": [pest]}}},
    ],
)
def test_class_from_a_notebook_is_known_by_its_code(tmp_path, arguments):
    def fly(count, topologies, above=""):
        pest = notebook(PEST.format(top=f"{above}COUNT = {count}", inside="", count="COUNT"))["Pest"]
        given = arguments(pest)
        given["scenario"] = given["scenario"] | {"topologies": topologies}
        return simulate(output=tmp_path, jobs=1, **given)

    assert errors_per_attacker(fly(2, 1)) == {2}
    assert len(fly(2, 2, above="unrelated = 1\n\n").runs) == 4
    with pytest.raises(InputError, match="the attack 'pest' changed"):
        fly(3, 3)


ALARMIST = """
import numpy as np
from fanetlab.detectors import Detector

class Alarmist(Detector):
    def fit(self, X, y, context=None):
        return self
    def predict_proba(self, X, context=None):
        return np.tile([0.0, 1.0], (len(X), 1))
"""
SCRIPT = """
from __future__ import annotations
import sys
from typing import Annotated
import torch
from alarmist import Alarmist
from pydantic import Field
from fanetlab.attacks import Attack
from fanetlab.experiments import evaluate, run

VICTIMS = {"1", "2", "3"}

class Pest(Attack):
    count: Annotated[int, Field(ge=1)] = 2
    def run(self, node):
        for _ in range(self.count):
            node.send_route_error(sorted(map(int, VICTIMS)))
        yield node.wait(1)

class Twin(Alarmist): ...

class Line(torch.nn.Linear):
    def __init__(self, features, classes):
        super().__init__(features, classes)

detectors = [Alarmist, Twin, {"type": "line", "epochs": 1}]
experiment = {"scenario": %r | {"attacks": [{"type": Pest, "count": 3}]}, "detectors": detectors}
results = run(experiment, "out", jobs=int(sys.argv[1]), plugins=Line)
assert set(results.detector) == {"alarmist", "twin", "line", "majority"}
scores = evaluate("out/models/twin", "out", include_seen=True, plugins=Twin)
assert set(scores.query("detector == 'twin' and metric == 'detection_rate'").value) == {1}
"""


def test_script_runs_its_own_classes_in_workers_and_only_once(tmp_path):
    def run_script(jobs):
        environment = os.environ | {"PYTHONHASHSEED": jobs}
        subprocess.run([sys.executable, "script.py", jobs], cwd=tmp_path, env=environment, check=True)
        kept = [*tmp_path.glob("out/fits/*"), *tmp_path.glob("out/dataset/runs/*")]
        return {path: path.stat().st_mtime_ns for path in kept}

    (tmp_path / "alarmist.py").write_text(ALARMIST)
    (tmp_path / "script.py").write_text(SCRIPT % TINY)
    assert run_script("2") == run_script("1")


CACHING = """
import functools
from fanetlab.attacks import Attack
from fanetlab.experiments import simulate

@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

class Pest(Attack):
    def run(self, node):
        for _ in range(fibonacci(5)):
            node.send_route_error([1])
        yield node.wait(1)

simulate(%r, "out", jobs=2, plugins=Pest)
"""


def test_scripts_cached_function_reaches_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(CACHING % ONE)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert errors_per_attacker(Dataset(tmp_path / "out")) == {5}


def fit_key(**detector):
    from fanetlab.experiments.pipeline.experiment import DetectorSpec, Evaluation
    from fanetlab.experiments.pipeline.fits import Fit

    return Fit((), "data", "detect", DetectorSpec(**detector), Evaluation(), (), "topology", 0, 0).key


@pytest.mark.parametrize("member", ["Mine", "mine"])
def test_training_is_not_reused_after_an_entry_point_changes(home, member):
    from fanetlab.core.plugins import loading as plugins

    (home / "pest_detector.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier\nfrom pest_habits import COUNT\n"
        "class Mine(DecisionTreeClassifier): ...\nmine = DecisionTreeClassifier(max_depth=COUNT)\n"
    )
    (home / "pest-1.dist-info").mkdir()
    (home / "pest-1.dist-info" / "METADATA").write_text("Name: pest\nVersion: 1\n")
    (home / "pest-1.dist-info" / "entry_points.txt").write_text(
        f"[fanetlab.detectors]\nmine = pest_detector:{member}\n"
    )
    with pytest.MonkeyPatch.context() as patch:  # this process has listed the entry points already
        patch.setattr(plugins, "_entry_points", lambda group: plugins.entry_points(group=group), raising=False)
        first = fit_key(type="mine")
        assert fit_key(type="mine") == first
        set_count(home, 2)
        assert fit_key(type="mine") != first


def test_training_is_not_reused_after_its_model_class_changes():
    cell = "import torch\nclass Net(torch.nn.Linear):\n def forward(self, x): return super().forward(x) * {}"
    keys = [fit_key(type="central", model={"type": notebook(cell.format(gain))["Net"]}) for gain in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]
