"""How every figure looks, and how it is saved. No global matplotlib state is used."""

import functools
import io
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from ...core.files import write_atomically

# Okabe and Ito's colours, which stay apart under colour blindness; markers and dashes tell the rest.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
STYLE: Any = {
    "font.size": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "fanetlab",
    "text.parse_math": False,  # a $ in somebody's label is a dollar sign
}
COLUMN_INCHES = 3.7
"""A paper's column, and a phone's screen."""
LINE_INCHES = 0.15
GREY = "#777777"


def styled[F: Callable[..., Any]](function: F) -> F:
    @functools.wraps(function)
    def in_style(*args: Any, **kwargs: Any) -> Any:
        with matplotlib.rc_context(STYLE):
            return function(*args, **kwargs)

    return in_style  # pyright: ignore[reportReturnType]


@styled
def rendered(figure: Figure, kind: str) -> bytes:
    for text in figure.findobj(Text) if kind == "pdf" else ():
        text.set_fontfeatures(["-liga"])  # an "fl" in one glyph makes matplotlib embed the font a second time
    figure.savefig(buffer := io.BytesIO(), format=kind, dpi=150)
    figure.set_layout_engine(None)  # the layout is settled, and is most of the cost of drawing again
    return buffer.getvalue()


def save_figure(figure: Figure, stem: Path, kinds: Iterable[str] = ("pdf",)) -> None:
    for kind in kinds:
        write_atomically(stem.with_name(f"{stem.name}.{kind}"), rendered(figure, kind))


def look(name: str, names: Sequence[str]) -> dict[str, Any]:
    """The same look for a name in every figure."""
    if name in ("majority", "no attack"):
        label = "knowing nothing" if name == "majority" else name
        return {"color": GREY, "linestyle": ":", "marker": ".", "label": label}
    n = list(names).index(name)
    dashes = ("-", "--", "-.")[n // len(COLOURS) % 3]
    label = shortened(name, 44)
    return {
        "color": COLOURS[n % len(COLOURS)],
        "linestyle": dashes,
        "marker": MARKERS[n % len(MARKERS)],
        "label": label,
    }


def shortened(text: str, most: int) -> str:
    """Both ends are kept, as names often differ only in their last option."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def single(title: str, note: str, height: float = 2.3) -> tuple[Figure, Any]:
    """One panel, with all that a reader needs above it."""
    heading, small = textwrap.wrap(title[:1].upper() + title[1:], 46), textwrap.wrap(note, 58)
    lines = len(heading) + len(small)
    figure = Figure((COLUMN_INCHES, height + LINE_INCHES * lines), layout="constrained")
    top = LINE_INCHES * (lines + 0.6) / figure.get_figheight()
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, 0, 1, 1 - top))
    figure.set_label(f"{title}. {note}")
    corner: dict[str, Any] = {"xy": (0, 1), "xycoords": "figure fraction", "textcoords": "offset points", "va": "top"}
    panel = figure.add_subplot()
    below = 3 + 72 * LINE_INCHES * len(heading)
    fonts: list[Any] = [{"weight": "bold"}, {"size": 8, "color": "#444444"}]
    for words, down, font in zip((heading, small), (3, below), fonts, strict=True):
        panel.annotate("\n".join(words), xytext=(3, -down), in_layout=False, **corner, **font)
    return figure, panel


def legend_below(figure: Figure, panel: Any) -> Figure:
    """For a figure that `single` made."""
    labels = panel.get_legend_handles_labels()[1]
    columns = max(1, min(len(labels), 56 // (max(map(len, labels), default=0) + 6)))
    engine: Any = figure.get_layout_engine()
    height = figure.get_figheight()
    added = 0.17 * math.ceil(len(labels) / columns) + 0.08
    figure.legend(loc="lower center", ncols=columns, borderaxespad=0)
    figure.set_figheight(height + added)
    inner = engine.get()["rect"][3] * height
    engine.set(rect=(0, added / (height + added), 1, inner / (height + added)))
    return figure


def with_fixed_margins(figure: Figure, panel: Any) -> Figure:
    """For a `single` figure with short numbers on both axes. Working out its margins is most of the cost of drawing."""
    engine: Any = figure.get_layout_engine()
    (_, bottom, _, tall), height = engine.get()["rect"], figure.get_figheight()
    left = (0.72 + LINE_INCHES * panel.get_ylabel().count("\n")) / COLUMN_INCHES
    below = (0.48 + LINE_INCHES * panel.get_xlabel().count("\n")) / height
    figure.set_layout_engine(None)
    panel.set_position((left, bottom + below, 0.96 - left, tall - below - 0.06 / height))
    return figure


def panels(titles: Sequence[str], height: float = 2.7, **sharing: Any) -> tuple[Figure, list[Any]]:
    columns = min(3, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((max(5, 3 * columns), height * rows + 0.6), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(textwrap.fill(str(title), 34 if columns > 1 else 60), fontsize=9)
    for spare in axes[len(titles) :]:
        spare.remove()
    return figure, axes[: len(titles)]


def with_legend(figure: Figure) -> Figure:
    """For a figure that `panels` made."""
    entries = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = max(1, int(figure.get_figwidth() * 12 // (max(map(len, entries)) + 8)))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=min(columns, len(entries)))
    figure.set_figheight(figure.get_figheight() + 0.18 * (len(entries) // columns))
    return figure
