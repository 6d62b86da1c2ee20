"""Each kind of report, in a browser."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pandas as pd
import pytest
from support import SMALL, TINY

from fanetlab.experiments import defend, import_table, report, run
from fanetlab.experiments.reporting import page as writing
from fanetlab.experiments.reporting import score_parts
from fanetlab.experiments.reporting.results import Results

MARKUP = "</script><img src=x onerror=alert(1)> $\\frac{$ 5% & _"
KINDS = ["plain", "sweep", "locate", "table", "gauntlet", "defend"]
SENTINEL = {"type": "sentinel", "trees": 10}
CLASSES = ["normal", "denial of service", "probing the network", "remote access", MARKUP]
PICTURE = "document.getElementById('swarm').toDataURL()"


@pytest.fixture(scope="module")
def folder_of(small_dataset, tmp_path_factory, with_figures):
    flown = {"dataset": str(small_dataset.folder)}

    def plain(folder):
        detectors = [{"type": "naive_bayes", "name": MARKUP}, SENTINEL, {"type": "fsfl", "shots": 10, "rounds": 2}]
        run(flown | {"detectors": detectors}, folder, jobs=1)

    def sweep(folder):
        scenario = TINY | {"topologies": 5, "duration": 30, "sweep": {"mobility.speed": [20, 100, 60]}}
        run({"scenario": scenario, "detectors": ["naive_bayes", "logistic_regression"]}, folder, jobs=1)

    def locate(folder):
        run(flown | {"task": "locate", "detectors": "logistic_regression"}, folder, jobs=1)

    def table(folder):
        label = np.arange(300) % 5
        rows = {"a": np.random.default_rng(0).normal(label), MARKUP: label * 7 % 5, "label": np.array(CLASSES)[label]}
        pd.DataFrame(rows).to_csv(file := tmp_path_factory.mktemp("file") / "traffic.csv", index=False)
        import_table(file, folder / "dataset", label="label", benign="normal", keep=[MARKUP])
        run({"dataset": str(folder / "dataset"), "task": "classify", "detectors": "decision_tree"}, folder, jobs=1)

    def gauntlet(folder):
        starts = {f"attacks.{name}.start": {"between": [35, 45]} for name in ("blackhole", "wormhole", "jammer")}
        worlds = {"topologies": 15, "duration": 70, "uavs": 12, "attacks": ["blackhole", "wormhole", "jammer"]}
        worlds |= {
            "cells_per_topology": 2,
            "attacker_ratios": 0.35,
            "vary": starts | {"neighbours": {"between": [4, 7]}},
        }
        detectors = [SENTINEL | {"unseen_attacks": True}, "watchdog"]
        run("gauntlet", folder, jobs=1, changes=worlds | {"detectors": detectors, "evaluation.budget": 60})

    def defended(folder):
        scenario = SMALL | {"seed": 5, "duration": 90, "attacks": {"type": "blackhole", "start": 20}}
        defend(made("plain") / "models" / "sentinel", scenario | {"attacker_ratios": 0.25}, folder, jobs=1)

    makers = dict(zip(KINDS, (plain, sweep, locate, table, gauntlet, defended), strict=True))

    @cache
    def made(kind):
        with with_figures():
            makers[kind](folder := tmp_path_factory.mktemp(kind))
        return folder

    return made


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def opened(browser, folder_of):
    """Opens a page at a phone's width. Any error, dialog or request fails the test."""
    page, trouble = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: trouble.append("dialog") or dialog.dismiss())
    page.on("request", lambda r: r.is_navigation_request() or r.url.startswith("data:") or trouble.append(r.url))

    def open_page(kind):
        page.goto((folder_of(kind) / "report.html").as_uri())
        return page, folder_of(kind)

    yield open_page
    page.close()
    assert not trouble


def replayed(page):
    return json.loads(page.locator("#replay-data").text_content())["runs"]


def at_the_end(page, number):
    page.locator("#run").select_option(index=number)
    page.locator("#time").fill(page.locator("#time").get_attribute("max"))


def same_number(text, value):
    digits = len(text.partition(".")[2])
    return float(text.replace(",", "")) == pytest.approx(value, abs=0.5001 * 10**-digits)


