"""Tables load as they were published, or are refused with the cause."""

import bz2
import gzip
import io
import lzma
import os
import shlex
import tempfile
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fanetlab

from fanetlab.collectors import Dataset
from fanetlab.collectors.importing.table_import import import_notes
from fanetlab.core import InputError
from fanetlab.core.tables import archives
from fanetlab.experiments import import_table, train


def known_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(6, 40))
    return pd.DataFrame(
        {
            "size": rng.integers(-50, 5000, rows).astype(float),
            "rate": np.append(0.25, rng.normal(0, 300, rows - 1).round(int(rng.integers(1, 5)))),
            "proto": np.append(["tcp", "udp"] * 2, rng.choice(["tcp", "udp", "icmp"], rows - 4)),
            "label": np.append(["normal", "normal", "DoS", "DoS"], rng.choice(["normal", "DoS"], rows - 4)),
        }
    )


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(rows, old=False):
    buffer, book = io.BytesIO(), xlwt.Workbook() if old else openpyxl.Workbook()
    sheet = book.add_sheet("data") if old else book.active
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell) if old else sheet.cell(number + 1, column + 1, cell)
    book.save(buffer)
    return buffer.getvalue()


def text(table, **options):
    return table.to_csv(index=False, **options).encode()


def zeek(table, before_label=b"\t"):
    head = (
        b"#separator \\x09\n#unset_field\t-\n#fields\t"
        + text(table[:0], sep="\t")
        + b"#types\tcount\tdouble\tenum\tstring\n"
    )
    lines = [
        before_label.join(line.rsplit(b"\t", 1)) for line in (head + text(table, sep="\t", header=False)).splitlines()
    ]
    return b"\n".join([*lines, b"#close\t2030-05-05-10-00-00\n"])


ARFF = b"% about\n@RELATION r\n@attribute size numeric\n@attribute 'rate' real\n@attribute proto string\n"
FORMS = {
    "csv": text,
    "semicolons": lambda t: text(t, sep=";", decimal=","),
    "spaces": lambda t: text(t, sep=" "),
    "aligned": lambda t: b"Captures with a label each\n" + t.to_string(index=False).encode(),
    "commented": lambda t: b"# by hand\n# " + text(t) + b"# the end\n",
    "commented spaces": lambda t: b"% " + text(t, sep=" "),
    "gzip": lambda t: gzip.compress(text(t)),
    "bzip2": lambda t: bz2.compress(text(t)),
    "xz": lambda t: lzma.compress(text(t)),
    "zip": lambda t: zipped(**{"README.txt": "hello", "__MACOSX/._t.csv": "x", "in/t.csv": text(t)}),
    "zip of days": lambda t: zipped(**{"day10.csv": text(t[4:].iloc[:, ::-1]), "day2.csv": text(t[:4])}),
    "arff": lambda t: ARFF + b"@attribute label {normal, 'DoS'}\n@data\n" + text(t, header=False),
    "zeek": zeek,
    "zeek with appended labels": lambda t: gzip.compress(zeek(t, b"   ")),
    "xlsx": lambda t: workbook([["A title"], [], list(t), *t.to_numpy().tolist()]),
    "xls": lambda t: workbook([list(t), *t.to_numpy().tolist()], old=True),
    "parquet": lambda t: t.to_parquet(),
    "indexed parquet": lambda t: t.set_index("size").to_parquet(),
}


