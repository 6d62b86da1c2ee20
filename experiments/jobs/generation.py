"""Generating a dataset."""

import hashlib
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ...attacks import attack_classes
from ...attacks.catalogue import behaviour_versions
from ...collectors import FEATURE_NAMES, Dataset
from ...collectors.catalogue import choose
from ...collectors.dataset.manifest import FORMAT_VERSION, Code, CollectedColumn, SimulatedManifest
from ...collectors.dataset.writer import DatasetWriter, existing_manifest
from ...core import InputError, Plugin, PluginsLike, plugin_name
from ...topologies import AttackSpec, Plan, RunSpec, load_scenario
from ...topologies.scenario.schema import ScenarioLike
from . import estimate
from .console import in_words, say, track
from .memory import flights_at_once
from .provenance import installed, simulator_digest, versions
from .workers import Cluster, Failure, JobsFailed, LocalProcesses, ThisProcess, Workers, core_count

_one_at_a_time = threading.Lock()  # loading a plug-in must not change the code under another thread's run


def simulate(
    scenario: ScenarioLike,
    output: str | Path,
    *,
    engine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> Dataset:
    """Fly every run of `scenario` that the folder `output` lacks, and return the dataset.

    `scenario` is a preset's name, a YAML file, a mapping or a `Scenario`; `changes` sets dotted keys
    in it. `jobs` is the number of local processes, by default one per core. `scheduler` is the
    address of a Dask scheduler to use instead.
    """
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    dataset = generate(Plan(load_scenario(scenario, changes), plugins), Path(output), jobs, scheduler)
    _tell_of_idle_attacks(dataset)
    return dataset


def _tell_of_idle_attacks(dataset: Dataset) -> None:
    runs = dataset.runs[dataset.runs["attack"] != "none"]
    for attack, is_idle in (runs["idle_attackers"] == runs["attackers"].map(len)).groupby(runs["attack"]):
        if is_idle.any():
            say(
                f"warning: no attacker acted in {is_idle.sum()} of the {len(is_idle)} runs of the attack {attack!r}, "
                "yet those runs are labelled as attacked"
            )


def generate(plan: Plan, folder: Path, jobs: int | None = None, scheduler: str | None = None) -> Dataset:
    engine, runs, cores = plan.scenario.engine, list(plan.runs()), core_count(jobs)
    cores = cores if scheduler else flights_at_once(cores, (spec.scenario for spec in runs))
    chosen = choose(plan.scenario.collectors, plan.plugins)
    for line in plan.tracks_read:
        say(f"flights: {line}")
    begun = existing_manifest(folder)
    if engine == "auto" and begun and begun.engine in ("ns3", "simpy"):
        engine = begun.engine
        say(f"engine: {engine}, as in the runs already in {folder}")
    with workers_for(engine, len(runs), cores, scheduler) as workers:
        engine = settle_engine(engine, workers)
        code = _code(plan, engine, workers)
        code = code.changed(collectors=chosen.digests) if chosen.digests else code
        code = code.changed(defences=defences) if (defences := plan.defence_digests) else code
        resolved: dict[str, Any] = plan.scenario.model_dump(mode="json") | {"engine": engine}
        resolved["collectors"] = chosen.spelt_out
        # A published manifest should not give away the layout of its author's disk.
        resolved["plugins"] = [plugin_name(plugin.location) for plugin in plan.plugins]
        resolved["mobility"]["files"] = [Path(name).name for name in plan.scenario.mobility.files]
        manifest = SimulatedManifest(
            format_version=FORMAT_VERSION,
            engine=engine,
            runs=len(runs),
            features=[*FEATURE_NAMES, *(column.name for column in chosen.columns)],
            versions=versions(),
            scenario=resolved,
            code=code,
        )
        if collected := [
            CollectedColumn(name=c.name, collector=c.group, unit=c.unit, meaning=c.meaning) for c in chosen.columns
        ]:
            manifest = manifest.changed(collected=collected)
        with DatasetWriter.open(folder, manifest, plan) as writer:
            missing = [spec for spec in runs if not writer.has(spec)]
            if missing:
                _announce(missing, len(runs), engine, workers)
            failures = {}
            results = workers.map(partial(_fly, engine, code), missing)
            for spec, files in track(results, "runs", len(runs), len(runs) - len(missing)):
                if isinstance(files, Failure):
                    failures[spec.name] = files
                else:
                    writer.add(spec, files)
            if not failures:
                writer.finish()
    if failures:
        raise JobsFailed("runs", failures)
    dataset = Dataset(folder)
    if isinstance(dataset.manifest, SimulatedManifest) and dataset.manifest.code != code:
        say(f"{folder} is complete, and stays as another version of fanetlab, NumPy or ns-3 flew it")
    return dataset


def workers_for(engine: str, runs: int, cores: int, scheduler: str | None) -> Workers:
    if scheduler:
        return Cluster(scheduler)
    return ThisProcess() if engine == "simpy" and 1 in (cores, runs) else LocalProcesses(cores)


def ns3_problem(workers: Workers) -> str | None:
    """Why ns-3 does not load on a worker, or None if it does."""
    outcome = workers.call(_load_ns3, None)
    return outcome.cause if isinstance(outcome, Failure) else None


def _load_ns3(_: None) -> None:
    from ...sim.ns3 import load_bridge

    load_bridge()


def settle_engine(engine: str, workers: Workers) -> str:
    problem = None if engine == "simpy" else ns3_problem(workers)
    if problem and engine == "ns3":
        raise InputError(problem)
    if problem:
        say(f"engine: fell back to simpy, because {problem}")
    return "simpy" if problem or engine == "simpy" else "ns3"


def _code(plan: Plan, engine: str, workers: Workers) -> Code:
    ns3 = workers.call(installed, "ns3") if engine == "ns3" else None  # a cluster's client need not have it
    if isinstance(ns3, Failure):
        raise InputError(ns3.cause)
    tracks = [part.tobytes() for read in plan.recordings.values() for track in read.tracks for part in track]
    recorded = hashlib.sha256(b"".join(tracks)).hexdigest()[:16] if tracks else ""
    return Code(
        simulator=simulator_digest(engine),
        ns3=ns3,
        attack_versions={attack.name: _attack_versions(attack, plan.plugins) for attack in plan.scenario.attacks},
        attacks={attack.name: attack.digest(plan.plugins) for attack in plan.scenario.attacks},
        tracks=recorded,
    )


def _attack_versions(attack: AttackSpec, plugins: tuple[Plugin, ...]) -> dict[str, int]:
    classes = attack_classes(plugins)
    return dict(item for part in attack.parts for item in behaviour_versions(classes[part.type]).items())


def _announce(missing: list[RunSpec], total: int, engine: str, workers: Workers) -> None:
    size = min(workers.size, len(missing))
    message = f"flying {len(missing)} of {total} runs on {engine}, {size} at a time"
    if estimate.is_long(missing, engine):
        found = workers.call(estimate.fly_trials, estimate.trial_flights(missing))
        if not isinstance(found, Failure):
            about, seconds = "at least" if found.is_lower_bound else "about", found.cpu_seconds / size
            message += f": {about} {in_words(seconds * (estimate.NS3_SLOWDOWN if engine == 'ns3' else 1))}"
            message += f" (--engine simpy would take {about} {in_words(seconds)})" if engine == "ns3" else ""
    say(message)


def _fly(engine: str, code: Code, spec: RunSpec) -> dict[str, bytes]:
    from ...sim import fly

    with _one_at_a_time:
        same = simulator_digest(engine) == code.simulator and (engine != "ns3" or installed("ns3") == code.ns3)
        same = same and choose(spec.scenario.collectors, spec.plugins).digests == code.collectors
        if defence := spec.scenario.defence:
            same = same and defence.digest(spec.plugins) == code.defences[defence.type]
        if spec.attack and same:
            same = spec.attack.digest(spec.plugins) == code.attacks[spec.attack.name]
            same &= _attack_versions(spec.attack, spec.plugins) == code.attack_versions[spec.attack.name]
        if not same:
            raise InputError(
                "its worker has another version of fanetlab, NumPy, ns-3, the plug-in or a library that it imports"
            )
        return fly(spec, engine)
