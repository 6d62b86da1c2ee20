import io
import shlex

import numpy as np
import pandas as pd
import pytest
from support import assert_refused, fanetlab

from fanetlab.collectors import Dataset
from fanetlab.core import InputError
from fanetlab.experiments import audit, evaluate, export, import_table, predict, run, train

CLEAN = "size,rate,proto,label\n1200,0.5,tcp,normal\n30,1.25,udp,DoS\n7,-2.5,tcp,DoS\n9,3.0,tcp,normal\n"
EXPECTED = pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture
def imported(tmp_path):
    def imported(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_table(tmp_path / name, tmp_path / "d", **({"label": "label"} | options))

    return imported


def saved(method, **options):
    getattr(EXPECTED, method)(buffer := io.BytesIO(), index=False, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"), {}),
        (CLEAN.replace(",", "\t"), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", " , "), {"label": "LABEL"}),
        (CLEAN.replace("\n", "\n\n,,,\n  \n"), {}),
        ("Traffic, May\n\nsep=,\n" + CLEAN, {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("1200", '"1,200"').replace("0.5", "50%"), {}),
        (CLEAN.replace("7,-2.5,tcp,DoS", "size,rate,proto,label\n7,-2.5,TCP,DoS"), {}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (saved("to_excel", startrow=2), {"name": "t.xlsx"}),
        (saved("to_parquet"), {"name": "t.parquet"}),
    ],
    ids=range(14),
)
def test_files_as_people_save_them(imported, content, options):
    dataset = imported(content, **options)
    pd.testing.assert_frame_equal(dataset.windows, EXPECTED, check_dtype=False)
    assert dataset.source.classes == ["normal", "DoS"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("size,label\n", {}, "no labelled rows"),
        (CLEAN, {"label": "lable"}, "did you mean 'label'"),
        (CLEAN, {"drop": ["sise"]}, "did you mean 'size'"),
        (CLEAN.partition("\n")[2], {}, "--no-header"),
        (CLEAN + "1,2\n", {}, "row 6 has 2 cells where the others have 4"),
        (CLEAN.replace("normal", "ok"), {}, "choose with --benign from DoS, ok"),
        (CLEAN.replace("tcp", "tçp").encode("cp1252"), {}, "--encoding"),
        ("a;label\n1,200;normal\n2,500;x\n", {}, "'1,200' in 'a' could be either"),
        ("a;b;label\n1,5;2.5;normal\n2;3;x\n", {}, "cannot tell the decimal mark"),
        (b"PK not a workbook", {"name": "t.xlsx"}, "cannot read"),
    ],
    ids=range(11),
)
def test_refusals_name_the_cause_and_write_nothing(imported, tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        imported(content, **options)
    assert not (tmp_path / "d").exists()


def test_odd_cells_are_counted_and_no_row_vanishes_silently(imported):
    dataset = imported(CLEAN + "inf,,tcp,DoS\nN/A,oops,,DoS\n1,1,tcp,\n")
    source = dataset.source
    assert len(dataset.windows) == 6
    assert source.skipped_rows == {"without a label": 1}
    assert source.cells == {
        "size": {"missing": 1, "infinite": 1},
        "rate": {"missing": 1, "unreadable": 1},
        "proto": {"missing": 1},
    }
    assert train(dataset, "decision_tree").detector.medians_ == {"size": 19.5, "rate": 0.875}


def test_exported_text_is_no_formula(imported, tmp_path):
    export(imported(CLEAN.replace("udp", "=cmd()").replace("rate", "@rate")), tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.proto[1], table["'@rate"][2]) == ("'=cmd()", -2.5)


@pytest.mark.parametrize("table", ["windows", "links", "runs", "topologies", "reach"])
def test_export_holds_every_row(small_dataset, tmp_path, table):
    export(small_dataset, tmp_path / "t.csv", table)
    numbers = small_dataset.table(table).select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv")[list(numbers)], numbers, check_dtype=False)


def leaky(rows=900, seed=0):
    """Sorted by class, as captures often are. Only `signal` and `service` say anything honest."""
    rng = np.random.default_rng(seed)
    kind = np.repeat(["benign", "dos", "replay"], rows // 3)
    return pd.DataFrame(
        {
            "frame": np.arange(rows) % (rows // 2),
            "captured": 1.7e9 + 1e3 * np.arange(rows),
            "signal": rng.normal(2.0 * (kind != "benign")).round(1),
            "service": np.where(kind == "dos", "echo", rng.choice(["web", "mail"], rows)),
            "version": 4,
            "site": rng.integers(0, 3, rows),
            "class": kind,
        }
    )


def test_audit_names_the_leaks_and_run_trains_without_them(imported, tmp_path):
    table = leaky().assign(copy=lambda t: (t["class"] != "benign") * 3)
    findings = audit(imported(table.to_csv(index=False), label="class", keep="copy")).query("suspicious")
    assert findings.groupby("check").subject.agg(set).to_dict() == {
        "order column": {"frame", "captured"},
        "single column": {"copy"},
        "constant column": {"version"},
        "duplicate rows": {"random split"},
    }
    run({"dataset": str(tmp_path / "d"), "detectors": "decision_tree"}, tmp_path / "out", jobs=1)
    assert "captured" in (tmp_path / "out" / "audit.csv").read_text()
    assert train(tmp_path / "d", "decision_tree").detector.columns_ == ["signal", "service", "version", "site", "copy"]


def test_headerless_table_with_a_test_file_groups_and_clients(tmp_path):
    leaky().to_csv(tmp_path / "train.txt", header=False, index=False)
    leaky(300, 1).replace({"mail": "new service", "replay": "new attack"}).to_csv(
        tmp_path / "test.txt", header=False, index=False
    )
    options = ["--no-header", "--label", 7, "--drop", 5, "--group", 6, "--client", 6, "--test", "test.txt"]
    assert fanetlab("import", "train.txt", *options, "-o", "d", cwd=tmp_path).returncode == 0
    dataset = Dataset(tmp_path / "d")
    assert fanetlab(*shlex.split(dataset.source.command)[1:], cwd=tmp_path).returncode == 0
    assert Dataset(tmp_path / "remade").identity == dataset.identity

    model = train(dataset, "logistic_regression", task="classify")
    assert set(model.detector.selected_) == {"3", "4=echo", "4=web", "4=mail"}
    recall = (
        evaluate(model, dataset).query("metric == 'class_recall' and detector != 'majority'").set_index("attack").value
    )
    assert (recall["dos"], recall["new attack"]) == (1, 0)
    assert predict(model, dataset).run.value_counts().to_dict() == {"table": 900, "test": 300}

    experiment = {"dataset": str(dataset.folder), "detectors": [{"type": "fl", "rounds": 3, "model": "dnn"}]}
    results = run(
        experiment | {"evaluation": {"split": ["file", "topology", "kfold"], "folds": 3}}, tmp_path / "out", jobs=1
    )
    accuracy = results.query("metric == 'accuracy'").pivot_table("value", "detector", "split")
    assert accuracy.loc["majority"].tolist() == pytest.approx([2 / 3] * 3, abs=0.01)
    assert accuracy.loc["fl"].min() > 0.8


def test_import_never_overwrites_another_dataset(imported, tmp_path):
    imported(CLEAN)
    (tmp_path / "t.csv").write_text(CLEAN.replace("30", "31"))
    assert_refused(fanetlab("import", tmp_path / "t.csv", "--label", "label", "-o", tmp_path / "d"), "another dataset")


def test_a_class_named_all_is_not_merged_with_the_mean(imported, tmp_path):
    table = leaky().replace({"dos": "all"}).drop(columns=["frame", "captured"])
    experiment = {"dataset": str(imported(table.to_csv(index=False), label="class").folder), "task": "classify"}
    results = run(experiment | {"detectors": "naive_bayes"}, tmp_path / "out", jobs=1)
    recall = results.query("metric == 'class_recall' and detector == 'majority'").set_index("attack").value
    assert set(recall.index) == {"all", "all (the class)", "benign", "replay"}
    assert recall["all"] == pytest.approx(1 / 3)
