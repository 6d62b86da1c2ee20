"""The command line. Each command is a few lines over a function of this package."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ... import experiments as api
from .terminal_tables import show, show_defence, show_facts, show_results

app = typer.Typer(
    help="A testbed for intrusion detection in drone swarms.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write; work in it is reused.")]
File = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")]
Engine = Annotated[str | None, typer.Option(metavar="NAME", help="auto, ns3 or simpy.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", metavar="N", help="Processes; by default one per core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key; repeatable.")]
EvaluationChanges = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change evaluation.KEY; repeatable.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print metric names and values as JSON.")]
ScoresFile = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save all scores.")]
Plugins = Annotated[list[str] | None, typer.Option("--plugin", metavar="FILE", help="Your own code; repeatable.")]
# So that a script can pass the same --plugin to every command.
Unneeded = Annotated[list[str] | None, typer.Option("--plugin", hidden=True)]
ScenarioName = Annotated[str, typer.Argument(help="A scenario file or preset.")]
DatasetFolder = Annotated[Path, typer.Argument(help="A dataset's folder.")]
ModelFolder = Annotated[Path, typer.Argument(help="A saved model's folder.")]


def _parsed(assignments: list[str] | None) -> dict[str, Any]:
    from ...core import InputError
    from ...core.yaml_file import parse_yaml

    changes = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as radio.range=2000 (got {assignment!r})")
        changes[key.strip()] = parse_yaml(value, f"--set {key}")
    return changes


def _evaluation(assignments: list[str] | None) -> dict[str, Any]:
    return {key.removeprefix("evaluation."): value for key, value in _parsed(assignments).items()}


def _give_scores(compute: Callable[[], Any], as_json: bool, output: Path | None) -> None:
    from ...collectors.dataset.export import OutputFile
    from ..reporting.overview import headline_metrics

    file = output and OutputFile(output)  # a bad name is refused before the work
    results = compute()
    if file:
        file.write([results])
    if as_json:
        print(json.dumps(headline_metrics(results), indent=2))
    else:
        show_results(results)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fanetlab {version('fanetlab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    experiment: Annotated[str, typer.Argument(help="An experiment file or preset.")],
    output: Folder,
    engine: Engine = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """The main job: generate a dataset, then train and score detectors."""
    options = {"engine": engine, "jobs": jobs, "scheduler": scheduler, "plugins": plugins or ()}
    show_results(api.run(experiment, output, changes=_parsed(changes), **options))
    print(f"All scores are in {output / 'results.csv'}, and the report is {output / 'report.html'}")


@app.command()
def simulate(
    scenario: ScenarioName,
    output: Folder,
    engine: Engine = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Generate a dataset, or finish or extend one."""
    options = {"engine": engine, "jobs": jobs, "scheduler": scheduler, "plugins": plugins or ()}
    dataset = api.simulate(scenario, output, changes=_parsed(changes), **options)
    keys = [*dataset.scenario.sweep, "attack", "attacker_ratio"]
    means = dataset.runs.groupby(keys, dropna=False)[["delivery_ratio", "mean_delay_s", "routing_overhead"]].mean()
    show(means.reset_index(), f"{len(dataset.run_names)} runs on {dataset.engine} in {output}")


