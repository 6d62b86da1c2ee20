"""Writing `report.html`, and its figures and tables as files of their own."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ...core.files import write_atomically
from ...core.tables.writing import write_table
from .drawing import rendered, save_figure
from .latex import tabular
from .overview import cell_text
from .words import TERMS

FILES, PAGE = Path(__file__).parent / "layout", "report.html"
MOST_FIGURES, MOST_ROWS = 36, 120
"""In one part of the page."""
MOST_IMAGE_BYTES, FEWEST_FIGURES = 2_500_000, 6
"""Once the page's figures are this large, each further part has only so many."""


class Cited(NamedTuple):
    """A number in a sentence, and its cell in a CSV file."""

    text: str
    file: str
    row: int
    column: str


class Finding(NamedTuple):
    pieces: list[str | Cited]
    is_doubt: bool = False


class Part(NamedTuple):
    name: str
    content: pd.DataFrame | Iterable[tuple[str, Figure]] | dict[str, Any] | str
    """A table; figures, each with what sets its file's name apart; a replay; or a command."""
    caption: str = ""
    figures: int = 0
    """How many there are, where they may be more than the page shows."""


@dataclass
class _SoFar:
    drawn: set[str] = field(default_factory=set)
    explained: set[str] = field(default_factory=set)
    image_bytes: int = 0


def write_page(
    folder: Path, findings: Iterable[Finding], sections: Mapping[str, Iterable[Part]], files: Iterable[Path]
) -> Path:
    """`files` are linked if they exist."""
    so_far = _SoFar()
    saved = {title: [_saved(part, folder, so_far) for part in parts] for title, parts in sections.items()}
    _remove_stale(folder, so_far.drawn)
    script = (FILES / "replay.js").read_text("utf-8")
    page = jinja2.Template((FILES / PAGE).read_text("utf-8"), autoescape=True, trim_blocks=True).render(
        title=f"fanetlab report: {folder.resolve().name}",
        findings=list(findings),
        sections={title: parts for title, parts in saved.items() if parts},
        files=[file.as_posix() for file in files if (folder / file).exists()],
        style=(FILES / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(folder / PAGE, page)
    return folder / PAGE


def remove_page(folder: Path) -> None:
    (folder / PAGE).unlink(missing_ok=True)
    _remove_stale(folder, set())


def _saved(part: Part, folder: Path, so_far: _SoFar) -> dict[str, Any]:
    """Write the part's own files, and return what the page needs of it."""
    shown, content = {"name": part.name, "caption": part.caption}, part.content
    drawn, explained = so_far.drawn, so_far.explained
    if isinstance(content, dict | str):
        return shown | {"replay" if isinstance(content, dict) else "command": content}
    if isinstance(content, pd.DataFrame):
        columns, rows = (
            list(map(str, content.columns)),
            [list(map(cell_text, row)) for row in content.itertuples(False)],
        )
        write_table(folder / "tables" / f"{part.name}.csv", [content])
        write_atomically(folder / "tables" / f"{part.name}.tex", tabular(columns, rows, part.caption))
        drawn.add(part.name)
        used = [*(row[0] for row in rows if row[0] == "majority"), *(c.rpartition(", ")[2] for c in columns)]
        terms = {term: TERMS[term] for term in used if term in TERMS.keys() - explained}
        explained.update(terms)
        left_out = max(len(rows) - MOST_ROWS, 0)
        return shown | {"columns": columns, "rows": rows[:MOST_ROWS], "rows_left_out": left_out, "terms": terms}
    images = []
    for label, figure in islice(content, MOST_FIGURES if so_far.image_bytes < MOST_IMAGE_BYTES else FEWEST_FIGURES):
        name = re.sub(r"[^A-Za-z0-9_]+", "-", f"{part.name} {label}").strip("-").lower()[:120]
        while name in drawn:
            name += "_"
        drawn.add(name)
        save_figure(figure, folder / "figures" / name)
        svg = base64.b64encode(rendered(figure, "svg")).decode()
        so_far.image_bytes += len(svg)
        images.append({"name": name, "svg": svg, "words": figure.get_label()})
    return shown | {"images": images, "figures_left_out": max(part.figures - len(images), 0)}


def _remove_stale(folder: Path, drawn: set[str]) -> None:
    """An earlier report's figure of other results must not lie among the current ones."""
    listing = folder / "figures" / ".drawn"
    earlier = set(listing.read_text("utf-8").split()) if listing.exists() else set()
    for file in (*folder.glob("figures/*.pdf"), *folder.glob("tables/*.csv"), *folder.glob("tables/*.tex")):
        if file.stem in earlier - drawn:
            file.unlink()
    write_atomically(listing, "\n".join(sorted(drawn)))
