"""Every figure. They take plain tables, and use no global matplotlib state."""

import functools
import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from ...core.files import write_atomically

# Okabe and Ito's colours, which stay apart under colour blindness; markers and dashes tell the rest.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "fanetlab",
    "text.parse_math": False,  # a $ in somebody's label is a dollar sign
}


def _styled[F: Callable[..., Any]](function: F) -> F:
    @functools.wraps(function)
    def styled(*args: Any, **kwargs: Any) -> Any:
        with matplotlib.rc_context(STYLE):
            return function(*args, **kwargs)

    return styled  # pyright: ignore[reportReturnType]


@_styled
def rendered(figure: Figure, kind: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=kind, dpi=150)
    figure.set_layout_engine("none")  # the layout is settled, and is most of the cost of drawing again
    return buffer.getvalue()


def save_figure(figure: Figure, stem: Path, kinds: Iterable[str] = ("pdf",)) -> None:
    for kind in kinds:
        write_atomically(stem.with_name(f"{stem.name}.{kind}"), rendered(figure, kind))


def _look(name: str, names: Sequence[str]) -> dict[str, Any]:
    """The same look for a name in every figure."""
    if name == "majority":
        return {"color": "#888888", "linestyle": ":", "marker": "", "label": "majority (chance)"}
    n = list(names).index(name)
    dashes = ("-", "--", "-.")[n // len(COLOURS) % 3]
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": dashes, "marker": MARKERS[n % len(MARKERS)], "label": name}


def _panels(titles: Sequence[str], columns: int = 3, height: float = 2.7, **sharing: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((max(5, 3 * columns), height * rows + 0.6), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(textwrap.fill(str(title), 34 if columns > 1 else 60), fontsize=9)
    for spare in axes[len(titles) :]:
        spare.remove()
    return figure, axes[: len(titles)]


def _with_legend(figure: Figure) -> Figure:
    entries = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = max(1, int(figure.get_figwidth() * 12 // (max(map(len, entries)) + 8)))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=min(columns, len(entries)))
    figure.set_figheight(figure.get_figheight() + 0.18 * (len(entries) // columns))
    return figure


def _ratio_axis(panel: Any, ratios: Iterable[float]) -> None:
    panel.set_xlabel("attackers (share of UAVs)")
    panel.set_xticks(sorted(set(ratios)))
    panel.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


@_styled
def attack_effect_figure(runs: pd.DataFrame) -> Figure:
    """Each attack from its clean twins at 0% on: means over topologies, and their range."""
    measures = {
        "delivery_ratio": "packets delivered (share)",
        "mean_delay_s": "mean delay (s)",
        "routing_overhead": "AODV packets per delivered packet",
    }
    figure, axes = _panels(["Delivery", "Delay", "Overhead"])
    attacks = sorted(set(runs["attack"]) - {"none"})
    for panel, (measure, words) in zip(axes, measures.items(), strict=True):
        for attack in attacks:
            own = (
                runs[runs["attack"].isin([attack, "none"])]
                .groupby("attacker_ratio")[measure]
                .agg(["mean", "min", "max"])
            )
            look = _look(attack, attacks)
            panel.plot(own.index, own["mean"], **look)
            panel.fill_between(own.index, own["min"], own["max"], color=look["color"], alpha=0.12, linewidth=0)
        panel.set_ylabel(words)
        panel.set_ylim(0, 1 if measure == "delivery_ratio" else None)
        _ratio_axis(panel, runs["attacker_ratio"])
    return _with_legend(figure)


@_styled
def ratio_figure(rows: pd.DataFrame, names: Sequence[str]) -> Figure:
    """One metric against the attacker ratio. `rows` has a column `panel`."""
    panels = list(dict.fromkeys(rows["panel"]))
    figure, axes = _panels(panels, sharey=True)
    step = 0.25 * (np.diff(np.unique(rows["attacker_ratio"])).min(initial=0.05)) / len(names)
    for panel, title in zip(axes, panels, strict=True):
        own = rows[rows["panel"] == title]
        for name, line in own.sort_values("attacker_ratio").groupby("detector", sort=False):
            look = _look(str(name), names)
            if name == "majority" and line["value"].round(6).nunique() == 1:
                panel.axhline(line["value"].iloc[0], **look)
                continue
            ratios = line["attacker_ratio"] + step * (list(names).index(str(name)) - len(names) / 2 + 0.5)
            panel.plot(ratios, line["value"], **look)
            panel.vlines(ratios, line["ci_low"], line["ci_high"], color=look["color"], linewidth=0.7)
        _ratio_axis(panel, own["attacker_ratio"])
        panel.set_xlim(own["attacker_ratio"].min() - 0.02, own["attacker_ratio"].max() + 0.02)
    for panel in axes[::3]:
        panel.set_ylabel(str(rows["metric"].iloc[0]).replace("_", " "))
    return _with_legend(figure)


@_styled
def roc_figure(histograms: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> Figure:
    """`histograms` of the scores of benign and malicious rows, by level and detector."""
    figure, axes = _panels([f"{level} level" for level in histograms], height=3, sharey=True)
    for panel, by_detector in zip(axes, histograms.values(), strict=True):
        for name, counts in by_detector.items():
            above = np.cumsum(np.pad(counts[:, ::-1], ((0, 0), (1, 0))), axis=1)
            rates = above / np.maximum(above[:, -1:], 1e-300)
            panel.plot(*rates, markevery=0.15, **_look(name, names))
        panel.set(xlabel="false-positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))
    axes[0].set_ylabel("detection rate")
    return _with_legend(figure)


@_styled
def confusion_figure(matrices: Mapping[str, Any], classes: Sequence[str]) -> Figure:
    many = len(classes) > 5
    figure, axes = _panels(
        list(matrices), 1 if len(classes) > 12 else 2 if many else 3, max(2.4, 0.2 * len(classes) + 2 * many)
    )
    if many:
        figure.set_figwidth(9)
    labels = [textwrap.shorten(name, 22, placeholder="…") if " " in name else name[:22] for name in classes]
    for panel, matrix in zip(axes, matrices.values(), strict=True):
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
        image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares if len(classes) <= 12 else np.zeros((0, 0))):
            colour = "white" if share > 0.55 else "black"
            panel.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour, fontsize=7 if many else 9)
        tilt = {"rotation": 45, "ha": "right"} if len(classes) > 2 else {}
        panel.set_xticks(range(len(classes)), labels, **tilt)
        panel.set_yticks(range(len(classes)), labels)
        panel.set(xlabel="predicted", ylabel="true")
        panel.grid(False)
        if len(classes) > 12:
            figure.colorbar(image, ax=panel, label="share of the true class", shrink=0.6)
    return figure


@_styled
def federation_figure(curves: Mapping[str, tuple[Any, ...]], names: Sequence[str]) -> Figure:
    """`curves` are each detector's loss and cumulative bytes, by round."""
    figure, (by_round, by_bytes) = _panels(["Learning", "Its cost"], sharey=True)
    for name, (loss, sent) in curves.items():
        by_round.plot(np.arange(1, len(loss) + 1), loss, markevery=0.15, **_look(name, names))
        by_bytes.plot(sent / 1e6, loss, markevery=0.15, **_look(name, names))
    by_round.set(xlabel="round", ylabel="clients' training loss")
    by_bytes.set(xlabel="sent in both directions (MB)")
    for panel in (by_round, by_bytes):  # ten rounds stand beside a hundred
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter(NullFormatter())
    return _with_legend(figure)


@_styled
def ranking_figure(ranking: pd.DataFrame) -> Figure:
    figure, (bars, quadrants) = _panels(["Highest scores", "Quadrants"], height=3.6)
    figure.set_figwidth(8)
    best = ranking.head(15).iloc[::-1]
    for column, shift, colour, words in (
        ("mpi", 0.2, COLOURS[0], "attribution (MPI)"),
        ("fpc", -0.2, COLOURS[4], "function (FPC)"),
    ):
        bars.barh(np.arange(len(best)) + shift, best[column], 0.4, color=colour, label=words)
    bars.set_yticks(range(len(best)), best["feature"])
    bars.set_xlabel("normalised score")
    quadrants.scatter(ranking["fpc"], ranking["mpi"], s=16, color="#444444")
    quadrants.axhline(ranking["mpi"].median(), color="#888888", linewidth=0.8)
    quadrants.axvline(ranking["fpc"].median(), color="#888888", linewidth=0.8)
    for words, x, y in (("core", 1, 1), ("vulnerable", 0, 1), ("ancillary", 1, 0), ("noise", 0, 0)):
        quadrants.text(1.24 * x - 0.12, 1.2 * y - 0.1, words, ha="right" if x else "left", va="center", style="italic")
    quadrants.set(xlabel="function (FPC)", ylabel="attribution (MPI)", xlim=(-0.15, 1.15), ylim=(-0.15, 1.15))
    return _with_legend(figure)


@_styled
def robustness_figure(rows: pd.DataFrame, names: Sequence[str]) -> Figure:
    adversaries = list(dict.fromkeys(rows["adversary"]))
    titles = [
        f"{method.upper()}, {features} features, {form}" for method, features, form in map(str.split, adversaries)
    ]
    figure, axes = _panels(titles, 2 if len(titles) == 4 else 3, sharey=True)
    for panel, adversary in zip(axes, adversaries, strict=True):
        for name, line in rows[rows["adversary"] == adversary].sort_values("epsilon").groupby("detector", sort=False):
            look = _look(str(name), names)
            panel.plot(line["epsilon"], line["value"], **look)
            panel.fill_between(
                line["epsilon"], line["ci_low"], line["ci_high"], color=look["color"], alpha=0.12, linewidth=0
            )
        panel.set(xscale="log", xlabel="ε (standard deviations)", ylim=(0, 1), xticks=sorted(set(rows["epsilon"])))
        panel.xaxis.set_major_formatter(ScalarFormatter())
        panel.xaxis.set_minor_formatter(NullFormatter())
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("attack success rate")
    return _with_legend(figure)


@_styled
def _trials_figure(trials: pd.DataFrame, height: str) -> tuple[Figure, Any]:
    figure, (panel,) = _panels(["Each point is one setting of an attack"], height=3.6)
    attacks = list(dict.fromkeys(trials["attack"]))
    for attack in attacks:
        own = trials[trials["attack"] == attack]
        panel.plot(own["damage"], own[height], **(_look(attack, attacks) | {"linestyle": "", "alpha": 0.85}))
    panel.set(xlim=(min(trials["damage"].min(), 0) - 0.03, 1), ylim=(-0.03, 1.03))
    panel.set(xlabel="damage (share of the clean delivery lost)")
    return figure, panel


def uncaught_figure(trials: pd.DataFrame) -> Figure:
    figure, panel = _trials_figure(trials, "uncaught_damage")
    panel.set(ylabel="most damage in a run with no incident")
    return _with_legend(figure)


def evasion_figure(trials: pd.DataFrame, harmful: float, noticed: float) -> Figure:
    figure, panel = _trials_figure(trials, "detection")
    panel.fill_between([harmful, 1], -0.03, noticed, color="#dddddd", linewidth=0, label="slips through")
    panel.set(ylabel="attacked windows with a swarm alarm (share)")
    return _with_legend(figure)


@_styled
def defence_figure(curves: pd.DataFrame, detector: str) -> Figure:
    """`curves` have a `mean` and its `margin` for each `panel`, `flight` and `seconds`."""
    looks = {
        "clean": ("no attack", "#888888", ":"),
        "attacked": ("attacked", COLOURS[1], "-."),
        "oracle": ("true attackers isolated at once", COLOURS[2], "--"),
        "defended": (f"defended by {detector}", COLOURS[0], "-"),
    }
    titles = list(dict.fromkeys(curves["panel"]))
    figure, axes = _panels(titles, sharey=True)
    for panel, title in zip(axes, titles, strict=True):
        own = curves[curves["panel"] == title]
        for flight, line in own.groupby("flight", sort=False):
            label, colour, dashes = looks[str(flight)]
            panel.plot(line["seconds"], line["mean"], label=label, color=colour, linestyle=dashes)
            low, high = line["mean"] - line["margin"], line["mean"] + line["margin"]
            panel.fill_between(line["seconds"], low, high, color=colour, alpha=0.1, linewidth=0)
        is_attacked = "attacked" in set(own["flight"])
        if is_attacked:
            panel.axvline(0, color="#444444", linewidth=0.8)
        panel.set(xlabel=f"seconds since {'the attack began' if is_attacked else 'take-off'}", ylim=(0, 1.02))
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("packets delivered (share)")
    bands = ", with 95% intervals" if curves["margin"].notna().any() else ""
    figure.suptitle(f"All flows' delivery, the attackers' own included\nMeans over topologies{bands}", fontsize=10)
    return _with_legend(figure)