@pytest.mark.parametrize("kind", KINDS)
def test_numbers_are_those_of_the_files_and_nothing_is_broken_or_cut_off(opened, kind):
    page, folder = opened(kind)
    cited = page.eval_on_selector_all("data", "all => all.map(one => ({...one.dataset, text: one.textContent}))")
    assert len(cited) >= 3
    for number in cited:
        value, text = pd.read_csv(folder / number["file"]).loc[int(number["row"]), number["column"]], number["text"]
        # A pair stands in its file in one order only.
        assert same_number(text, value) or (number["file"] == "comparisons.csv" and same_number(text, -value))
    cells = "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent))"
    for table in page.locator("table").all():
        stored = pd.read_csv(folder / "tables" / f"{table.get_attribute('id')}.csv", dtype=str, keep_default_na=False)
        for text, value in zip(np.ravel(table.evaluate(cells)), stored.to_numpy().ravel(), strict=True):
            assert text == value.removeprefix("'") or same_number(text, float(value))

    links = [urlparse(link) for link in page.eval_on_selector_all("a", "all => all.map(one => one.href)")]
    assert {Path(link.path).suffix for link in links} >= {".pdf", ".csv", ".tex"}
    for link in links:
        assert Path(unquote(link.path)).stat().st_size
        assert not link.fragment or page.locator(f"#{link.fragment}").count() == 1

    is_cut = (
        "one => one.getBoundingClientRect().right > 390.5 || (one.scrollWidth > one.clientWidth + 1 && one.clientWidth)"
    )
    everything = "[...document.querySelectorAll('body *:not(select)')]"
    assert page.evaluate(f"{everything}.filter({is_cut}).map(one => one.outerHTML.slice(0, 80))") == []
    # No figure's text is under 8 points, so at this scale none is under 10 pixels.
    assert min(page.evaluate("[...document.images].map(image => image.clientWidth / image.naturalWidth)")) > 0.95
    assert (folder / "report.html").stat().st_size < 10e6


def test_the_opening_names_the_best_detector_and_its_paired_lead(opened):
    page, folder = opened("plain")
    results = pd.read_csv(folder / "results.csv").query("level == 'node' and attack == 'all' and metric == 'accuracy'")
    (first, best), (second, next_best) = results.nlargest(2, "value")[["detector", "value"]].to_numpy()
    said = page.inner_text("#findings")
    assert f"{first} has the best accuracy: {best:.3f}" in said
    assert re.search(rf"leads {re.escape(second)} by {best - next_best:.3f} \(0\.\d+ to 0\.\d+\)\. That is clear", said)
    assert MARKUP in page.inner_text("#scores-topology")
    assert r"\$\textbackslash{}frac\{\$ 5\% \& \_" in (folder / "tables" / "scores-topology.tex").read_text()
    assert r"blackhole & 12.5\%" in (folder / "tables" / "cells-topology.tex").read_text()
    repeat = page.inner_text("#provenance")
    assert "test topologies of fold 4" in repeat
    assert "test_share" not in repeat


def test_replays_differ_by_attack_and_their_losses_are_the_runs(opened):
    page, folder = opened("plain")
    runs, pictures = Results(folder).dataset.runs.set_index("run"), set()
    for number, shown in enumerate(replayed(page)):
        at_the_end(page, number)
        pictures.add(page.evaluate(PICTURE))
        own = runs.loc[shown["note"].split()[2].removesuffix(".")]
        assert own.topology == 0, "the one that the first fold's model did not train on"
        lost = own.packets_sent - own.packets_delivered
        assert page.inner_text("#losses").startswith(f"Lost so far: {lost:,} of {own.packets_sent:,} packets")
        by_node = []
        for node in range(17):
            page.locator("#node").select_option(str(node))
            by_node.append(int(re.search(r"so far: (\d+)", page.inner_text("#about-node"))[1]))
        assert sum(by_node) == lost
        if own.attack == "blackhole":
            assert sum(by_node[node] for node in own.attackers) > lost / 2
    assert len(pictures) == 3


def test_replay_answers_to_keys_and_clicks(opened):
    page, _ = opened("plain")
    start, swarm = page.evaluate(PICTURE), page.locator("#swarm")
    for key in ("ArrowLeft", "ArrowDown", "Shift+ArrowUp", "+"):
        swarm.press(key)
        assert page.evaluate(PICTURE) != start
        swarm.press("0")
        assert page.evaluate(PICTURE) == start
    assert swarm.evaluate("canvas => getComputedStyle(canvas).touchAction") == "pan-y"
    page.locator("#above").click()
    rim = """canvas => { const {width, height} = canvas, pen = canvas.getContext('2d');
        return [[0, 0, width, 3], [0, 0, 3, height], [width - 3, 0, 3, height], [0, height - 3, width, 3]]
            .some(strip => pen.getImageData(...strip).data.some(Boolean)); }"""
    page.locator("#run").select_option(index=1)
    assert not swarm.evaluate(rim), "every UAV is within the canvas"

    page.locator("#run").select_option(index=0)
    shown, frame = replayed(page)[0], int(page.locator("#time").input_value())
    _, _, node, _, reason = next(one for one in shown["accusations"] if one[0] == shown["times"][frame])
    east, north = np.array(shown["places"][frame][3 * node : 3 * node + 2]) - np.array(shown["size"][:2]) / 2
    box = swarm.bounding_box()
    scale = min((box["width"] - 54) / shown["size"][0], (box["height"] - 54) / shown["size"][1])
    swarm.click(position={"x": box["width"] / 2 + scale * east, "y": box["height"] / 2 - scale * north})
    assert reason.startswith(f"node {node} ")
    assert reason in page.inner_text("#about-node")


