import json
import os
import shutil
import subprocess

import jsonschema
import pandas as pd
import pytest
import yaml
from support import ROOT, TINY, contents

from fanetlab.attacks import InputError
from fanetlab.collectors import Dataset
from fanetlab.collectors.dataset.card import COLUMNS, OPTIONAL_COLUMNS
from fanetlab.experiments import available, check, freeze, import_table, init, report, run, simulate
from fanetlab.experiments.reporting.parts import Results, scores

MARKUP = "</script><img src=x onerror=alert(1)> $\\frac{$ 5% & _"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


def opened(browser, path):
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: trouble.append("dialog") or dialog.dismiss())
    page.on("request", lambda r: r.url == path.as_uri() or r.url.startswith("data:") or trouble.append(r.url))
    page.goto(path.as_uri())
    return page, trouble


def test_report_opens_offline_and_its_replay_moves(browser, small_dataset, tmp_path):
    detectors = [{"type": "naive_bayes", "name": MARKUP}, {"type": "fsfl", "shots": 10, "rounds": 2}]
    run({"dataset": str(small_dataset.folder), "detectors": detectors}, tmp_path, jobs=1)
    (tmp_path / "report.html").unlink()
    page, trouble = opened(browser, report(tmp_path))
    picture = "document.getElementById('replay').toDataURL()"
    first = page.evaluate(picture)
    page.locator("#time").fill("60")
    assert page.locator("#clock").inner_text().startswith("60 s")
    moved = page.evaluate(picture)
    page.locator("#run").select_option(label="clean")
    assert len({first, moved, page.evaluate(picture)}) == 3
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert MARKUP in page.inner_text("body")
    assert "Features and robustness" not in page.locator("h2").all_inner_texts()
    assert not trouble
    figures = {"accuracy-topology-node", "accuracy-topology-swarm", "roc", "confusion", "federation", "attack-effect"}
    assert {file.stem for file in (tmp_path / "figures").glob("*.pdf")} == figures
    assert r"\$\textbackslash{}frac\{\$ 5\% \& \_" in (tmp_path / "tables" / "scores-topology.tex").read_text()
    assert {file.parent.parent for file in tmp_path.rglob("model.json")} == {tmp_path / "models", tmp_path / "fits"}


def test_markup_in_a_class_name_stays_text(browser, tmp_path):
    table = pd.DataFrame({MARKUP: [n % 7 for n in range(90)], "label": [MARKUP, "b", "c"] * 30})
    table.to_csv(tmp_path / "t.csv", index=False)
    import_table(tmp_path / "t.csv", tmp_path / "d", label="label", benign=MARKUP)
    run({"dataset": str(tmp_path / "d"), "task": "classify", "detectors": "decision_tree"}, tmp_path / "out", jobs=1)
    page, trouble = opened(browser, tmp_path / "out" / "report.html")
    assert MARKUP in page.inner_text("body")
    assert page.locator("canvas, img[src=x]").count() == 0
    assert not trouble


def test_data_card_describes_every_column_and_remakes_the_data(small_dataset, tmp_path):
    card = (small_dataset.folder / "README.md").read_text()
    for table, columns in COLUMNS.items():
        assert {column.name for column in columns} == set(small_dataset.table(table))
        assert all(f"`{column.name}`" in card for column in columns)
    assert f"| flooding | active | True | {10 * 17 * 22:,} |" in card
    remade = simulate(small_dataset.folder / "scenario.yaml", tmp_path / "remade", jobs=1)
    assert freeze(remade) == freeze(shutil.copytree(small_dataset.folder, tmp_path / "copy"))


