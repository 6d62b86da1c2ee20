"""The report's opening: which detector is best, by how much, whether that is clear, and what casts doubt on it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .overview import swept_columns
from .page import Cited, Finding
from .results import Lead, Results, settings_of
from .words import METRICS, counted, listed, setting_words

QUESTIONS = {
    "detect": "say whether the swarm is under attack",
    "classify": "say which attack the swarm is under",
    "self": "say from a UAV's own counters whether it attacks",
    "locate": "name the UAVs that attacked, from what the others saw",
}
QUESTIONS_ON_TABLES = {"detect": "say whether a row is an attack", "classify": "say which class a row has"}
OF_A_BUDGET = (
    "An attack is harmful if it costs a tenth of the delivery or adds half to the routing traffic, "
    "and caught in time if an alarm opens an incident within 60 s."
)
NOT_IN_SCORES = ("constant column", "order column")
MOST_DOUBTS = 3
NEAR_PERFECT = 0.99
Pieces = list[str | Cited]


def findings(results: Results) -> Iterator[Finding]:
    yield Finding([_question(results)])
    for split in results.splits:
        if len(rows := results.overall(split)) and set(rows["detector"]) != {"majority"}:
            says = _across_settings if len(settings_of(rows, swept_columns(rows))) > 1 else _in_one_setting
            yield Finding(says(results, rows, split))
    yield from _doubts(results)


def cited(row: Any, column: str = "value", file: str = "results.csv", digits: int = 3) -> Cited:
    return Cited(f"{row[column]:.{digits}f}", file, int(row.name), column)


def with_interval(row: Any, file: str = "results.csv", digits: int = 3) -> Pieces:
    value, low, high = (cited(row, column, file, digits) for column in ("value", "ci_low", "ci_high"))
    return [value] if pd.isna(row["ci_low"]) else [value, " (95% interval ", low, " to ", high, ")"]


def _question(results: Results) -> str:
    dataset, detectors = results.dataset, counted(max(len(results.ranked), 1), "detector")
    if dataset.is_imported:
        data = f"The data are the {dataset.runs['rows'].sum():,} rows of {dataset.source.files['table'].name}"
        data += f" and {test.name}" if (test := dataset.source.files.get("test")) else ""
        return f"{detectors} had to {QUESTIONS_ON_TABLES[results.task]}. {data}."
    topologies = counted(dataset.runs["topology"].nunique(), "topology", "topologies")
    words = (
        f"{detectors} had to {QUESTIONS.get(results.task, f'do the task {results.task}')}. "
        f"The data are {counted(len(dataset.runs), 'run')} on {topologies}. "
        "A topology is one random draw of flights and flows."
    )
    budget = results.evaluation["budget"]
    return words + (
        f" Each threshold was set for {counted(budget, 'false incident')} an hour on other clean flights. {OF_A_BUDGET}"
        if budget
        else ""
    )


def _ranking(rows: pd.DataFrame) -> list[Any]:
    """The rows of one setting, best first, without that of `majority`."""
    others = rows.loc[rows["detector"] != "majority"].sort_values("value", ascending=False, kind="stable")
    return [row for _, row in others.iterrows()]


def _opening(results: Results, split: str) -> str:
    words = results.where(split, results.level)
    return f"{words[0].upper()}{words[1:]}, "


def _in_one_setting(results: Results, rows: pd.DataFrame, split: str) -> Pieces:
    (best, *others), metric = _ranking(rows), METRICS[results.metric]
    tied = [row["detector"] for row in (best, *others) if row["value"] == best["value"]]
    who = f"{listed(tied)} share the best {metric}: " if len(tied) > 1 else f"{tied[0]} has the best {metric}: "
    pieces: Pieces = [_opening(results, split), who if others else f"{tied[0]}'s {metric} is "]
    pieces += [*with_interval(best), "."]
    if results.metric == "caught_in_time":
        harmful, false = (
            next(row for row in _ranking(results.overall(split, metric=name)) if row["detector"] == tied[0])
            for name in ("harmful_runs", "false_incidents_per_hour")
        )
        pieces += [" The number of harmful runs behind that is ", cited(harmful, digits=0), "."]
        pieces += [f" False incidents an hour for {tied[0]}: ", *with_interval(false, digits=2), "."]
    for _, chance in rows.loc[rows["detector"] == "majority"].iterrows():
        pieces += [" Knowing nothing scores ", cited(chance), "."]
    rival = next((row["detector"] for row in others if row["detector"] not in tied), "majority")
    if lead := results.lead(best, rival):
        pieces += _lead(results, lead, tied[0], rival)
    if results.has_levels and len(fused := _ranking(results.overall(split, "swarm"))):
        pieces += [f" With the nodes' verdicts averaged over the swarm, {fused[0]['detector']} reaches "]
        pieces += [*with_interval(fused[0]), ", and no other does better." if others else "."]
    return pieces


def _lead(results: Results, lead: Lead, best: str, rival: str) -> Pieces:
    sign = -1 if lead.difference < 0 else 1
    shown = [sign * value + 0.0 for value in (lead.difference, *(lead.ci_low, lead.ci_high)[::sign])]
    columns = ("difference", *("ci_low", "ci_high")[:: sign * lead.sign])
    size, low, high = (Cited(f"{v:.3f}", "comparisons.csv", lead.row, c) for v, c in zip(shown, columns, strict=True))
    pieces: Pieces = [f" On the same data, {best} {'trails' if sign < 0 else 'leads'} {rival} by ", size]
    if pd.isna(lead.ci_low):
        groups = "independent groups of rows" if results.dataset.is_imported else "test topologies"
        groups += " with harmful runs" * (results.metric == "caught_in_time")
        return [*pieces, f". It takes five {groups} to tell whether that is more than chance."]
    return [*pieces, " (", low, " to ", high, "). That is clear." if lead.is_clear else "). That may be chance."]


def _across_settings(results: Results, rows: pd.DataFrame, split: str) -> Pieces:
    keys, metric = swept_columns(rows), METRICS[results.metric]
    rankings = [ranking for own in settings_of(rows, keys) if (ranking := _ranking(own))]
    wins = Counter(row["detector"] for ranking in rankings for row in ranking if row["value"] == ranking[0]["value"])
    best, count = wins.most_common(1)[0]
    own = _ranking(rows.loc[rows["detector"] == best])
    pieces: Pieces = [_opening(results, split)]
    if len(results.ranked) > 1:
        where = f"all {count}" if count == len(rankings) else f"{count} of the {len(rankings)}"
        pieces += [f"{best} is best, or shares first place, in {where} settings of {listed(keys)}. Its {metric}"]
    else:
        pieces += [f"{best}'s {metric}"]
    pieces += [" runs from ", *with_interval(own[-1]), f" at {setting_words(own[-1], keys)} to "]
    pieces += [*with_interval(own[0]), f" at {setting_words(own[0], keys)}."]
    rivals = [next((row["detector"] for row in r if row["detector"] != best), "majority") for r in rankings]
    mine = [next((row for row in ranking if row["detector"] == best), None) for ranking in rankings]
    leads = [results.lead(row, rival) for row, rival in zip(mine, rivals, strict=True) if row is not None]
    if not (judged := [lead for lead in leads if lead and pd.notna(lead.ci_low)]):
        return [*pieces, " It takes five test topologies to tell whether a lead is more than chance."]
    ahead, behind = sum(lead.ci_low > 0 for lead in judged), sum(lead.ci_high < 0 for lead in judged)
    rival = "the best other detector" if len(results.ranked) > 1 else "knowing nothing"
    words = f" On the same data it clearly leads {rival} in {counted(ahead, 'setting') if ahead else 'no setting'}"
    return [*pieces, words + (f", and clearly trails in {behind}." if behind else ".")]


def _doubts(results: Results) -> Iterator[Finding]:
    audit = results.tables["audit"]
    reaches_scores = ~audit["check"].isin(NOT_IN_SCORES) | audit["message"].str.endswith("yet it is trained on")
    checks = list(audit.loc[audit["suspicious"] & reaches_scores].groupby("check", sort=False))
    for check, own in checks[:MOST_DOUBTS]:
        more = f" It has {counted(len(own) - 1, 'more such finding')}." if len(own) > 1 else ""
        yield Finding(
            [f"The audit's check “{check}”, on {own['subject'].iloc[0]}: {own['message'].iloc[0]}.{more}"], True
        )
    if rest := [f"“{check}”" for check, _ in checks[MOST_DOUBTS:]]:
        yield Finding([f"The audit also objects under {listed(rest)}."], True)
    if results.overall(results.split)["value"].max() >= NEAR_PERFECT:
        words = "A score this close to 1 usually means a blatant attack or a shortcut in the data."
        yield Finding([words + " Try the command evade before you trust it." * (not results.dataset.is_imported)], True)
    if budget := results.evaluation["budget"]:
        false = results.overall(results.split, "swarm", "false_incidents_per_hour")
        if over := list(dict.fromkeys(false.loc[false["ci_low"] > budget, "detector"])):
            words = "clearly exceeded the budget on the test flights, which flatters what is caught"
            yield Finding([f"{listed(over)} {words}."], True)
    if not checks:
        yield Finding(["The audit, which looks for leaks and shortcuts, found nothing that reaches these scores."])
