"""Write docs/reference.md from the code's own definitions."""

import ast
import dataclasses
import inspect
import json
from itertools import pairwise
from pathlib import Path

import typer

from fanetlab import attacks, collectors
from fanetlab.collectors.dataset.card import column_tables, markdown_table
from fanetlab.collectors.importing import labels
from fanetlab.collectors.measuring.features import RADIO_FEATURES
from fanetlab.core import yaml_file
from fanetlab.core.tables import archives, delimited, reading
from fanetlab.detectors import Context, Judgement
from fanetlab.detectors.adversarial.options import Hardening
from fanetlab.detectors.catalogue import BUILT_IN
from fanetlab.detectors.federated.options import Privacy
from fanetlab.experiments import available
from fanetlab.experiments.cli import commands as cli
from fanetlab.experiments.defending.policy import Policy
from fanetlab.experiments.pipeline import experiment
from fanetlab.sim import Simulation
from fanetlab.topologies import Aodv, plan
from fanetlab.topologies.mobility import track_files
from fanetlab.topologies.scenario import schema as scenario

BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def attribute_docs(cls):
    docs = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("fanetlab"):
            for first, second in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
                if isinstance(first, ast.AnnAssign) and isinstance(second, ast.Expr):
                    docs[first.target.id] = " ".join(second.value.value.split())
    return docs


def shown(value):
    return f"`{json.dumps(value, ensure_ascii=False)}`".replace('"', "")


def keys(title, section):
    rows = []
    for name, field in section.model_fields.items():
        if field.description:
            bounds = [
                f"{sign} {getattr(m, b):,}" for m in field.metadata for b, sign in BOUNDS.items() if hasattr(m, b)
            ]
            default = "required" if field.is_required() else shown(field.get_default(call_default_factory=True))
            rows.append((f"`{name}`", default, ", ".join(bounds), field.description))
    return f"### {title}\n\n" + markdown_table(("key", "default", "limits", "meaning"), rows)


def commands():
    parts = []
    for name, command in typer.main.get_command(cli.app).commands.items():
        arguments = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
        rows = [
            (f"`{' '.join([', '.join(p.opts + p.secondary_opts), p.metavar or '']).strip()}`", p.help) for p in options
        ]
        table = "\n" + markdown_table(("option", "meaning"), rows) if rows else ""
        parts.append(f"### {' '.join(['fanetlab', name, *arguments])}\n\n{command.help}\n{table}")
    return parts


def options_of(classes, defaults_of):
    """An option that several share is explained where it first occurs."""
    parts, explained = [], set()
    for name, cls in classes.items():
        docs, rows, others = attribute_docs(cls), [], []
        for option, default in defaults_of(cls).items():
            if (option, docs.get(option)) in explained or option not in docs:
                others.append(f"`{option}` ({shown(default)})")
            else:
                rows.append((f"`{option}`", shown(default), docs[option]))
                explained.add((option, docs[option]))
        table = "\n" + markdown_table(("option", "default", "meaning"), rows) if rows else ""
        parts.append(f"### {name}\n\n{cls.__doc__}\n{table}" + (f"\nAlso {', '.join(others)}.\n" if others else ""))
    return parts


def members(cls):
    rows = []
    for name, member in vars(cls).items():
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if not name.startswith("_") and inspect.isfunction(function) and function.__doc__:
            arguments = list(inspect.signature(function).parameters.values())[1:]
            call = f"({', '.join(str(a.replace(annotation=a.empty)) for a in arguments)})" if function is member else ""
            rows.append((f"`{name}{call}`", " ".join(function.__doc__.split())))
    rows += [(f"`{name}`", words) for name, words in attribute_docs(cls).items()]
    return markdown_table(("member", "meaning"), rows)