def test_card_and_report_know_of_classes_and_faults(browser, tmp_path):
    traffic = [{"name": "up", "flows": 2}, {"name": "down", "direction": "from_ground"}]
    mission = {"uavs": 8, "area": [1000, 1000, 100], "traffic": traffic, "faults": {"losses_per_hour": 90}}
    run({"scenario": TINY | mission, "detectors": "naive_bayes"}, tmp_path, jobs=1)
    dataset = Dataset(tmp_path)
    card = (dataset.folder / "README.md").read_text()
    for table, columns in OPTIONAL_COLUMNS.items():
        described = {c.name.replace("NAME", name) for c in COLUMNS[table] + columns for name in ("up", "down")}
        assert described == set(dataset.table(table))
        assert all(f"`{column.name}`" in card for column in columns)
    by_class = pd.read_csv(tmp_path / "tables" / "delivery-by-class.csv", index_col="attack")
    assert by_class.down["none"] == pytest.approx(dataset.runs.query("attack == 'none'").delivery_ratio_down.mean())

    page, trouble = opened(browser, tmp_path / "report.html")
    page.locator("#time").fill("15")
    flying = len(dataset.windows.query("topology == 0 and attack == 'none' and time == 15"))
    assert 1 < flying < 9
    assert page.locator("#clock").inner_text() == f"15 s, {flying * (flying - 1) // 2} links"  # all are in range
    assert not trouble


def test_frozen_dataset_is_cited_checked_and_closed(tmp_path):
    scenario = TINY | {"topologies": 3, "sweep": {"area": [[6000, 6000, 300], [5000, 5000, 100]]}}
    folder = simulate(scenario, tmp_path / "d", jobs=1).folder
    content_id = freeze(folder)
    assert content_id != freeze(simulate(scenario | {"stream": 1}, tmp_path / "other", jobs=1))
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=folder, check=True)
    assert len(pd.read_parquet(folder / "flights")) == 6 * 21 * 17
    assert set(run({"dataset": str(folder), "detectors": "naive_bayes"}, tmp_path / "out", jobs=1).dataset) == {
        content_id
    }
    tested = pd.read_csv(tmp_path / "out" / "scores.csv").dropna(subset="topology").groupby("topology").fold.first()
    splits = pd.read_csv(folder / "splits.csv").merge(Dataset(folder).runs)
    assert splits.groupby("topology").fold.first().tolist() == tested.tolist()

    before = contents(folder)
    simulate(scenario, folder, jobs=1)
    with pytest.raises(InputError, match="is frozen"):
        simulate(scenario | {"topologies": 4}, folder, jobs=1)
    assert contents(folder) == before
    first, second = sorted((folder / "windows").iterdir())[:2]
    shutil.copy(first, second)
    with pytest.raises(InputError, match="differs from when the dataset was frozen"):
        Dataset(folder).table("windows")


def test_starter_files_are_valid_and_never_overwrite(tmp_path):
    init(tmp_path)
    assert check(tmp_path / "experiment.yaml")["runs"] == "35 on 5 topologies"
    assert "extra_trees" in available(plugins=[tmp_path / "my_plugin.py"])["detectors"]
    with pytest.raises(InputError, match="would be overwritten"):
        init(tmp_path)
    for kind, presets in (("scenario", ROOT / "topologies"), ("experiment", ROOT / "experiments")):
        schema = json.loads((tmp_path / f"{kind}.schema.json").read_text())
        for file in (tmp_path / f"{kind}.yaml", *presets.glob("presets/*.yaml")):
            jsonschema.validate(yaml.safe_load(file.read_text()), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"durration": 5}, schema)


@pytest.mark.parametrize("preset", available()["experiments"])
def test_shipped_experiments_pass_their_checks(preset):
    assert "detectors" in check(preset)


def test_published_figures_get_panels_of_their_own(small_dataset, tmp_path):
    ratio = small_dataset.runs.attacker_ratio.max()
    lines = [f"naive_bayes;Flooding;{ratio:.1%};Accuracy;0.25", f"not_run;blackhole;{ratio};accuracy;0.75"]
    (tmp_path / "theirs.csv").write_text("\n".join(["Detector;Attack;Attacker_Ratio;Metric;Value", *lines]))
    keys = {"dataset": str(small_dataset.folder), "detectors": "naive_bayes", "published": str(tmp_path / "theirs.csv")}
    run(keys, tmp_path / "out", jobs=1)
    parts = {part.name: part.content for part in scores(Results(tmp_path / "out"))}
    *ours, theirs = parts["accuracy-topology-node"].axes
    assert [panel.get_title() for panel in ours] == ["blackhole", "flooding"]
    assert theirs.get_title() == "flooding, published (other data)"
    assert [list(line.get_ydata()) for line in theirs.lines] == [[0.25]]
    assert parts["beside-published"]["published, other data"].tolist() == [0.25]
