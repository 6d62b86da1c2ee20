"""The page of `defend`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.files import read_versioned_json
from .data_parts import facts
from .findings import Pieces, cited, with_interval
from .overview import interval_text
from .page import Finding, Part, write_page
from .results import settings_of, stored_table
from .study_figures import one_defence_figure
from .words import counted, in_words, listed, setting_words, with_unit

STUDY, STUDY_VERSION = "study.json", 1
SUMMARY = "summary.csv"
FLIGHTS = ("clean", "attacked", "defended", "oracle")
MOST_SENTENCES = 6


def defence_page(folder: Path) -> Path:
    record = read_versioned_json(folder / STUDY, "defence study", STUDY_VERSION)
    summary, curves = stored_table(record["summary"]), stored_table(record["curves"]).astype({"margin": float})
    swept, detector, panels = record["swept"], record["facts"]["detector"], settings_of(curves, ["panel"])
    cells = settings_of(summary.loc[summary["attacker_ratio"].isna()], [*swept, "attack"])
    drawn = ((own["panel"].iloc[0].partition(":")[0], one_defence_figure(own, detector)) for own in panels)
    words = "Each attack's first harmful run, or else its first, with the defence and without."
    command = "Files are named without their folders."
    command += " The model or the scenario was given in Python." * record["is_from_python"]
    sections = {
        "Delivery": [*_tables(cells, swept), Part("delivery", drawn, "", len(panels))],
        "Replay": [Part("replay", record["replay"], words)] if record["replay"] else [],
        "Repeating it": [
            Part("command", record["command"], command),
            Part("provenance", facts(record["facts"]), "What it takes to repeat this."),
        ],
    }
    files = ("defence.csv", SUMMARY, "delivery.csv", "isolations.csv", "defence.pdf")
    return write_page(folder, _findings(cells, swept, detector), sections, map(Path, files))


def _metrics(cell: pd.DataFrame, runs: str | None = None) -> dict[str, Any]:
    """Rows of `summary.csv` by metric: of the harmful runs, if there are any and no others are asked for."""
    runs = runs or ("harmful" if (cell["runs"] == "harmful").any() else "all")
    return {row["metric"]: row for _, row in cell.loc[cell["runs"] == runs].iterrows()}


def _findings(cells: list[pd.DataFrame], swept: list[str], detector: str) -> Iterator[Finding]:
    yield Finding([f"{detector} flew in the loop, and the ground station isolated the UAVs that it accused."])
    worse = []
    for number, cell in enumerate(sorted(cells, key=lambda own: own["attack"].iloc[0] == "none")):
        found, first = _metrics(cell), cell.iloc[0]
        setting = f", at {setting_words(first.to_dict(), swept)}" if swept else ""
        late = "late_" if "late_delivery_defended" in found else ""
        if f"{late}delivery_defended" not in found:
            continue
        attacked, defended = (found[f"{late}delivery_{flight}"] for flight in ("attacked", "defended"))
        worse += [first["attack"] + setting] * bool(first["attack"] != "none" and defended["value"] < attacked["value"])
        if number < MOST_SENTENCES or first["attack"] == "none":
            yield Finding(_sentence(first["attack"], setting, found, late))
    if len(cells) > MOST_SENTENCES + 1:
        yield Finding(["The other attacks and settings are in the table below."])
    if worse:
        yield Finding([f"The defence lowered all flows' delivery under {listed(worse)}."], True)


def _sentence(attack: str, setting: str, found: dict[str, Any], late: str) -> Pieces:
    clean, attacked, defended, oracle = (found[f"{late}delivery_{flight}"] for flight in FLIGHTS)
    runs = counted(defended["count"], "harmful run" if defended["runs"] == "harmful" else "run")
    if attack == "none":
        pieces: Pieces = [f"With no attack{setting} ({runs}), the share of packets delivered is ", _value(defended)]
        pieces += [" with the defence and ", _value(clean), " without."]
    else:
        when = "from a minute after its start" if late else "over the whole flight"
        runs += ", none harmful" * (defended["runs"] != "harmful")
        pieces = [f"Under {attack}{setting} ({runs}), the share of packets delivered {when} goes from ", _value(clean)]
        pieces += [" to ", _value(attacked), ". Defended it is ", _value(defended)]
        pieces += [", and with an oracle that knows the attackers ", _value(oracle), "."]
        if (won := found.get("won_back")) is not None:
            verdict = "that may be chance." if won["ci_low"] <= 0 <= won["ci_high"] else "that is clear."
            verdict = verdict if pd.notna(won["ci_low"]) else "it takes five topologies to tell whether that is chance."
            pieces += [" The defence wins back ", *with_interval(won, SUMMARY, 2), f" of the oracle's gain; {verdict}"]
    return [*pieces, " The share of honest UAVs ever isolated is ", _value(found["honest_isolated_share"]), "."]


def _value(row: Any) -> Any:
    return cited(row, file=SUMMARY)


def _tables(cells: list[pd.DataFrame], swept: list[str]) -> Iterator[Part]:
    def table(columns: dict[str, str], runs: str | None = None) -> pd.DataFrame:
        rows = []
        for cell in cells:
            found, first = _metrics(cell, runs), cell.iloc[0]
            row = {with_unit(key): in_words(first[key]) for key in swept} | {"attack": first["attack"]}
            any_row = next(iter(found.values()))
            row["runs"] = f"{any_row['count']}{' harmful' * (any_row['runs'] == 'harmful')}"
            for metric, name in columns.items():
                if metric in found:
                    row[name] = found[metric]["value"]
                    if name == "won back":
                        row["95%"] = interval_text(found[metric]["ci_low"], found[metric]["ci_high"])
            rows.append(row)
        return pd.DataFrame(rows)

    for name, measure, won, words in (
        ("delivery", "late_delivery", "won_back", "all flows' packets"),
        ("honest-delivery", "honest_delivery", "honest_won_back", "the packets between honest nodes"),
    ):
        columns = {f"{measure}_{flight}": flight for flight in FLIGHTS} | {won: "won back"}
        if "defended" in (late := table(columns)):
            yield Part(name, late, f"The share of {words} that are delivered, from a minute after the attack's start.")
    columns = {f"delivery_{flight}": flight for flight in FLIGHTS}
    columns |= {
        "attackers_isolated_share": "attackers isolated (share)",
        "honest_isolated_share": "honest isolated (share)",
    }
    columns |= {"seconds_to_isolate": "first attacker isolated after (s)"}
    yield Part(
        "whole-runs", table(columns, "all"), "Delivery and isolations over the whole of all runs, harmful or not."
    )
