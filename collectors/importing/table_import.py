"""Turning somebody's labelled table into a dataset."""

import hashlib
import io
import os
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core import InputError, unknown_name
from ...core.files import sole_writer, write_atomically
from ...core.tables.cell_types import (
    DecimalMark,
    Typed,
    as_text,
    decimal_mark,
    is_text,
    one_spelling,
    tells_order,
    typed,
)
from ...core.tables.headers import same_name, tidy
from ...core.tables.reading import joined, read_files
from ..dataset.card import write_card
from ..dataset.manifest import FORMAT_VERSION, IMPORTED, ImportedManifest, Source, SourceFile
from ..dataset.reader import Dataset, part_path
from ..dataset.writer import existing_manifest
from . import stray_rows
from .labels import class_names, classes_of, name_for_blanks, repeats_label

MOST_NAMED_ROWS = 5
NOTHING_TO_SHOW = ("empty", "without a label", "repeating the header")
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def import_table(
    table: Paths,
    output: str | Path,
    *,
    label: str,
    benign: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    client: str | None = None,
    group: str | None = None,
    header: bool = True,
    test: str | Path | None = None,
    decimal: DecimalMark | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Dataset:
    """Make the folder `output` a dataset of a table. Its manifest counts what was mended.

    `table` is a file, a folder or an archive, or several with the same columns. `label`, `drop`, `keep`, `client`
    and `group` name columns, counted from 1 if there is no `header`. `benign` is the label of normal rows, and ""
    if theirs is blank. A column that repeats the label is no feature unless it is in `keep`. Rows of one `group`
    stay on one side of a split. `test` is a further file with the same columns, which is never trained on.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is . or , (got {decimal!r})")
    paths = [Path(path) for path in ([table] if isinstance(table, str | os.PathLike) else table)]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("give at least one table, and each only once")

    def read(numbers_but: list[str] | None) -> tuple[list[tuple[str, pd.DataFrame]], int]:
        """Each file's name and cells, the test files last; and how many come before those."""
        reading = (encoding, sheet, numbers_but)
        files = [part for path in paths for part in read_files(path, [str(label)] if header else None, *reading)]
        first, count = files[0][1], len(files)
        for name, cells in (
            read_files(Path(test), [str(label), *first.columns] if header else None, *reading) if test else ()
        ):
            files.append((name, _with_label_named(cells, _column(label, first), first)))
        return files, count

    files, training_files = read(None if decimal == "," else [str(name) for name in (label, client, group) if name])
    if len({tuple(map(is_text, (own[name] for name in own.columns))) for _, own in files}) > 1:
        files, training_files = read(None)  # a column must not be numbers in one file and text in the next
    first = files[0][1]
    label = _column(label, first)
    roles = {"label": label} | {role: _column(n, first) for role, n in (("client", client), ("group", group)) if n}
    dropped, kept = ([_column(n, first) for n in ([some] if isinstance(some, str) else some)] for some in (drop, keep))

    cells, file_of = joined(files), np.repeat(np.arange(len(files)), [len(own) for _, own in files])
    records = _records(cells, file_of, roles, dropped, decimal, blank_is_benign=benign == "")
    rows, is_test = records.rows, file_of[records.rows.index] >= training_files
    by_part = {"table": rows[~is_test], "test": rows[is_test]} if test else {"table": rows}
    for own, path in zip(by_part.values(), (paths[0], test), strict=False):
        if own.empty:
            raise InputError(f"{path} has no labelled rows")
    if test and not set(by_part["table"][label].unique()) & set(by_part["test"][label].unique()):
        raise InputError(f"{test} has none of the table's classes; give both the same labels")
    named_benign = name_for_blanks(rows[label]) if benign == "" else None if benign is None else str(benign)
    classes = classes_of(rows[label], named_benign, label, records.skipped.get("without a label", 0))
    training = by_part["table"]
    is_benign = (training[label] == classes[0]).to_numpy(bool)
    order = [name for name in records.gaps if tells_order(name, training[name])]
    copies = [name for name in records.gaps if name not in kept + order and repeats_label(training[name], is_benign)]
    if not (features := [name for name in records.gaps if name not in copies]):
        only = f", as {copies[0]!r} only repeats the label; --keep makes it a feature all the same" if copies else ""
        raise InputError(f"{paths[0]} has no columns left to learn from{only}")

    options = roles | {"benign": benign if benign == "" else classes[0], "decimal": records.decimal}
    options |= {"encoding": encoding, "sheet": sheet, "test": test and Path(test).name}
    command = ["fanetlab", "import", *(f"./{path.resolve().name}" for path in paths)]
    command += [f"--{key}={value}" for key, value in options.items() if value is not None]
    command += [f"--drop={name}" for name in dropped] + [f"--keep={name}" for name in kept]
    source = Source(
        **roles,
        files={
            part: _source_file(Path(test or "") if part == "test" else paths[0], own) for part, own in by_part.items()
        },
        joined_files=[Path(name).name for name, _ in files[:training_files]] if training_files > 1 else [],
        classes=classes,
        text_columns=[name for name in features if is_text(rows[name])],
        order_columns=order,
        label_copies=copies,
        dropped_columns=dropped,
        skipped_rows=records.skipped,
        skipped_examples=records.examples,
        cells={name: gaps for name, gaps in records.gaps.items() if gaps},
        command=shlex.join([*command, *([] if header else ["--no-header"]), "-o", "remade"]),
    )
    manifest = ImportedManifest(
        format_version=FORMAT_VERSION, engine=IMPORTED, runs=len(by_part), features=features, source=source
    )
    return _write(Path(output), manifest, by_part)


def _column(name: object, table: pd.DataFrame) -> str:
    found = same_name(str(name), table.columns)
    if found is None:
        raise InputError(unknown_name("column", str(name), table.columns))
    return found


def _with_label_named(test: pd.DataFrame, label: str, table: pd.DataFrame) -> pd.DataFrame:
    """If a test file lacks the label and has one column of its own, that is the label."""
    own = [name for name in test.columns if not same_name(name, table.columns)]
    return test.rename(columns={own[0]: label}) if len(own) == 1 and not same_name(label, test.columns) else test


class _Records(NamedTuple):
    rows: pd.DataFrame
    decimal: DecimalMark
    gaps: dict[str, dict[str, int]]
    """By column that has no role."""
    skipped: dict[str, int]
    examples: list[str]


def _records(
    cells: pd.DataFrame,
    file_of: Any,
    roles: dict[str, str],
    dropped: list[str],
    decimal: DecimalMark | None,
    blank_is_benign: bool,
) -> _Records:
    """The rows that are records, as numbers and text; and what became of the others."""
    label, skipped, examples = roles["label"], Counter[str](), list[str]()
    labels = as_text(cells[label])

    def skip(reason: str, rows: Any) -> Any:
        skipped[reason] += int(rows.sum())
        for row in np.flatnonzero(rows)[:MOST_NAMED_ROWS] if reason not in NOTHING_TO_SHOW else ():
            shown = (tidy(cell) for cell in as_text(cells.iloc[row].astype(object)))
            examples.append(f"{reason}: {' | '.join(shown)[:80]}")
        return rows

    # These go first, or they could make a short column of numbers look like text.
    stray = skip("empty", stray_rows.empty_rows(cells, labels))
    stray |= skip("repeating the header", stray_rows.repeated_headers(cells, labels, label))
    if stray.any():
        cells, labels, file_of = cells[~stray], labels[~stray], file_of[~stray]
    others = cells.drop(columns=[*dropped, *roles.values()])
    mark = decimal or decimal_mark(others)
    columns = {name: typed(others[name], mark) for name in others.columns}
    stray = skip("a header among the data", stray_rows.stray_headers(columns, labels))
    for own in (slice(*np.searchsorted(file_of, [file, file + 1])) for file in np.unique(file_of)):
        of_file = {name: column._replace(values=column.values.iloc[own]) for name, column in columns.items()}
        totals = np.zeros(len(cells), bool)
        totals[own] = stray_rows.totals(cells.iloc[own], of_file, labels.iloc[own])
        stray |= skip("totals", totals & ~stray)
    if not blank_is_benign:
        stray |= skip("without a label", (labels == "").to_numpy(bool) & ~stray)

    values = {name: column.values for name, column in columns.items() if not _is_trailing_separator(name, column)}
    gaps = {name: columns[name].gaps(~stray) for name in values}
    values |= {name: one_spelling(as_text(cells[name])) for name in roles.values() if name != label} | {label: labels}
    rows = pd.DataFrame({name: values[name] for name in cells.columns if name in values}, copy=False)
    rows = rows[~stray] if stray.any() else rows
    names = class_names(rows[label])
    rows = rows.assign(**{label: names.replace("", name_for_blanks(names)) if blank_is_benign else names})
    return _Records(rows, mark, gaps, dict(+skipped), examples)


def _is_trailing_separator(name: str, column: Typed) -> bool:
    return name.startswith("unnamed ") and not column.unreadable.any() and bool(column.values.isna().all())


def _source_file(path: Path, rows: Any) -> SourceFile:
    hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    fingerprint, order = (hashlib.sha256(own.tobytes()).hexdigest()[:16] for own in (np.sort(hashes), hashes))
    return SourceFile(name=path.resolve().name, fingerprint=fingerprint, order=order)


def _write(folder: Path, manifest: ImportedManifest, parts: dict[str, Any]) -> Dataset:
    def as_parquet(table: pd.DataFrame) -> bytes:
        options: dict[str, Any] = {"compression": "snappy", "write_statistics": False, "write_page_checksum": True}
        table.to_parquet(buffer := io.BytesIO(), index=False, **options)
        return buffer.getvalue()

    existing_manifest(folder)
    with sole_writer(folder):
        if existing_manifest(folder) not in (None, manifest):
            raise InputError(f"{folder} already holds another dataset; choose another folder")
        manifest.write(folder)
        for part, rows in parts.items():
            write_atomically(part_path(folder, "windows", part), as_parquet(rows))
            write_atomically(
                part_path(folder, "runs", part), as_parquet(pd.DataFrame({"run": [part], "rows": [len(rows)]}))
            )
        write_card(Dataset(folder))
    return Dataset(folder)


def import_notes(dataset: Dataset) -> list[str]:
    """What a user should know about an imported table."""
    source, rows = dataset.source, dataset.runs["rows"]
    notes = [f"{rows.sum():,} rows, {len(dataset.features)} features, {len(source.classes)} classes"]
    notes[0] += f" (benign: {source.classes[0]})"
    notes += [f"joined {len(source.joined_files)} files: {', '.join(source.joined_files)}"] * bool(source.joined_files)
    notes += [f"skipped {count:,} rows: {reason}" for reason, count in source.skipped_rows.items()]
    notes += [f"  {example}" for example in source.skipped_examples]
    for name, counts in source.cells.items():
        notes.append(f"{name}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())} cells")
    kinds = {"read as text": source.text_columns, "only order or time, so not trained on": source.order_columns}
    kinds["the label under another name, so not trained on without --keep"] = source.label_copies
    notes += [f"{words}: {', '.join(columns)}" for words, columns in kinds.items() if columns]
    return notes