def reference():
    listed = available()
    own = {name: cls for name, cls in BUILT_IN.items() if dataclasses.is_dataclass(cls)}
    limits = [
        (
            "A YAML file",
            f"{yaml_file.MAX_BYTES // 1024} KiB, and {yaml_file.MAX_VALUES:,} values with its aliases expanded",
        ),
        ("A run", f"{scenario.MAX_NODE_SECONDS:,} nodes × seconds (or windows, if they are shorter)"),
        ("A dataset", f"{plan.MAX_RUNS:,} runs"),
        ("A file of flights", f"{track_files.MAX_BYTES // 2**20} MiB"),
        (
            "An imported table",
            f"{archives.MAX_BYTES // 2**30} GiB, {delimited.MAX_COLUMNS:,} columns, "
            f"{labels.MAX_CLASSES} classes, {reading.MAX_SHEET_CELLS:,} cells in a sheet",
        ),
        (
            "An archive",
            f"{archives.MAX_FILES:,} files; unpacked, {archives.MOST_EXPANSION} times its size "
            f"or {archives.ALWAYS_UNPACKED // 2**20} MiB, whichever is more",
        ),
    ]

    def listing(entries):
        return markdown_table(("name", "what it is"), ((f"`{name}`", words) for name, words in entries.items()))

    parts = [
        "# Reference\n\nGenerated by `docs/write_reference.py`.\n",
        "## Scenario keys\n\nKeys and names may be in any letter case, and one value may stand for a list.\n",
        keys("Top level", scenario.Scenario),
        keys("mobility", scenario.Mobility),
        keys("mobility.columns", scenario.TrackColumns),
        keys("mobility.units", scenario.TrackUnits),
        keys("radio", scenario.Radio),
        keys("traffic, as one kind of flow", scenario.Traffic),
        keys("traffic, as a list of classes", scenario.TrafficClass),
        keys("faults", scenario.Faults),
        keys("aodv", Aodv),
        keys("An entry of attacks", scenario.AttackSpec),
        keys("An entry of collectors", scenario.CollectorSpec),
        keys("defence", scenario.DefenceSpec),
        "## Experiment keys\n",
        keys("Top level", experiment.Experiment),
        keys("An entry of detectors", experiment.DetectorSpec),
        keys("evaluation", experiment.Evaluation),
        keys("evaluation.robustness", experiment.Robustness),
        "## Presets\n\n" + listing(listed["scenarios"] | listed["experiments"]),
        "## Attacks\n",
        *options_of(attacks.attack_classes(), lambda cls: cls.resolve({})),
        "### What an attack can use\n\n`node` has `id`, `others` (all other ids), `rng`, `env` (SimPy's), and:\n",
        members(attacks.Node),
        "A packet's `sender` is the neighbour that it came from, and `changed(field=value)` makes a copy.\n",
        markdown_table(
            ("packet", "fields"),
            (
                (f"`{packet.__name__}`", ", ".join(map("`{}`".format, packet._fields)))
                for packet in (attacks.RouteRequest, attacks.RouteReply, attacks.RouteError, attacks.DataPacket)
            ),
        ),
        "## Defences\n\nThey can use all that an attack can.\n",
        *options_of(attacks.defence_classes(), lambda cls: cls.resolve({})),
        "## In flight\n",
        keys("policy", Policy),
        *(f"### {cls.__name__}\n\n{members(cls)}" for cls in (Simulation, collectors.Reports, Judgement)),
        f"## Collectors\n\n### radio\n\n{listed['collectors']['radio']}\n",
        markdown_table(("column", "unit", "meaning"), ((f"`{c.name}`", c.unit, c.meaning) for c in RADIO_FEATURES)),
        "### What a collector can use\n\n`window` has:\n\n" + members(collectors.Window),
        "Each of its `packets` has:\n\n" + members(collectors.Packet),
        "## Detectors\n",
        *options_of(own, lambda cls: {field.name: field.default for field in dataclasses.fields(cls)}),
        "### Baselines\n\nTheir options are scikit-learn's.\n\n"
        + listing({name: words for name, words in listed["detectors"].items() if name not in own}),
        "### Models\n\n" + listing(listed["models"]),
        keys("harden", Hardening),
        keys("privacy", Privacy),
        "### What a detector can use\n\n`context` has the arrays `run` and `node`, and:\n\n" + members(Context),
        "## Columns\n\nA dataset's tables.\n",
        column_tables(),
        "## Commands\n\nEach is a function of `fanetlab.experiments`; "
        "`import` is `import_table`, and `list` is `available`.\n",
        *commands(),
        "## Limits\n\nBesides those of single keys:\n\n" + markdown_table(("what", "at most"), limits),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