def imported(content, **options):
    """Under a name that says nothing of its form. Returns the rows and the notes."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        dataset = import_table(file, Path(folder) / "d", **{"label": "label"} | options)
        return dataset.windows, "\n".join(import_notes(dataset))


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_every_form_reads_back_the_same(form, seed):
    table = known_table(seed)
    pd.testing.assert_frame_equal(imported(FORMS[form](table))[0], table, check_dtype=False)


@pytest.mark.parametrize("form", FORMS)
def test_damaged_files_are_read_or_refused(form):
    """`FANETLAB_DAMAGES` asks for a longer search."""
    rng, whole = np.random.default_rng(0), FORMS[form](known_table(0))
    pieces = [b"", b"\0", b"\n", b'"', b",", b"\t", b"#", b"\xff", b"1e999", b"{", b" ", b"\r", b"@data", b"-"]
    for _ in range(int(os.environ.get("FANETLAB_DAMAGES", 12))):
        content = bytearray(whole)
        for _ in range(rng.integers(1, 4)):
            at = int(rng.integers(len(content) + 1))
            content[at : at + int(rng.choice([0, 1, 1, 9, 10**6]))] = pieces[rng.integers(len(pieces))]
        with suppress(InputError):
            rows, _ = imported(bytes(content), **({} if rng.random() < 0.8 else {"header": False, "label": 4}))
            assert 0 < len(rows) <= 2 * len(known_table(0))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda content: zipped(t=content)])
def test_an_archive_is_not_unpacked_past_the_limit(pack, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", 2**20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        imported(pack(b"0" * 2**22))


def test_other_archives_must_be_unpacked_first():
    with pytest.raises(InputError, match="unpack it first"):
        imported(b"Rar!\x1a\x07\x00")


def test_a_folder_or_several_files_are_one_table(tmp_path):
    table, days = known_table(1), tmp_path / "days"
    days.mkdir()
    (days / "mon.csv").write_bytes(text(table[:3]) + b"Total,,,\n")
    (days / "tue.csv.gz").write_bytes(gzip.compress(text(table[3:].rename(columns=str.upper))))
    (days / "README.md").write_text("Two days")
    assert "joined 2 files" in fanetlab("import", "days", "--label", "label", "-o", "d", cwd=tmp_path).stdout
    assert fanetlab(*shlex.split(Dataset(tmp_path / "d").source.command)[1:], cwd=tmp_path).returncode == 0
    listed = import_table([days / "mon.csv", days / "tue.csv.gz"], tmp_path / "listed", label="label")
    for dataset in (Dataset(tmp_path / "remade"), listed):
        pd.testing.assert_frame_equal(dataset.windows, table, check_dtype=False)
    (days / "wed.csv").write_bytes(text(table.drop(columns="rate")))
    with pytest.raises(InputError, match=r"wed\.csv has other columns than .*mon\.csv: rate"):
        import_table(days, tmp_path / "e", label="label")


@pytest.mark.parametrize(
    "spelling",
    [
        "%d-%b-%y",
        "%b %d, %Y",
        "%d %B %Y",
        "%a %b %d %H:%M:%S %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y%m%d",
        "%d%b%Y",
        "%m/%d/%y",
        "435%d",
    ],
)
def test_dates_are_never_trained_on(spelling):
    days = [(datetime(2019, 4, 25) + timedelta(n % 3)).strftime(spelling) for n in range(30)]
    table = pd.DataFrame({"date": days, "month": ["may", "mars", "junk"] * 10, "label": ["normal", "dos"] * 15})
    assert imported(text(table))[1].endswith("only order or time, so not trained on: date")


@pytest.mark.parametrize(
    ("label", "copies"), [("flag", ["kind", "code", "family"]), ("kind", ["flag", "code", "family"])]
)
def test_the_label_under_another_name_is_left_out(tmp_path, label, copies):
    kind = np.tile(["normal", "scan", "normal", "flood"], 10)
    table = pd.DataFrame({"flag": (kind != "normal") * 1, "kind": kind, "code": np.tile([2, 0, 2, 1], 10)})
    table["family"], table["retries"] = np.where(kind == "normal", "", "net"), np.tile([0, 3, 0, 0], 10)
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = import_table(tmp_path / "t.csv", tmp_path / "d", label=label)
    assert train(dataset, "decision_tree").detector.columns_ == ["retries"]
    assert import_notes(dataset)[-1].endswith(", ".join(copies))
    assert import_table(tmp_path / "t.csv", tmp_path / "e", label=label, keep="code").features == ["code", "retries"]


RECORDS = "10,1.5,ok\n200,2.5,bad\n30,4,ok\n7,1,bad\n"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (RECORDS + ",,\n4,4,4\n", "totals: 4 | 4 | 4"),
        (RECORDS + "247,9,\n", "totals: 247"),
        (RECORDS + "247,9,all\n", "totals: 247"),
        (RECORDS + "Average,2.25,ok\nTotal,9,x\n", "totals: Average"),
        (RECORDS.replace("30,", "Bytes,Rate,Verdict\n30,"), "a header among the data: Bytes"),
        ("Bytes,Rate,Verdict\n" + RECORDS, "a header among the data: Bytes"),
    ],
)
def test_totals_and_stray_headers_are_skipped_and_named(content, reason):
    rows, notes = imported(content, header=False, label=3, benign="ok")
    assert rows.to_numpy().tolist() == [[10, 1.5, "ok"], [200, 2.5, "bad"], [30, 4, "ok"], [7, 1, "bad"]]
    assert reason in notes
    assert "unreadable" not in notes


def test_a_rare_class_at_the_end_is_no_total():
    rows, _ = imported("a,b,label\n" + RECORDS + "247,3,worm\nx,y,bad\n", benign="ok")
    assert list(rows.label[-2:]) == ["worm", "bad"]


def test_typed_cells_keep_their_type():
    rows = [["delay", "loss", "label"], [2.125, "0,75", "normal"], ["1.500,5", 3.5, "dos"], [40.375, "2,5", "dos"]]
    assert imported(workbook(rows))[0].iloc[:, :2].to_numpy().tolist() == [[2.125, 0.75], [1500.5, 3.5], [40.375, 2.5]]
    columns = {"cost": [Decimal("1.250"), Decimal("2.500")], "lasted": pd.to_timedelta([1.5, 60], "s")}
    table = pd.DataFrame(columns | {"port": pd.Categorical(["080", "443"]), "label": [False, True]})
    assert imported(table.to_parquet(), decimal=",")[0].to_numpy().tolist()[0] == [1.25, 1.5, "080", "False"]


def test_blank_labels_can_mean_normal():
    content = "size,port,label\n1,22,\n2,0x50,Scan\n3,443,\n4,0x01bb,Flood\n"
    with pytest.raises(InputError, match="--benign '' if the 2 rows with a blank label"):
        imported(content)
    rows, notes = imported(content, benign="")
    assert (list(rows.label), list(rows.port)) == (["normal", "Scan", "normal", "Flood"], [22, 80, 443, 443])
    assert "(benign: normal)" in notes


def test_one_odd_cell_does_not_change_the_decimal_mark():
    rows, notes = imported("gap,hops,label\n" + "0.25,3,normal\n0.75,1,dos\n0.5,1,normal\n" * 2 + '0.125,"4,2",dos\n')
    assert (rows.gap.iloc[-1], rows.hops.isna().sum()) == (0.125, 1)
    assert "hops: 1 unreadable" in notes


def test_a_test_file_may_name_its_label_otherwise(tmp_path):
    table = known_table(2)
    (tmp_path / "test.csv").write_bytes(text(table.rename(columns={"label": "verdict"})))
    assert list(imported(text(table), test=tmp_path / "test.csv")[0].label) == 2 * list(table.label)
    (tmp_path / "test.csv").write_bytes(text(table.assign(label=(table.label == "DoS") * 1)))
    with pytest.raises(InputError, match="none of the table's classes"):
        imported(text(table), test=tmp_path / "test.csv")


def test_other_ways_of_writing_a_number():
    rows, _ = imported("gain,label\n(2.5),normal\n3.5-,dos\n１２,normal\n1\u00a0200.5,dos\n")
    assert list(rows.gain) == [-2.5, -3.5, 12, 1200.5]


def test_an_odd_cell_far_down_a_plain_column_is_counted():
    rows, notes = imported(
        "size,site,label\n" + "1.5,01,normal\n2,1,dos\n" * 60 + "oops,1,dos\n", client="site", keep="size"
    )
    assert (rows["size"].sum(), set(rows.site)) == (210, {"01", "1"})
    assert "size: 1 unreadable" in notes
