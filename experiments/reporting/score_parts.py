"""The report's tables and figures of scores. Each function yields the parts of one section, if there are any."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...detectors.evaluation.over_time import Catch
from ...topologies import AttackSpec
from ...topologies.scenario.vary import attack_of
from ..pipeline.drawn_values import with_drawn_values
from . import figures
from .figures import Axis
from .overview import budget_overview, in_order, interval_text, overview, swept_columns
from .page import Part
from .results import Results, settings_of
from .words import METRICS, counted, in_words, percent, setting_words, with_unit

Figures = Iterator[tuple[str, Figure]]
RATIO = Axis("attackers (share of UAVs)", is_share=True)
DAMAGE_EDGES = (-np.inf, 0.02, 0.1, 0.25, 0.5, np.inf)
BINS = 4


def scores(results: Results) -> Iterator[Part]:
    for split, (overall, by_attack) in budget_overview(results.rows).items():
        words = f"with thresholds set for {counted(results.evaluation['budget'], 'false incident')} an hour"
        yield Part(f"budget-{split}", _best_first(results, overall), f"Scores {results.where(split)}, {words}.")
        if by_attack.size:
            words = "The share of each attack's harmful runs (their number is in brackets) that are caught in time"
            yield Part(f"caught-{split}", _best_first(results, by_attack), f"{words}, {results.where(split)}.")
    for split, table in overview(results.rows).items():
        words = f"Scores {results.where(split)}. Every row of the table counts once."
        if not results.dataset.is_imported:
            lead = "F1" if results.metric == "f1" else "accuracy"
            words = f"Scores {results.where(split)}, as means over topologies, attacks and attacker ratios."
            words += f" A column named after an attack is the {lead} under it." * (results.rows["attack"].nunique() > 2)
            words += " Each window counts on its own here." * bool(results.evaluation["budget"])
        table = table if (results.rows["level"] == "swarm").any() else table.drop(columns="level")
        yield Part(f"scores-{split}", _best_first(results, table), words)
        if len(recalls := results.of_metric(split, "node", "class_recall").query("attack != 'all'")):
            table = recalls.pivot_table("value", "attack", "detector", sort=False).rename_axis(index="class")
            words = f"The share of each class's rows that get the right answer, {results.where(split)}."
            yield Part(f"classes-{split}", table.reset_index(allow_duplicates=True), words)


def _best_first(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    rank = pd.Index([*results.ranked, "majority"]).get_indexer(pd.Index(table.iloc[:, 0]))
    table = table.iloc[np.argsort(rank, kind="stable")]
    return table.rename(columns={key: with_unit(key) for key in swept_columns(results.rows)})


def differences(results: Results) -> Iterator[Part]:
    metric = METRICS[results.metric]
    for split in results.splits if results.ranked else ():
        rows, pairs = results.overall(split), []
        keys, rows = swept_columns(rows), rows.loc[rows["detector"] == results.ranked[0]]
        for _, row in rows.iterrows():
            for other in (*results.ranked[1:], "majority"):
                if lead := results.lead(row, other):
                    setting = {with_unit(key): in_words(row[key]) for key in keys}
                    pair = {"detector": row["detector"], "versus": other} | setting | {"difference": lead.difference}
                    clear = "yes" if lead.is_clear else "no" if pd.notna(lead.ci_low) else "too few to tell"
                    pairs.append(pair | {"95% from": lead.ci_low, "95% to": lead.ci_high, "clear": clear})
        if not pairs:
            continue
        table, where = pd.DataFrame(pairs), results.where(split, results.level)
        words = "Two detectors' own intervals can overlap while their difference is clear."
        yield Part(f"differences-{split}", table, f"Paired differences in {metric}, {where}. {words}")
        if not keys and len(table) > 2:
            points = table.set_axis(["detector", "name", "value", "ci_low", "ci_high", "clear"], axis="columns")
            title, note = f"The lead of {results.ranked[0]} over each detector", _note(where, points)
            yield Part(
                f"lead-{split}", [("", figures.intervals_figure(points, title, note, f"difference in {metric}"))]
            )


def _note(where: str, rows: pd.DataFrame) -> str:
    return f"Tested {where}." + " Bars are 95% intervals." * bool(rows["ci_low"].notna().any())


def _against(results: Results, rows: pd.DataFrame, key: str, across: Axis, title: str) -> Figure:
    metric, first, rows = METRICS[results.metric], rows.iloc[0], results.drawn(rows)
    note = _note(results.where(first["split"], first["level"]), rows) + results.best_only
    alike = results.drawn(results.of_metric(first["split"], first["level"]))
    up = Axis(metric, True, lowest=float(np.nanmin(alike[["value", "ci_low"]])))
    return figures.lines_figure(rows.assign(x=along(rows[key])), results.names, f"{metric} {title}", note, across, up)


def along(values: pd.Series) -> pd.Series:
    """Swept values as an axis has them: numbers if all are, and otherwise words."""
    values = values.infer_objects()
    return values if values.dtype.kind in "iuf" and values.notna().all() else values.astype(object).map(in_words)


def at(rows: pd.DataFrame, keys: list[str]) -> str:
    """The setting that `rows` share, to end a title with."""
    return f", at {setting_words(rows.iloc[0].to_dict(), keys)}" if keys else ""


def by_setting(results: Results) -> Iterator[Part]:
    for split in results.splits if not results.dataset.is_imported else ():
        rows = pd.concat([results.overall(split, level) for level in _levels(results)])
        for key in (keys := swept_columns(rows)):
            others = [other for other in keys if other != key]
            panels = settings_of(rows, ["level", *others])
            drawn = (
                (f"{own['level'].iloc[0]}{at(own, others)}", _against(results, own, key, Axis(with_unit(key)), title))
                for own in panels
                for title in [f"against {key}{at(own, others)}"]
            )
            yield Part(f"{results.metric}-{split}-by-{key}", drawn, "Means over attacks and ratios.", len(panels))
    if results.metric == "caught_in_time":
        yield from _against_harm(results)
    yield from _against_draws(results)


def _levels(results: Results) -> list[str]:
    return ["node", "swarm"] if results.has_levels else [results.level]


def _against_harm(results: Results) -> Iterator[Part]:
    caught = [(name, *one) for name, outcomes in results.outcomes.items() for own in outcomes for one in own.catches]
    if not caught:
        return
    catches = results.drawn(pd.DataFrame(caught, columns=["detector", *Catch._fields]))
    band = pd.cut(catches["damage"], list(DAMAGE_EDGES), right=False, labels=False).rename("band")
    rows = catches.groupby([band, "name"])["in_time"].agg(value="mean", runs="size").reset_index()
    edges = [f"{100 * edge:g}" for edge in DAMAGE_EDGES[1:-1]]
    labels = [f"under {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"{edges[-1]} or more"]
    rows = rows.assign(x=[labels[number] for number in rows["band"]], runs=rows["runs"] // results.evaluation["seeds"])
    sizes = ", ".join(map(str, rows.groupby("band")["runs"].max()))
    note = f"Tested {results.where(results.split)}. From the left, the bands hold {sizes} runs.{results.best_only}"
    axes = Axis("delivery lost (% of the clean twin's)"), Axis("caught within 60 s (share of the runs)", True)
    figure = figures.lines_figure(rows, results.names, "Attacks caught, against the harm that they do", note, *axes)
    yield Part("caught-by-harm", [("", figure)], "Harmless runs count here too.")


def _against_draws(results: Results) -> Iterator[Part]:
    if results.dataset.is_imported or not results.dataset.scenario.vary or results.split in ("transfer", "retrained"):
        return
    rows = pd.DataFrame(
        {"detector": name} | score
        for name, outcomes in results.outcomes.items()
        for outcome in outcomes
        for score in outcome.scores
        if (score["metric"], score["level"]) == (results.metric, results.level)
    )
    if rows.empty:
        return
    rows = results.drawn(with_drawn_values(rows, results.dataset, {})).dropna(subset="value")
    rows["weight"] = rows.get("weight", 1)
    columns: dict[str, pd.Series] = {}
    for key in sorted(results.dataset.scenario.vary, key=lambda key: bool(attack_of(key))):
        # What every attack has, such as its start, gets one figure for all of them.
        setting = key.rpartition(".")[2]
        name = f"attacks.*.{setting}" if attack_of(key) and setting in AttackSpec.model_fields else key
        columns[name] = columns[name].combine_first(rows[key]) if name in columns else rows[key]
    rows, keys = (
        rows.assign(**columns),
        [key for key, column in columns.items() if column.nunique(dropna=bool(attack_of(key))) > 1],
    )

    def figure(key: str) -> Figure:
        own = rows.dropna(subset=key) if attack_of(key) else rows
        x, note = along(own[key]), f"Tested {results.where(results.split, results.level)}"
        runs = round(own.groupby("name")["weight"].sum().max() / results.evaluation["seeds"])
        note += f", with {counted(runs, 'run')} in all."
        if x.dtype.kind in "iuf" and x.nunique() > BINS:
            x = x.groupby(pd.qcut(x, BINS, duplicates="drop")).transform("median").map("{:.3g}".format).astype(float)
            note += " Each point pools about a quarter of the runs, at their median."
        sums = own.assign(x=x, part=own["value"] * own["weight"]).groupby(["x", "name"])[["part", "weight"]].sum()
        means, metric = (sums["part"] / sums["weight"]).rename("value").reset_index(), METRICS[results.metric]
        axes, title = (Axis(with_unit(key)), Axis(metric, True)), f"{metric} against the drawn {key}"
        return figures.lines_figure(means, results.names, title, note + results.best_only, *axes)

    if keys:
        words = "Each topology drew its own values of all these keys at once, so a slope shows a tendency and no cause."
        yield Part(f"{results.metric}-by", ((key, figure(key)) for key in keys), words, len(keys))


def by_attack(results: Results) -> Iterator[Part]:
    for split in results.splits if not results.dataset.is_imported else ():
        rows = pd.concat([results.of_metric(split, level) for level in _levels(results)])
        if (cells := rows.loc[rows["attacker_ratio"].notna()]).empty:
            continue
        keys = swept_columns(cells)
        if results.metric != "caught_in_time" and cells["attacker_ratio"].nunique() > 1:
            panels = settings_of(cells.sort_values("attack", kind="stable"), ["level", *keys, "attack"])
            drawn = (
                (f"{own['level'].iloc[0]} {words}", _against(results, own, "attacker_ratio", RATIO, f"under {words}"))
                for own in panels
                for words in [own["attack"].iloc[0] + at(own, keys)]
            )
            yield Part(f"{results.metric}-{split}", drawn, "", len(panels))
        words = f"The {METRICS[results.metric]} for each attack and attacker ratio, {results.where(split)}."
        words += " Intervals follow in brackets." * bool(cells["ci_low"].notna().any())
        yield Part(f"cells-{split}", _cells_table(results, cells, keys), words)
    yield from _published(results)


def _cells_table(results: Results, cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    index = [*["level"] * results.has_levels, *keys, "attack", "attacker_ratio"]
    cells = in_order(cells.sort_values("attack", kind="stable"), index)
    texts = [
        f"{value:.3f} ({interval_text(low, high)})".removesuffix(" ()")
        for value, low, high in cells[["value", "ci_low", "ci_high"]].itertuples(index=False)
    ]
    words = {key: cells[key].astype(object).map(in_words) for key in keys}
    cells = cells.assign(text=texts, attacker_ratio=cells["attacker_ratio"].map(percent), **words)
    table = cells.pivot_table("text", index, "detector", aggfunc="first", sort=False)
    table = table.loc[:, [name for name in (*results.ranked, "majority") if name in table]]
    named = [with_unit(key).replace("attacker_ratio", "attacker ratio") for key in index]
    return table.rename_axis(index=named).reset_index(allow_duplicates=True)


def _published(results: Results) -> Iterator[Part]:
    if (published := results.tables.get("published")) is None:
        return
    keys, rows = ["detector", "attack", "attacker_ratio", "metric"], results.rows
    ours = rows.loc[rows["level"] == "node"].pivot_table("value", keys, "split")
    ours = ours.add_prefix("ours, ").add_suffix(" split")
    table = published.rename(columns={"value": "published, other data"}).join(ours, on=keys, how="inner")
    note, metric = "They come from other data, so they are a marker and no baseline.", METRICS[results.metric]
    theirs = published.loc[table.index].query("metric == @results.metric")
    theirs = theirs.assign(name=theirs["detector"], x=theirs["attacker_ratio"]).filter(["name", "attack", "x", "value"])
    drawn = (
        (str(attack), figures.lines_figure(own, results.names, title, note, RATIO, Axis(metric, True)))
        for attack, own in theirs.groupby("attack")
        for title in [f"Published figures for {metric} under {attack}"]
    )
    yield Part("published", drawn, "", theirs["attack"].nunique())
    yield Part("beside-published", table, f"Published figures beside ours. {note}")
