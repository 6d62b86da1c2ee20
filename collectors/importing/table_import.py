"""Turning somebody's labelled table into a dataset."""

import hashlib
import io
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core import InputError, unknown_name
from ...core.files import sole_writer, write_atomically
from ...core.tables.cell_types import DecimalMark, as_text, decimal_mark, is_text, one_spelling, tells_order, typed
from ...core.tables.reading import read_cells, same_name, tidy
from ..dataset.card import write_card
from ..dataset.manifest import FORMAT_VERSION, IMPORTED, ImportedManifest, Source, SourceFile
from ..dataset.reader import Dataset, part_path
from ..dataset.writer import existing_manifest

USUALLY_BENIGN = ("benign", "normal", "normal.", "none", "clean", "legitimate", "0", "false", "no")
MAX_CLASSES = 200


def import_table(
    table: str | Path,
    output: str | Path,
    *,
    label: str,
    benign: str | None = None,
    drop: Iterable[str] = (),
    client: str | None = None,
    group: str | None = None,
    header: bool = True,
    test: str | Path | None = None,
    decimal: DecimalMark | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Dataset:
    """Make the folder `output` a dataset of a CSV, Parquet or Excel table. Its manifest counts what was mended.

    `label`, `drop`, `client` and `group` name columns, counted from 1 if there is no `header`. `benign`
    is the label of normal rows. Rows of one `group` stay on one side of a split. `test` is a second
    file with the same columns, which is never trained on.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is . or , (got {decimal!r})")
    files = {"table": Path(table)} | ({"test": Path(test)} if test else {})
    parts = [read_cells(path, [str(label)] if header else None, encoding, sheet) for path in files.values()]
    label = _column(label, parts[0])
    roles = {"label": label} | {
        role: _column(name, parts[0]) for role, name in (("client", client), ("group", group)) if name
    }
    cells = pd.concat(
        [_like(parts[0], part, path) for part, path in zip(parts, files.values(), strict=True)], keys=list(files)
    )
    cells, skipped = _labelled_rows(cells, label)
    dropped = [_column(name, cells) for name in drop]

    columns = {name: one_spelling(as_text(cells[name])) for name in roles.values()}
    if (numeric := pd.to_numeric(columns[label], errors="coerce")).notna().all():  # 1 and 1.0 are one class
        columns[label] = as_text(numeric.map("{:.15g}".format))
    features = cells.drop(columns=[*dropped, *columns])
    mark, mended = decimal or decimal_mark(features), {}
    for name in list(features.columns):
        values, counts = typed(features.pop(name), mark)
        if not (name.startswith("unnamed ") and counts["missing"] == len(values)):  # a trailing separator
            columns[name], mended[name] = values, {kind: count for kind, count in counts.items() if count}
    if not mended:
        raise InputError(f"{table} has no columns left to learn from")
    rows = pd.DataFrame(columns).loc[:, [name for name in cells if name in columns]]
    if empty := [str(path) for part, path in files.items() if part not in rows.index.get_level_values(0)]:
        raise InputError(f"{empty[0]} has no labelled rows")

    by_part = {part: rows.xs(part) for part in files}
    classes = _classes(columns[label], benign, label)
    options = roles | {"benign": classes[0], "decimal": mark, "encoding": encoding, "sheet": sheet}
    options |= {"test": test and Path(test).name}
    command = [
        "fanetlab",
        "import",
        f"./{Path(table).name}",
        *(f"--{key}={value}" for key, value in options.items() if value),
    ]
    command += [f"--drop={name}" for name in dropped] + ([] if header else ["--no-header"])
    source = Source(
        **roles,
        files={part: _source_file(files[part], own) for part, own in by_part.items()},
        classes=classes,
        text_columns=[name for name in mended if is_text(rows[name])],
        order_columns=[name for name in mended if tells_order(name, by_part["table"][name])],  # pyright: ignore[reportArgumentType]
        dropped_columns=dropped,
        skipped_rows=skipped,
        cells={name: counts for name, counts in mended.items() if counts},
        command=shlex.join([*command, "-o", "remade"]),
    )
    manifest = ImportedManifest(
        format_version=FORMAT_VERSION, engine=IMPORTED, runs=len(files), features=list(mended), source=source
    )
    return _write(Path(output), manifest, by_part)


def _column(name: object, table: pd.DataFrame) -> str:
    found = same_name(str(name), table.columns)
    if found is None:
        raise InputError(unknown_name("column", str(name), table.columns))
    return found


def _like(first: pd.DataFrame, other: pd.DataFrame, path: Path) -> pd.DataFrame:
    spelt = other.rename(columns=lambda name: same_name(name, first.columns) or name)
    if odd := set(first.columns) ^ set(spelt.columns):
        raise InputError(f"{path} has other columns than the first file: {', '.join(sorted(odd)[:5])}")
    return spelt.loc[:, list(first.columns)]


def _labelled_rows(cells: pd.DataFrame, label: str) -> tuple[pd.DataFrame, dict[str, int]]:
    labels = as_text(cells[label])
    unlabelled = (labels == "").to_numpy(bool)
    empty = np.all([as_text(cells[name][unlabelled]) == "" for name in cells.columns], axis=0).sum()
    # Files that were joined end to end repeat their header.
    repeats = (labels.str.lower() == label.lower()).to_numpy(bool).copy()
    suspects = cells[repeats].to_numpy()
    repeats[repeats] = [all(map(str.startswith, cells.columns, map(tidy, row))) for row in suspects]
    skipped = {
        "empty": int(empty),
        "without a label": int(unlabelled.sum() - empty),
        "repeating the header": int(repeats.sum()),
    }
    kept = cells[~unlabelled & ~repeats] if any(skipped.values()) else cells
    return kept, {reason: count for reason, count in skipped.items() if count}


def _classes(labels: pd.Series, benign: str | None, column: str) -> list[str]:
    """The benign class first."""
    names = sorted(labels.unique())
    if len(names) > MAX_CLASSES:
        raise InputError(f"{column!r} has {len(names):,} different values, past the limit of {MAX_CLASSES} classes")
    found = [same_name(name, names) for name in ([str(benign)] if benign is not None else USUALLY_BENIGN)]
    candidates = [name for name in found if name]
    if benign is not None and not candidates:
        raise InputError(unknown_name("class", benign, names))
    if len(candidates) != 1:
        raise InputError(f"cannot tell which class is benign; choose with --benign from {', '.join(names[:20])}")
    return [candidates[0], *(name for name in names if name != candidates[0])]


def _source_file(path: Path, rows: Any) -> SourceFile:
    hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    fingerprint, order = (hashlib.sha256(own.tobytes()).hexdigest()[:16] for own in (np.sort(hashes), hashes))
    return SourceFile(name=path.name, fingerprint=fingerprint, order=order)


def _write(folder: Path, manifest: ImportedManifest, parts: dict[str, Any]) -> Dataset:
    def as_parquet(table: pd.DataFrame) -> bytes:
        table.to_parquet(buffer := io.BytesIO(), index=False, compression="zstd", write_page_checksum=True)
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
    notes += [f"skipped {count:,} rows: {reason}" for reason, count in source.skipped_rows.items()]
    for name, counts in source.cells.items():
        notes.append(f"{name}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())} cells")
    kinds = {"read as text": source.text_columns, "only order or time, so not trained on": source.order_columns}
    notes += [f"{words}: {', '.join(columns)}" for words, columns in kinds.items() if columns]
    return notes