def test_a_sweep_is_shown_in_order_and_never_averaged_away(opened):
    page, folder = opened("sweep")
    assert pd.read_csv(folder / "tables" / "scores-topology.csv")["mobility.speed (m/s)"][:3].tolist() == [20, 60, 100]
    assert "mobility.speed = " in page.inner_text("#findings")
    assert {re.search(r"speed = (\d+) m/s", shown["label"])[1] for shown in replayed(page)} == {"20", "60", "100"}
    results = Results(folder)
    panel = next(iter(next(score_parts.by_setting(results)).content))[1].axes[0]
    expected = results.rows.query("detector == 'naive_bayes' and level == 'node' and attack == 'all'")
    expected = expected.query("metric == 'accuracy'").sort_values("mobility.speed")
    assert panel.get_xticks().tolist() == [20, 60, 100]
    assert panel.lines[0].get_ydata().tolist() == expected.value.tolist()
    assert (folder / "figures" / "attack-effect-by-mobility-speed-delivery_ratio.pdf").exists()


def test_figures_that_are_left_out_are_counted(folder_of, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MOST_FIGURES", 1)
    page = report(shutil.copytree(folder_of("sweep"), tmp_path / "copy")).read_text()
    assert "2 more such figures are not drawn" in page
    assert len(list((tmp_path / "copy").glob("figures/attack-effect*"))) == 1


def test_locate_leads_with_f1(opened):
    page, _ = opened("locate")
    assert "F1" in page.inner_text("#findings")
    assert "accuracy" not in page.inner_text("#findings") + page.locator("#scores-topology").text_content()


def test_a_table_has_its_warning_on_top_and_a_score_for_each_class(opened):
    page, folder = opened("table")
    assert MARKUP in page.inner_text(".doubt >> nth=0")
    assert not re.search("topolog|node|swarm|UAV", page.inner_text("body"))
    assert set(pd.read_csv(folder / "tables" / "classes-random.csv")["class"]) == set(CLASSES)
    assert page.inner_text("pre").startswith("fanetlab import ./traffic.csv")


def test_the_gauntlet_leads_with_catches_and_shows_tunnels_and_jamming(opened):
    page, folder = opened("gauntlet")
    assert "caught in time" in page.inner_text("#findings")
    assert {"caught-by-harm", "caught_in_time-by-neighbours"} <= {file.stem for file in folder.glob("figures/*")}
    assert page.inner_text("pre").startswith("fanetlab run gauntlet --set topologies=15 ")
    for number, shown in enumerate(replayed(page)):
        page.locator("#run").select_option(index=number)
        key = page.inner_text("#key")
        assert ("tunnel" in key, "jammed" in key) == (shown["label"][:4] == "worm", shown["label"][:4] == "jamm")


def test_the_defended_replay_is_the_flight_that_was_measured(opened):
    page, folder = opened("defend")
    defended, undefended = replayed(page)
    name = defended["note"].split()[2].removesuffix(".")
    own = pd.read_csv(folder / "defence.csv", index_col="run").loc[name]
    for shown, delivery in ((defended, own.delivery_defended), (undefended, own.delivery_attacked)):
        assert sum(shown["arrived"]) / sum(shown["sent"]) == pytest.approx(delivery)
    time, node = pd.read_csv(folder / "isolations.csv").query("run == @name")[["time", "node"]].iloc[0].astype(int)
    at_the_end(page, 0)
    page.locator("#node").select_option(str(node))
    assert re.search(rf"Reason: At \d+ s: node {node} .* isolated at {time} s", page.inner_text("#about-node"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_every_latex_table_compiles(folder_of, tmp_path):
    tables = [file.read_text() for kind in KINDS for file in folder_of(kind).glob("tables/*.tex")]
    document = [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *tables, r"\end{document}"]
    (tmp_path / "all.tex").write_text("\n\n".join(document))
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_published_figures_get_figures_of_their_own(small_dataset, tmp_path):
    ratio = small_dataset.runs.attacker_ratio.max()
    lines = [f"naive_bayes;Flooding;{ratio:.1%};Accuracy;0.25", f"not_run;blackhole;{ratio};accuracy;0.75"]
    (tmp_path / "theirs.csv").write_text("\n".join(["Detector;Attack;Attacker_Ratio;Metric;Value", *lines]))
    keys = {"dataset": str(small_dataset.folder), "detectors": "naive_bayes", "published": str(tmp_path / "theirs.csv")}
    run(keys, tmp_path / "out", jobs=1)
    parts = {part.name: part.content for part in score_parts.by_attack(Results(tmp_path / "out"))}
    ((attack, theirs),) = parts["published"]
    assert attack == "flooding"
    assert "other data" in theirs.get_label()
    assert [list(line.get_ydata()) for line in theirs.axes[0].lines] == [[0.25]]
    assert parts["beside-published"]["published, other data"].tolist() == [0.25]
