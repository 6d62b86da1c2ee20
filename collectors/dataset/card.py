"""The README that a dataset carries."""

import re
from collections import Counter
from collections.abc import Iterable

import yaml

from ...core.files import write_atomically
from ..measuring.features import FEATURES, LINK_FEATURES, WITNESS_FEATURES, Feature
from .reader import Dataset

CARD = "README.md"


def _columns(unit: str = "", **meanings: str) -> list[Feature]:
    return [Feature(name, "", unit, meaning) for name, meaning in meanings.items()]


RUN = _columns(run="The run's name, which stays the same as the dataset grows")
TOPOLOGY = _columns(topology="Number of the flights and flows, from 0")
CELL = [*_columns(attack="The attack's name, or none"), *_columns("share", attacker_ratio="Attackers among the UAVs")]
WHERE = [*_columns(node="The reporting node; 0 is the ground station"), *_columns("s", time="The window's end")]
FINGERPRINT = _columns(fingerprint="Identifies the flights, whatever the engine, radio or duration")
COLUMNS = {
    "windows": [
        *(*RUN, *TOPOLOGY, *CELL, *WHERE, *FEATURES),
        *_columns(
            under_attack="Label: the window overlaps the time from the attack's start to its stop, pauses included",
            is_attacker="Label: the node is an attacker in this run, at any time",
            phase="warmup, clean, before, active, or recovery (30 s from the stop); warmup and recovery are not scored",
        ),
    ],
    "links": [
        *RUN,
        *TOPOLOGY,
        *WHERE,
        *_columns(neighbour="The node that it heard or gave data to"),
        *LINK_FEATURES,
        *WITNESS_FEATURES,
    ],
    "runs": [
        *(*RUN, *TOPOLOGY, *CELL, *FINGERPRINT),
        *_columns("share", delivery_ratio="Data packets that arrived before the run ended"),
        *_columns("s", mean_delay_s="From creation to arrival", attack_start_s="When the attack began"),
        *_columns("s", attack_stop_s="When it ended; empty if it lasted"),
        *_columns(clean_run="The clean twin: the same flights, flows and random numbers", attackers="Their ids"),
        *_columns("nodes", idle_attackers="Attackers that never acted"),
        *_columns(
            "packets",
            routing_overhead="AODV packets sent or relayed per delivered data packet",
            packets_sent="Data packets created",
            packets_delivered="Data packets that arrived",
            control_packets="AODV packets sent or relayed",
            forged_requests="Requests that attackers made up or sent again",
            forged_replies="Replies, likewise",
            forged_errors="Route errors, likewise",
            forged_hellos="HELLOs that they made up",
            forged_data="Data packets that they made up, which count neither as sent nor as delivered",
            data_resent="Data packets that they kept and sent later",
            packets_changed="Requests, replies and errors that they changed",
            requests_swallowed="Requests that they kept from AODV",
            replies_swallowed="Replies, likewise",
            errors_swallowed="Route errors, likewise",
            data_swallowed="Data packets that they dropped on purpose",
        ),
        *_columns(jam_bursts="Times that they began to jam", tunnels_opened="Times that they opened a tunnel"),
    ],
    "topologies": [
        *(*TOPOLOGY, *FINGERPRINT),
        *_columns(flow_sources="Each flow's source", flow_destinations="Each flow's destination"),
        *_columns("share", reachable_share="UAVs and windows with a path to the ground station"),
    ],
    "reach": [
        *TOPOLOGY,
        *WHERE,
        *_columns("hops", hops="True distance to the ground station, or empty; never a feature"),
    ],
}
OPTIONAL_COLUMNS = {
    "runs": [
        *_columns("share", delivery_ratio_NAME="With traffic classes: `delivery_ratio` of the class NAME"),
        *_columns("s", mean_delay_s_NAME="With traffic classes: its `mean_delay_s`"),
    ],
    "topologies": [
        *_columns(fault_nodes="With `faults`: the UAV of each fault, in all runs of the topology"),
        *_columns("s", fault_starts_s="With `faults`: when each went down"),
        *_columns("s", fault_ends_s="With `faults`: when each was back; infinite for a loss"),
    ],
}
"""Present only if the scenario asks for them."""
COLUMN_NOTES = (
    "Keys under `sweep` and `vary` are further columns. Counts are per window. A node that is down when a window ends\n"
    "has no row in `windows` for it, and no reports in `links`; `reach` keeps every node.\n"
)


def is_standard_column(name: str) -> bool:
    """Whether a table has, or may have, such a column without any collector."""
    columns = [column.name for tables in (COLUMNS, OPTIONAL_COLUMNS) for table in tables.values() for column in table]
    return any(re.fullmatch(column.replace("NAME", ".+"), name) for column in columns)


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)) + "\n"


