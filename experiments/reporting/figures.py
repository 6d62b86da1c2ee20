"""The figures of an experiment's report. Each has one panel, and says above it what it shows."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from .drawing import COLOURS, GREY, legend_below, look, shortened, single, styled, with_fixed_margins

MOST_TICKS = 8
MOST_NUMBERED_CLASSES = 8


class Axis(NamedTuple):
    label: str
    is_share: bool = False
    """Across, it is shown in per cent. Upwards, it ends at 0 and 1 at the most."""
    is_log: bool = False
    lowest: float | None = None
    """Of a share, so that figures side by side have one scale."""


@styled
def lines_figure(rows: pd.DataFrame, names: Sequence[str], title: str, note: str, across: Axis, up: Axis) -> Figure:
    """`rows` have a `name`, `x` and `value`, and perhaps `ci_low` and `ci_high`. Text in `x` keeps its order."""
    figure, panel = single(title, note)
    is_number = pd.api.types.is_numeric_dtype(rows["x"]) and not pd.api.types.is_bool_dtype(rows["x"])
    places = rows["x"].astype(float) if is_number else pd.Series(pd.factorize(rows["x"])[0], rows.index)
    lines, ticks = dict(list(rows.assign(place=places).groupby("name", sort=False))), np.unique(places)
    is_log = is_number and ticks[0] > 0 and (across.is_log or ticks[-1] > 30 * ticks[0])
    gap = np.diff(np.log(ticks) if is_log else ticks).min() if len(ticks) > 1 else 0
    for number, (name, line) in enumerate(lines.items()):
        line = line.sort_values("place")
        shift = 0.1 * gap * (number - (len(lines) - 1) / 2) / len(lines)  # so that intervals do not hide each other
        x, style = line["place"] * np.exp(shift) if is_log else line["place"] + shift, look(str(name), names)
        panel.plot(x, line["value"], **style | ({} if is_number else {"linestyle": ""}))
        if "ci_low" in line:
            panel.vlines(x, line["ci_low"], line["ci_high"], color=style["color"], linewidth=0.7)
    if is_log:
        panel.set_xscale("log")
        panel.xaxis.set_minor_formatter(NullFormatter())
    if not is_number:
        width = max(44 // len(ticks), 6)
        labels = [textwrap.fill(shortened(str(x), 3 * width), width) for x in pd.unique(rows["x"])]
        panel.set_xticks(ticks, labels, fontsize=8, rotation=90 * (len(ticks) > 7))
        panel.set_xlim(-0.5, len(ticks) - 0.5)
    else:
        span = np.ptp(np.log(ticks) if is_log else ticks)
        if len(ticks) <= MOST_TICKS and gap >= 0.14 * span:
            panel.set_xticks(ticks)
        panel.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%" if across.is_share else f"{x:,.6g}")
    low, high = panel.get_ylim() if up.lowest is None else (up.lowest - 0.03, 1.03)
    low, high = min(low, high - 0.2 * up.is_share), max(high, low + 0.2 * up.is_share)  # no mountains of molehills
    panel.set_ylim((max(low, -0.03), min(high, 1.03)) if up.is_share else (0, high))
    panel.set(xlabel=textwrap.fill(across.label, 44), ylabel=textwrap.fill(up.label, 28))
    return with_fixed_margins(legend_below(figure, panel), panel) if is_number else legend_below(figure, panel)


@styled
def intervals_figure(rows: pd.DataFrame, title: str, note: str, label: str) -> Figure:
    """A point with its interval for each `name`, and a line at 0."""
    figure, panel = single(title, note, 0.7 + 0.2 * len(rows))
    places = np.arange(len(rows))[::-1]
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.hlines(places, rows["ci_low"], rows["ci_high"], color=COLOURS[0])
    panel.plot(rows["value"], places, "o", color=COLOURS[0])
    panel.set_yticks(places, [shortened(name, 22) for name in rows["name"]], fontsize=8)
    panel.set(xlabel=textwrap.fill(label, 30), ylim=(-0.6, len(rows) - 0.4))
    return figure


@styled
def roc_figure(histograms: Mapping[str, Any], names: Sequence[str], title: str, note: str) -> Figure:
    """`histograms` of the scores of benign and malicious rows, by detector."""
    figure, panel = single(title, note, 2.6)
    for name, counts in histograms.items():
        above = np.cumsum(np.pad(counts[:, ::-1], ((0, 0), (1, 0))), axis=1)
        panel.plot(*above / np.maximum(above[:, -1:], 1e-300), markevery=0.15, **look(name, names))
    panel.set(xlabel="false-positive rate", ylabel="detection rate", xlim=(-0.01, 1), ylim=(0, 1.01))
    return with_fixed_margins(legend_below(figure, panel), panel)


@styled
def confusion_figure(matrix: Any, classes: Sequence[str], title: str, note: str) -> Figure:
    count, labels = len(classes), [shortened(name, 18) for name in classes]
    figure, panel = single(title, note, max(1.1 + 0.36 * min(count, 6), 1.4 + 0.14 * count))
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
    image = panel.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares if count <= MOST_NUMBERED_CLASSES else np.zeros((0, 0))):
        font = {"color": "white" if share > 0.55 else "black", "fontsize": 8}
        panel.text(column + 0.5, row + 0.5, f"{100 * share:.0f}", ha="center", va="center", **font)
    is_crowded, places = count > 16, np.arange(count) + 0.5
    if is_crowded:
        labels = [f"{label} {number}" for number, label in enumerate(labels, 1)]
        panel.set_xticks(places[4::5], [str(number) for number in range(5, count + 1, 5)], fontsize=8)
    else:
        panel.set_xticks(places, labels, fontsize=8, rotation=90 * (count > 2))
    panel.set_yticks(places, labels, fontsize=8)
    panel.set(xlabel="predicted class", ylabel="true class", ylim=(count, 0))
    panel.grid(False)
    if count > MOST_NUMBERED_CLASSES:
        figure.colorbar(image, ax=panel, format=lambda share, _: f"{share:.0%}", aspect=40, pad=0.02)
    return figure


@styled
def loss_figure(curves: Mapping[str, tuple[Any, Any]], names: Sequence[str], title: str, across: str) -> Figure:
    figure, panel = single(title, "Means over each detector's models. A lower loss is a better fit.")
    for name, (x, loss) in curves.items():
        panel.plot(x, loss, markevery=0.15, **look(name, names))
    panel.set(xscale="log", xlabel=across, ylabel="clients' training loss")  # ten rounds stand beside a hundred
    panel.xaxis.set_major_formatter("{x:g}")
    if np.ptp(np.log10(panel.get_xlim())) < 1.2:
        panel.set_xscale("linear")
    return legend_below(figure, panel)


@styled
def ranking_figure(ranking: pd.DataFrame, title: str, note: str) -> Figure:
    figure, panel = single(title, note, 3.3)
    best = ranking.head(15).iloc[::-1]
    for column, shift, colour, words in (
        ("mpi", 0.2, COLOURS[0], "attribution (MPI)"),
        ("fpc", -0.2, COLOURS[4], "function (FPC)"),
    ):
        panel.barh(np.arange(len(best)) + shift, best[column], 0.4, color=colour, label=words)
    panel.set_yticks(range(len(best)), [shortened(name, 24) for name in best["feature"]], fontsize=8)
    panel.set_xlabel("normalised score")
    return legend_below(figure, panel)


@styled
def quadrants_figure(ranking: pd.DataFrame, title: str, note: str) -> Figure:
    figure, panel = single(title, note, 3)
    panel.scatter(ranking["fpc"], ranking["mpi"], s=16, color="#444444")
    panel.axhline(ranking["mpi"].median(), color=GREY, linewidth=0.8)
    panel.axvline(ranking["fpc"].median(), color=GREY, linewidth=0.8)
    for words, x, y in (("core", 1, 1), ("vulnerable", 0, 1), ("ancillary", 1, 0), ("noise", 0, 0)):
        panel.text(1.24 * x - 0.12, 1.2 * y - 0.1, words, ha="right" if x else "left", va="center", style="italic")
    panel.set(xlabel="function (FPC)", ylabel="attribution (MPI)", xlim=(-0.15, 1.15), ylim=(-0.15, 1.15))
    return figure
