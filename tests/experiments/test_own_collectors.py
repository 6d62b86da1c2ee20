"""A user's columns, from the plug-in to the dataset, its card, the detectors and the studies."""

import json

import pandas as pd
import pytest
from support import TINY, contents

from fanetlab.collectors import FEATURE_NAMES, Collector, Dataset
from fanetlab.core import InputError
from fanetlab.experiments import audit, available, check, evade, evaluate, freeze, predict, run, simulate, train
from fanetlab.experiments.studies.engine_comparison import compare_datasets

PLUGIN = '''
from fanetlab.collectors import Collector

class Requests(Collector):
    """Counts requests."""

    scale: float = 1
    columns = {"requests_heard": "Requests | copies included", "always_one": "A constant"}

    def measure(self, window):
        heard = sum(p.kind == "rreq" and p.action == "received" for p in window.packets)
        return {"requests_heard": self.scale * heard, "always_one": 1}
'''
PLAIN = TINY | {"attacks": "flooding"}
OWN = PLAIN | {"collectors": {"type": "requests", "scale": 2}}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    (file := tmp_path_factory.mktemp("own") / "requests_plugin.py").write_text(PLUGIN)
    return file


@pytest.fixture(scope="module")
def own(plugin):
    return simulate(OWN, plugin.parent / "own", jobs=1, plugins=plugin)


@pytest.fixture(scope="module")
def plain(plugin):
    return simulate(PLAIN, plugin.parent / "plain", jobs=1, plugins=plugin)


def test_columns_are_added_to_every_run_and_change_nothing_else(own, plain):
    windows = own.windows
    assert own.features == [*FEATURE_NAMES, "requests_heard", "always_one"]
    assert (windows.requests_heard == 2 * (windows.rreq_received + windows.rreq_to_forward)).all()
    assert windows.groupby("attack").requests_heard.max().min() > 0
    pd.testing.assert_frame_equal(windows.drop(columns=own.features[31:]), plain.windows)
    assert "collected" not in plain.manifest.as_json() and "collectors" not in plain.manifest.code.as_json()


def test_a_class_reaches_workers_with_its_settings(tmp_path):
    class Clock(Collector):
        shift: int = 0

        @property
        def columns(self):
            return {f"end_plus_{self.shift}": "The window's end, shifted"}

        def measure(self, window):
            return dict.fromkeys(self.columns, window.end + self.shift)

    changes = {"collectors": Clock, "collectors.clock.shift": 3, "attacks": []}
    windows = simulate(PLAIN, tmp_path, jobs=2, changes=changes).windows
    assert (windows.end_plus_3 == windows.time + 3).all()


def test_the_card_explains_the_columns_without_the_plugin(plugin, tmp_path):
    (copy := tmp_path / "gone.py").write_text(PLUGIN)
    folder = simulate(PLAIN | {"collectors": "requests", "topologies": 1}, tmp_path / "d", jobs=1, plugins=copy).folder
    copy.unlink()
    freeze(folder)
    assert r"| requests_heard | requests |  | Requests \| copies included |" in (folder / "README.md").read_text()
    assert Dataset(folder).stored_scenario["collectors"] == [{"type": "requests", "scale": 1}]
    assert available(plugins=plugin)["collectors"]["requests"] == "Counts requests."


def test_a_dataset_grows_but_never_mixes_versions_or_settings(tmp_path):
    (file := tmp_path / "mine.py").write_text(PLUGIN)
    folder, first = tmp_path / "d", OWN | {"attacks": [], "topologies": 1}
    simulate(first, folder, jobs=1, plugins=file)
    before = contents(folder)
    for collectors in ([], "requests"):
        with pytest.raises(InputError, match="another scenario: collectors"):
            simulate(first | {"collectors": collectors}, folder, jobs=1, plugins=file)
    file.write_text(PLUGIN.replace('"received"', '"sent"'))
    with pytest.raises(InputError, match="the collector 'requests' changed"):
        simulate(first | {"topologies": 2}, folder, jobs=1, plugins=file)
    assert contents(folder) == before
    file.write_text(PLUGIN)
    assert len(simulate(first | {"topologies": 2}, folder, jobs=1, plugins=file).runs) == 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"collectors": "request"}, "unknown collector 'request'; did you mean 'requests'"),
        ({"collectors": {"type": "requests", "scale": "much"}}, "requests: scale: should be a valid number"),
        ({"collectors": ["requests", "requests"]}, "'requests' before it has one of that name"),
        ({"sweep": {"collectors.requests.scale": [1, 2]}}, "cannot be swept: all runs"),
        ({"vary": {"collectors.requests.scale": {"between": [1, 2]}}}, "cannot vary: all runs"),
    ],
)
def test_bad_entries_are_refused_before_anything_is_written(plugin, tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        simulate(OWN | keys, tmp_path / "d", jobs=1, plugins=plugin)
    with pytest.raises(InputError, match=words):
        check(OWN | keys, plugins=plugin)
    assert not (tmp_path / "d").exists()


def test_an_exception_is_told_once_for_all_runs(tmp_path):
    (file := tmp_path / "broken.py").write_text(PLUGIN.replace('"always_one": 1', '"always_one": 1 / 0'))
    with pytest.raises(InputError, match="4 of the runs failed") as caught:
        simulate(OWN, tmp_path / "d", jobs=1, plugins=file)
    assert str(caught.value).count(f"'requests' failed at line 12 of {file}: ZeroDivisionError") == 1
    assert "Traceback" not in str(caught.value)


def test_a_model_gets_its_columns_or_refuses(own, plain, plugin, tmp_path):
    model = train(own, "logistic_regression")
    assert "requests_heard" in model.detector.columns_
    rescaled = simulate(PLAIN | {"collectors": "requests"}, tmp_path / "d", jobs=1, plugins=plugin)
    for other in (plain, rescaled):
        for use in (predict, evaluate, lambda _, other: train(own, "majority", also=[other])):
            with pytest.raises(InputError, match=r'fly it with `collectors: \[{"type": "requests", "scale": 2.0}\]`'):
                use(model, other)
    with pytest.raises(InputError, match="yours needs its plug-in"):
        evaluate(model, fresh=1, jobs=1)
    assert len(evaluate(model, plain, fresh=1, jobs=1, plugins=plugin))
    assert len(evade(model, PLAIN | {"topologies": 1}, tmp_path / "e", trials=1, jobs=1, plugins=plugin)) == 1
    assert len(predict(train(plain, "majority"), own)) == len(own.windows)


def test_an_experiment_trains_on_them_elsewhere_too(own, plugin, tmp_path):
    experiment = {"dataset": str(own.folder), "detectors": "decision_tree", "test_on": {"slow": {"mobility.speed": 20}}}
    assert "transfer" in set(run(experiment, tmp_path, jobs=1, plugins=plugin).split)
    assert "requests_heard" in json.loads((tmp_path / "models/decision_tree/model.json").read_text())["features"]
    with pytest.raises(InputError, match="bare cannot change `collectors`"):
        check(experiment | {"test_on": {"bare": {"collectors": []}}}, plugins=plugin)


def test_the_audit_and_the_engine_comparison_see_them(own):
    assert "always_one" in set(audit(own).query("check == 'constant column'").subject)
    agreement = compare_datasets([own, own], [own, own], "majority").agreement
    assert set(agreement.query("measure == 'requests_heard' and agrees").attack) == {"none", "flooding"}