def column_tables() -> str:
    tables = {table: columns + OPTIONAL_COLUMNS.get(table, []) for table, columns in COLUMNS.items()}
    return f"{COLUMN_NOTES}\n" + "\n".join(
        f"### {table}\n\n"
        + markdown_table(("column", "unit", "meaning"), ((f"`{c.name}`", c.unit, c.meaning) for c in columns))
        for table, columns in tables.items()
    )


def _as_text(name: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&!#])", r"\\\1", " ".join(str(name).split()))


def write_card(dataset: Dataset) -> None:
    frozen = dataset.manifest.content_id
    lines = ["# A fanetlab dataset", ""]
    if frozen:
        lines += [f"Content id: `{frozen}`. It is frozen: `sha256sum -c SHA256SUMS` checks it, `splits.csv` holds its"]
        lines += ["folds, and `flights`, if it was simulated, each node's position in metres at every second.", ""]
    if dataset.manifest.has_reports:
        lines += [
            "To enter a detector, train it on `reported_windows` and `reported_links`, in which the attackers lie, of",
            "the runs whose `role` in `splits.csv` is `train`. Write a `score` for each `run` and `time` of the other",
            "runs, using nothing later than that time. `fanetlab score DATASET FILE` scores it by the rules in",
            "`evaluation.json`. `manifest.json` lists the features; the labels and the runs' names are no inputs.\n",
        ]
    lines += ["Each folder is a table that `pandas.read_parquet` opens. `manifest.json` says how it was made.", ""]
    lines += _imported(dataset) if dataset.is_imported else _simulated(dataset)
    write_atomically(dataset.folder / CARD, "\n".join(lines))


def _count(dataset: Dataset, columns: list[str]) -> list[tuple[object, ...]]:
    counts: Counter[tuple[object, ...]] = Counter()
    for run in dataset.run_names:
        for row in (
            dataset.part("windows", run, columns)
            .group_by(columns, use_threads=False)
            .aggregate([([], "count_all")])
            .to_pylist()
        ):
            counts[tuple(row[name] for name in columns)] += row["count_all"]
    return [(*map(_as_text, key), f"{count:,}") for key, count in sorted(counts.items())]


def _simulated(dataset: Dataset) -> list[str]:
    write_atomically(dataset.folder / "scenario.yaml", yaml.safe_dump(dataset.stored_scenario, sort_keys=False))
    labels = ["attack", "phase", "under_attack"]
    return [
        f"{len(dataset.run_names):,} runs on the {dataset.engine} engine. To make them again, with any plug-ins and",
        "files of flights that the scenario names beside it:",
        "",
        "    fanetlab simulate scenario.yaml -o remade",
        "",
        "## Rows of `windows` by label\n",
        markdown_table([*labels, "rows"], _count(dataset, labels)),
        "Most runs are attacked, so weigh each attacked run against its clean twin. Split by `topology`: its runs",
        "share their random draws, even where a sweep gives them other fingerprints. Topologies that share a",
        "`fingerprint`, as replays of one file do, belong on one side too.\n",
        "## Columns\n",
        column_tables(),
        *_collected(dataset),
    ]


def _collected(dataset: Dataset) -> list[str]:
    rows = [map(_as_text, (c.name, c.collector, c.unit, c.meaning)) for c in dataset.collected]
    table = markdown_table(("column", "collector", "unit", "meaning"), rows)
    return ["### Further features in `windows`\n", table] if rows else []


def _imported(dataset: Dataset) -> list[str]:
    source = dataset.source
    roles = dict.fromkeys(dataset.features, "feature, a number") | dict.fromkeys(source.text_columns, "feature, text")
    roles |= dict.fromkeys(source.order_columns, "only order or time; not trained on")
    roles |= dict.fromkeys(source.label_copies, "the label under another name; not trained on")
    roles |= {name: role for role in ("label", "client", "group") if (name := getattr(source, role))}
    cells = {name: ", ".join(f"{n:,} {kind}" for kind, n in counts.items()) for name, counts in source.cells.items()}
    return [
        "Imported from somebody's table, whose description gives the units, meanings and credit. To make it again:\n",
        f"    {' '.join(source.command.splitlines())}\n",
        f"## Rows by class\n\nThe benign class is {_as_text(source.classes[0])}.\n",
        markdown_table(["class", "rows"], _count(dataset, [source.label])),
        "## Columns\n",
        markdown_table(
            ["column", "role", "empty cells"], ((_as_text(n), role, cells.get(n, "")) for n, role in roles.items())
        ),
    ]