@app.command()
def train(
    dataset: DatasetFolder,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder.")],
    detector: Annotated[str, typer.Option("--detector", "-d", metavar="NAME", help="Which one.")] = "central",
    task: Annotated[str, typer.Option(metavar="NAME", help="The question that it answers.")] = "detect",
    also: Annotated[list[Path] | None, typer.Option(metavar="DATASET", help="Train on it too; repeatable.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A detector's option, or evaluation.KEY."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Train one detector on a whole dataset, and save it."""
    from ...core.section import with_changes

    options = with_changes({"type": detector}, _parsed(changes), fold_case=False)
    evaluation = options.pop("evaluation", None)
    api.train(dataset, options, output, task=task, also=also or (), evaluation=evaluation, plugins=plugins or ())
    print(f"Saved {detector} in {output}")


@app.command()
def evaluate(
    model: ModelFolder,
    dataset: Annotated[Path | None, typer.Argument(help="A dataset's folder; optional with --fresh.")] = None,
    fresh: Annotated[int | None, typer.Option(metavar="N", help="Fly N new topologies and score on those.")] = None,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Also score flights it trained on.")] = False,
    as_json: AsJson = False,
    output: ScoresFile = None,
    engine: Engine = None,
    jobs: Jobs = None,
    plugins: Plugins = None,
) -> None:
    """Score a saved model on flights that it has not seen."""
    options = {"fresh": fresh, "include_seen": include_seen, "engine": engine, "jobs": jobs}
    _give_scores(lambda: api.evaluate(model, dataset, plugins=plugins or (), **options), as_json, output)


@app.command()
def score(
    dataset: Annotated[Path, typer.Argument(help="A frozen dataset's folder.")],
    file: Annotated[Path, typer.Argument(help="A table with run, time and score, and perhaps node and suspicion.")],
    as_json: AsJson = False,
    output: ScoresFile = None,
    plugins: Unneeded = None,
) -> None:
    """Score predictions made elsewhere, by the rules that the dataset was frozen with."""
    _give_scores(lambda: api.score(dataset, file), as_json, output)


@app.command()
def predict(
    model: ModelFolder,
    dataset: DatasetFolder,
    output: File,
    reported: Annotated[
        bool | None,
        typer.Option("--reported/--recorded", help="With the attackers' lies, as by default once frozen, or without."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Write a saved model's score for each row of a dataset."""
    table = api.predict(model, dataset, output, reported=reported, plugins=plugins or ())
    print(f"Wrote {len(table):,} rows to {output}")


@app.command()
def evade(
    model: ModelFolder,
    scenario: ScenarioName,
    output: Folder = Path("evasion"),
    trials: Annotated[int, typer.Option(metavar="N", help="Settings to try for each attack.")] = 24,
    engine: Engine = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Search for attack settings that do damage without being detected."""
    options = {"trials": trials, "engine": engine, "jobs": jobs, "scheduler": scheduler, "plugins": plugins or ()}
    table = api.evade(model, scenario, output, changes=_parsed(changes), **options)
    title = f"{table['slipped'].sum()} of {len(table)} trials slipped through"
    if "uncaught_damage" in table:
        worst = table.sort_values(["uncaught_damage", "damage"], ascending=False).groupby("attack").head(1)
        columns = ["attack", "uncaught_damage", "uncaught", "damage", "caught_in_time", "trial", "settings"]
        show(worst.loc[:, columns], f"{title}; by attack, the one with the most damage in an uncaught run")
    else:
        worst = table.sort_values(["slipped", "damage"], ascending=False).groupby("attack").head(3)
        show(worst.drop(columns="attack"), f"{title}; the worst")
    print(f"All trials are in {output / 'evasion.csv'}, and the plot beside it")


@app.command()
def defend(
    model: ModelFolder,
    scenario: ScenarioName,
    output: Folder = Path("defence"),
    engine: Engine = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, or policy.KEY; repeatable.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Fly with a saved model in the loop, isolate whom it accuses, and measure what delivery comes back."""
    from ...core.section import plain_name, with_changes

    given = _parsed(changes)
    of_policy = {key: given.pop(key) for key in list(given) if plain_name(key).partition(".")[0] == "policy"}
    options = {"engine": engine, "jobs": jobs, "scheduler": scheduler, "plugins": plugins or ()}
    policy = with_changes({}, of_policy).get("policy")
    show_defence(api.defend(model, scenario, output, policy=policy, changes=given, **options))
    print(f"Each run is in {output / 'defence.csv'}, and the report is {output / 'report.html'}")


@app.command("import")
def import_table(
    tables: Annotated[list[Path], typer.Argument(help="Files, archives or folders with the same columns.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column with the classes.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The new dataset's folder.")],
    benign: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The label of normal rows; '' if it is blank.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out; repeatable.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Train on it though it repeats the label; repeatable.")
    ] = None,
    client: Annotated[str | None, typer.Option(metavar="COLUMN", help="Who holds each row.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Rows that a split keeps together.")] = None,
    header: Annotated[bool, typer.Option(help="Without one, columns are counted from 1.")] = True,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="A separate test file.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help=". or , where the file leaves doubt.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of a text file.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.")] = None,
    plugins: Unneeded = None,
) -> None:
    """Make a dataset of somebody else's labelled table."""
    from ...collectors.importing.table_import import import_notes

    columns: dict[str, Any] = {"label": label, "benign": benign, "drop": drop or (), "client": client, "group": group}
    reading: dict[str, Any] = {"header": header, "test": test, "decimal": decimal, "encoding": encoding, "sheet": sheet}
    print(*import_notes(api.import_table(tables, output, keep=keep or (), **columns, **reading)), sep="\n")


@app.command()
def export(
    dataset: DatasetFolder,
    output: File,
    table: Annotated[
        str, typer.Option(metavar="NAME", help="windows, links, runs, topologies, reach or one that freezing adds.")
    ] = "windows",
    plugins: Unneeded = None,
) -> None:
    """Write one table of a dataset as a single file."""
    api.export(dataset, output, table)
    print(f"Wrote {table} to {output}")


@app.command()
def audit(
    dataset: Annotated[Path, typer.Argument(help="A dataset's folder, or the output of `run`.")],
    task: Annotated[str | None, typer.Option(metavar="NAME", help="By default the one that ran, or detect.")] = None,
    changes: EvaluationChanges = None,
    plugins: Plugins = None,
) -> None:
    """Look for leaks and other reasons to distrust a score."""
    findings = api.audit(dataset, task=task, evaluation=_evaluation(changes), plugins=plugins or ())
    show(findings.assign(suspicious=findings["suspicious"].map({True: "yes", False: ""})).drop(columns="value"))


@app.command("compare-engines")
def compare_engines(
    scenario: ScenarioName,
    output: Folder = Path("engine-comparison"),
    detector: Annotated[
        str, typer.Option("--detector", "-d", metavar="NAME", help="To transfer.")
    ] = "gradient_boosting",
    streams: Annotated[int, typer.Option(metavar="N", help="Random streams to fly on each engine.")] = 2,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Fly the same flights on both engines, and compare their answers and speed."""
    options = {"detector": detector, "jobs": jobs, "scheduler": scheduler, "plugins": plugins or ()}
    comparison = api.compare_engines(scenario, output, streams=streams, changes=_parsed(changes), **options)
    for attack, table in comparison.agreement.groupby("attack"):
        show(table.drop(columns="attack"), f"Attack: {attack}")
    show(comparison.transfer.query("attack == 'all'").drop(columns="attacker_ratio"), "On unseen flights")
    show(comparison.telling_apart, "Telling the engines apart (0.5 is chance)")
    show(comparison.speed, "CPU seconds per run")


@app.command()
def check(
    file: Annotated[str, typer.Argument(help="A scenario or experiment file or preset.")],
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Validate a file and estimate its job, writing nothing."""
    show_facts({file: "is valid"} | api.check(file, changes=_parsed(changes), plugins=plugins or ()))


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="The output of `run` or `defend`.")], plugins: Plugins = None
) -> None:
    """Draw a folder's report again."""
    print(f"Wrote {api.report(folder, plugins=plugins or ())}")


@app.command()
def freeze(dataset: DatasetFolder, changes: EvaluationChanges = None, plugins: Plugins = None) -> None:
    """Make a dataset publishable: fixed splits, lies and rules, checksums, flights and a content id."""
    print(f"Content id: {api.freeze(dataset, evaluation=_evaluation(changes), plugins=plugins or ())}")


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path(), plugins: Unneeded = None) -> None:
    """Write commented starter files, and JSON Schemas for editors."""
    print(*api.init(folder), f"Next: fanetlab run {folder / 'experiment.yaml'} -o out", sep="\n")


@app.command("list")
def list_available(plugins: Plugins = None) -> None:
    """List the presets, attacks, defences, detectors and models."""
    for kind, entries in api.available(plugins=plugins or ()).items():
        print(f"\n{kind}:")
        show_facts({f"  {name}": words for name, words in entries.items()})


@app.command()
def doctor(plugins: Plugins = None) -> None:
    """Say which engines load, and why not."""
    show_facts(api.doctor(plugins=plugins or ()))


@app.command("install-ns3")
def install_ns3(plugins: Unneeded = None) -> None:
    """Download ns-3 from PyPI into this environment."""
    api.install_ns3()
    print("ns-3 is installed; `fanetlab doctor` tests it")


def main() -> None:
    # Idle BLAS threads, and collecting garbage among the libraries' modules, are a third of a short command's cost.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except MemoryError:
        from ...core.errors import OUT_OF_MEMORY

        sys.exit(f"error: {OUT_OF_MEMORY}")
    except (ValueError, OSError) as error:
        from ...core import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
