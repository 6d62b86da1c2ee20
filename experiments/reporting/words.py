"""What the report calls things, and what those names mean."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

SPLITS_IN_WORDS = {
    "topology": "on unseen topologies",
    "holdout": "on held-out topologies",
    "unseen_attack": "on attacks that the model never trained on",
    "unseen": "on unseen data",
    "seen": "on data that the model may have trained on",
    "random": "on a random share of the rows",
    "kfold": "on random folds of the rows",
    "file": "on the test file",
    "transfer": "on new flights of other settings",
    "retrained": "on new flights, after retraining on those settings",
    "time": "on the last part of the time",
}
METRICS = {"accuracy": "accuracy", "f1": "F1", "caught_in_time": "share of harmful attacks caught in time"}
"""Those that a report may lead with."""
UNITS = {
    "s": ("duration", "window", "warmup", "start", "stop", "on_for", "off_for", "outage", "pause", "period"),
    "m": ("range", "area"),
    "m/s": ("speed",),
    "bytes": ("packet_size",),
}
TERMS = {
    "majority": "always gives the commonest answer, so its score is that of knowing nothing",
    "level": "who gives the verdict: a node on one of its windows, or the swarm as the mean of its nodes",
    "accuracy": "the share of verdicts that are right",
    "95%": "the interval in which the true mean probably lies; it is given for five or more independent groups",
    "detected": "the share of the attacked cases that raise an alarm",
    "false pos.": "the share of the benign cases that raise one",
    "f1": "one score from 0 to 1 that falls with both misses and false accusations",
    "precision": "the share of the alarms or accusations that are right",
    "false incidents/h": "alarms in clean flights per hour, where alarms within 60 s count as one incident",
    "caught in time": "the share of harmful runs with an incident within 60 s of the attack's start",
    "harmful runs": "those that lose a tenth of their clean twin's delivery, or carry half as many AODV packets again",
    "harmless caught": "the share of the other attacked runs with an incident within 60 s",
    "ROC-AUC": "the chance that an attacked window scores above a clean one; 0.5 is guessing",
    "naming F1": "from 0 to 1, how well the accused UAVs match the true attackers",
    "attacker ratio": "the share of the UAVs that attack",
    "difference": "the first detector's score minus the other's on the same data, as a mean",
    "clear": "whether the interval leaves out 0",
    "clean": "the same flights with no attack",
    "oracle": "the same attack, with the true attackers isolated the moment it begins",
    "won back": "what the defence gains over no defence, as a share of what the oracle gains",
}


def with_unit(key: str) -> str:
    return f"{key} ({unit})" if (unit := _unit(key)) else key


def _unit(key: str) -> str:
    return next((unit for unit, keys in UNITS.items() if key.rpartition(".")[2] in keys), "")


def in_words(value: Any) -> str:
    """A setting's value."""
    if isinstance(value, str) and value[:1] in ("[", "{"):  # how a table holds a swept list or section
        try:
            value = json.loads(value)
        except ValueError:
            return value
    if isinstance(value, dict):
        given = {key: part for key, part in value.items() if part not in (None, [], "")}
        return ", ".join(f"{key} {in_words(part)} {_unit(key)}".strip() for key, part in given.items())
    if isinstance(value, list | tuple):
        return ("; " if any(isinstance(part, dict) for part in value) else ", ").join(map(in_words, value))
    if value is None or value != value:
        return "none"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def setting_words(row: Mapping[Any, Any], keys: Iterable[str]) -> str:
    """Such as `mobility.speed = 20 m/s`."""
    return ", ".join(f"{key} = {in_words(row[key])} {_unit(key)}".strip() for key in keys)


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: float, one: str, several: str = "") -> str:
    return f"{count:,.10g} {one if count == 1 else several or one + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
