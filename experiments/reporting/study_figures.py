"""The figures of `evade` and `defend`."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from .drawing import COLOURS, GREY, legend_below, look, panels, single, styled, with_legend

DELIVERY = "All flows' delivery, the attackers' own included"


@styled
def _trials_figure(trials: pd.DataFrame, height: str) -> tuple[Figure, Any]:
    figure, (panel,) = panels(["Each point is one setting of an attack"], height=3.6)
    attacks = list(dict.fromkeys(trials["attack"]))
    for attack in attacks:
        own = trials[trials["attack"] == attack]
        panel.plot(own["damage"], own[height], **(look(attack, attacks) | {"linestyle": "", "alpha": 0.85}))
    panel.set(xlim=(min(trials["damage"].min(), 0) - 0.03, 1), ylim=(-0.03, 1.03))
    panel.set(xlabel="damage (share of the clean delivery lost)")
    return figure, panel


def uncaught_figure(trials: pd.DataFrame) -> Figure:
    figure, panel = _trials_figure(trials, "uncaught_damage")
    panel.set(ylabel="most damage in a run with no incident")
    return with_legend(figure)


def evasion_figure(trials: pd.DataFrame, harmful: float, noticed: float) -> Figure:
    figure, panel = _trials_figure(trials, "detection")
    panel.fill_between([harmful, 1], -0.03, noticed, color="#dddddd", linewidth=0, label="slips through")
    panel.set(ylabel="attacked windows with a swarm alarm (share)")
    return with_legend(figure)


@styled
def defence_figure(curves: pd.DataFrame, detector: str) -> Figure:
    """`curves` have a `mean` and its `margin` for each `panel`, `flight` and `seconds`."""
    titles = list(dict.fromkeys(curves["panel"]))
    figure, axes = panels(titles, sharey=True)
    for panel, title in zip(axes, titles, strict=True):
        _draw_flights(panel, curves.loc[curves["panel"] == title], detector)
    figure.suptitle(f"{DELIVERY}\n{_means(curves)}", fontsize=10)
    return with_legend(figure)


@styled
def one_defence_figure(curves: pd.DataFrame, detector: str) -> Figure:
    """For the `curves` of one `panel`."""
    title = f"Under {curves['panel'].iloc[0]}".replace("Under none", "With no attack")
    figure, panel = single(title, f"{DELIVERY}. {_means(curves)}.")
    _draw_flights(panel, curves, detector)
    return legend_below(figure, panel)


def _means(curves: pd.DataFrame) -> str:
    return "Means over topologies" + ", with 95% intervals" * bool(curves["margin"].notna().any())


def _draw_flights(panel: Any, curves: pd.DataFrame, detector: str) -> None:
    looks = {
        "clean": ("no attack", GREY, ":"),
        "attacked": ("attacked", COLOURS[1], "-."),
        "oracle": ("true attackers isolated at once", COLOURS[2], "--"),
        "defended": (f"defended by {detector}", COLOURS[0], "-"),
    }
    for flight, line in curves.groupby("flight", sort=False):
        label, colour, dashes = looks[str(flight)]
        panel.plot(line["seconds"], line["mean"], label=label, color=colour, linestyle=dashes)
        low, high = line["mean"] - line["margin"], line["mean"] + line["margin"]
        panel.fill_between(line["seconds"], low, high, color=colour, alpha=0.1, linewidth=0)
    is_attacked = "attacked" in set(curves["flight"])
    if is_attacked:
        panel.axvline(0, color="#444444", linewidth=0.8)
    panel.set(xlabel=f"seconds since {'the attack began' if is_attacked else 'take-off'}", ylim=(0, 1.02))
    if panel.get_subplotspec().is_first_col():
        panel.set_ylabel("packets delivered (share)")
