"""Writing `report.html`, and its figures and tables as files of their own."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ...core.files import write_atomically
from ...core.tables.writing import write_table
from .figures import rendered, save_figure
from .overview import cell_text
from .parts import SECTIONS, Part, Results

PAGE = Path(__file__).parent / "page"
LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "ε": r"$\varepsilon$"}
)


def report(folder: str | Path) -> Path:
    """Draw the report of the finished experiment in `folder`, and return its path. Nothing is trained."""
    folder = Path(folder)
    results = Results(folder)
    sections = {heading: [_saved(part, folder) for part in parts(results)] for heading, parts in SECTIONS.items()}
    _remove_stale(folder, {part["name"] for parts in sections.values() for part in parts})
    script = (PAGE / "replay.js").read_text("utf-8")
    page = jinja2.Template((PAGE / "report.html").read_text("utf-8"), autoescape=True).render(
        title=f"fanetlab report: {folder.resolve().name}",
        sections={heading: parts for heading, parts in sections.items() if parts},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(folder / "report.html", page)
    return folder / "report.html"


def remove_report(folder: Path) -> None:
    (folder / "report.html").unlink(missing_ok=True)
    _remove_stale(folder, set())


def _saved(part: Part, folder: Path) -> dict[str, Any]:
    """Write the part's own files, and return what the page needs of it."""
    shown, content = {"name": part.name, "caption": part.caption}, part.content
    if isinstance(content, dict):
        return shown | {"replay": content}
    if isinstance(content, pd.DataFrame):
        columns, rows = (
            list(map(str, content.columns)),
            [list(map(cell_text, row)) for row in content.itertuples(False)],
        )
        write_table(folder / "tables" / f"{part.name}.csv", [content])
        write_atomically(folder / "tables" / f"{part.name}.tex", _latex(columns, rows))
        return shown | {"columns": columns, "rows": rows}
    save_figure(content, folder / "figures" / part.name)
    return shown | {"image": base64.b64encode(rendered(content, "svg")).decode()}


def _remove_stale(folder: Path, drawn: set[str]) -> None:
    """An earlier report's figure of other results must not lie among the current ones."""
    listing = folder / "figures" / ".drawn"
    earlier = set(listing.read_text("utf-8").split()) if listing.exists() else set()
    for file in (*folder.glob("figures/*.pdf"), *folder.glob("tables/*.csv"), *folder.glob("tables/*.tex")):
        if file.stem in earlier - drawn:
            file.unlink()
    write_atomically(listing, "\n".join(sorted(drawn)))


def _latex(columns: list[str], rows: list[list[str]]) -> str:
    header, *body = (" & ".join(cell.translate(LATEX) for cell in row) + r" \\" for row in (columns, *rows))
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{'l' * len(columns)}}}", r"\toprule", header]
    return "\n".join([*lines, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
