"""Checking a file, and checking this installation."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..attacks import attack_classes, defence_classes
from ..collectors import FEATURE_NAMES, collector_classes
from ..collectors.catalogue import choose
from ..core import PluginsLike, read_plugins
from ..topologies import Plan, RunSpec, load_scenario, measure_connectivity
from ..topologies.connectivity import expected_neighbours
from ..topologies.scenario import schema as scenario
from .jobs import estimate
from .jobs.console import in_words
from .jobs.generation import ns3_problem
from .jobs.memory import flight_bytes, flights_at_once, gigabytes, rows_of
from .jobs.provenance import installed, versions
from .jobs.workers import Failure, JobsFailed, LocalProcesses, attempt, core_count
from .pipeline.experiment import PRESETS, ExperimentLike, is_scenario, load_experiment, read_file

SHORTEST_TRIAL_S = 4  # before that, most packets are still waiting for their first route
MOST_MEASURED = 21
ERRORS_PER_PACKET = 10  # swarm50 sends about one


def check(
    file: ExperimentLike, *, changes: Mapping[str, Any] | None = None, plugins: PluginsLike = ()
) -> dict[str, str]:
    """Validate a scenario or experiment, and describe the job. Nothing is written.

    The time comes from short trial flights, which also try out the user's own attacks and collectors.
    """
    experiment, cores = load_experiment(file, changes), core_count(None)
    values = read_file(file)[0] if isinstance(file, str | Path) else file
    if isinstance(values, Mapping) and is_scenario(values):
        return _describe(Plan(load_scenario(experiment.scenario), plugins), cores)
    from .pipeline.forecast import forecast
    from .pipeline.preparation import Preparation

    prepared = Preparation(experiment, plugins)
    source, expected = prepared.source, forecast(prepared)
    trainers = min(expected.trainings_at_once(cores), expected.trainings)
    others = [plan for plans in prepared.others.values() for plan in plans.values()]
    without = f", without the work of {', '.join(expected.unknown)}" if expected.unknown else ""
    about = "at least" if without else "about"
    facts = _describe(source, cores, others) if isinstance(source, Plan) else {"dataset": str(source.folder)}
    return facts | {
        "task": experiment.task,
        "detectors": ", ".join(experiment.labels),
        "split": ", ".join((*prepared.splits, *prepared.others)),
        "trainings": f"{expected.trainings:,}",
        "time to train and score": f"{about} {in_words(expected.seconds_on(trainers))} on {trainers} cores{without}",
        "memory to train": f"{about} {gigabytes(expected.process_bytes)} a process",
    }


def _describe(plan: Plan, cores: int, others: Sequence[Plan] = ()) -> dict[str, str]:
    """`others` are the flights of `test_on`. They are taken to cost as much for each row."""
    runs = list(plan.runs())
    cores = flights_at_once(cores, (spec.scenario for spec in runs))
    further = [column.name for column in choose(plan.scenario.collectors, plan.plugins).columns]
    trials = attempt(estimate.fly_trials, estimate.trial_flights(runs))
    if isinstance(trials, Failure):
        raise JobsFailed("trial flights", {"trial": trials})
    seconds, about = trials.cpu_seconds / min(cores, len(runs)), "at least" if trials.is_lower_bound else "about"
    rows = sum(rows_of(spec.scenario) for spec in runs)
    seconds *= 1 + sum(rows_of(spec.scenario) for other in others for spec in other.runs()) / rows
    return {
        "runs": f"{len(runs):,} on {plan.scenario.topologies} topologies",
        "rows": f"{rows:,}",
        **({"features": f"the {len(FEATURE_NAMES)}, and {', '.join(further)}"} if further else {}),
        **({"flights": " | ".join(plan.tracks_read)} if plan.tracks_read else {}),
        **(_connectivity_spread(runs) if plan.scenario.vary else _connectivity(runs[0])),
        **_delivery(trials),
        **(_cost_spread(trials, runs) if plan.scenario.vary else {}),
        "time on simpy": f"{about} {in_words(seconds)} on {cores} cores",
        "time on ns3": f"{about} {in_words(seconds * estimate.NS3_SLOWDOWN)}",
        "memory to fly": f"about {gigabytes(flight_bytes(spec.scenario for spec in runs))} a process",
    }


def _connectivity(spec: RunSpec) -> dict[str, str]:
    found = measure_connectivity(spec.scenario, spec.tracks)
    return {
        "neighbours": f"{found.neighbours:.1f} per node",
        "connected": f"{found.connected_pairs:.1%} of the pairs of nodes",
    }


def _connectivity_spread(runs: list[RunSpec]) -> dict[str, str]:
    """Measured on topologies that run evenly from the sparsest draw to the densest."""
    clean = sorted((spec for spec in runs if not spec.attack), key=lambda spec: expected_neighbours(spec.scenario))
    sample = [clean[n] for n in np.linspace(0, len(clean) - 1, min(len(clean), MOST_MEASURED)).round().astype(int)]
    found = [measure_connectivity(spec.scenario, spec.tracks, spec.topology) for spec in sample]
    neighbours, connected = np.quantile(found, [0, 1, 0.5], axis=0).T
    among = f" in {len(sample)} of the topologies" if len(sample) < len(clean) else ""
    return {
        "neighbours": "{:.1f} to {:.1f} per node, with a median of {:.1f}".format(*neighbours) + among,
        "connected": "{:.1%} to {:.1%} of the pairs of nodes, with a median of {:.1%}".format(*connected),
    }


def _cost_spread(trials: estimate.Estimate, runs: list[RunSpec]) -> dict[str, str]:
    durations = {spec.name: spec.scenario.duration for spec in runs if not spec.attack}
    costs = [trial.cpu_s / trial.flown_s * durations[spec.name] for spec, trial in trials.clean]
    if len(costs) < 2:
        return {}
    return {"cost": f"{min(costs):.3g} to {max(costs):.3g} CPU seconds per clean run on simpy, in {len(costs)} trials"}


def _delivery(trials: estimate.Estimate) -> dict[str, str]:
    """How the worst clean trial flight fared, and whether AODV is to blame."""
    judged = [
        (trial.packets_delivered / trial.packets_sent, spec, trial)
        for spec, trial in trials.clean
        if trial.packets_sent and trial.flown_s >= SHORTEST_TRIAL_S
    ]
    if not judged:
        return {"clean delivery": "unknown, as the trial flights were too short"}
    delivery, spec, trial = min(judged, key=lambda found: found[0])
    drawn = {key: value for key, (value, _) in spec.varied.items()}
    where = "".join(f", {key} = {value}" for key, value in (spec.swept | drawn).items())
    facts = {"clean delivery": f"{delivery:.0%} in the first {trial.flown_s:.3g} s of the worst trial flight{where}"}
    errors = trial.route_errors / trial.packets_sent
    if errors > ERRORS_PER_PACKET and delivery < (connected := measure_connectivity(spec.scenario).connected_pairs) / 2:
        facts["warning"] = (
            f"AODV drowns in route errors with no attacker: {errors:.0f} for each data packet, and {delivery:.0%} "
            f"delivered where {connected:.0%} of the pairs have a path. Attacks will hardly show; "
            "try fewer UAVs, a larger area or a shorter radio.range"
        )
    return facts


def available(*, plugins: PluginsLike = ()) -> dict[str, dict[str, str]]:
    """By kind and name, a line on everything that a file can name."""
    from ..detectors.networks.registry import MODELS
    from .pipeline.fits import catalogue_of

    def first_line(thing: Any) -> str:
        is_documented = isinstance(thing, type) or inspect.isfunction(thing)
        return (thing.__doc__ or "").partition("\n")[0] if is_documented else " ".join(repr(thing).split())

    def presets(folder: Path) -> dict[str, str]:
        files = sorted(folder.glob("*.yaml"))
        return {file.stem: file.read_text("utf-8").partition("\n")[0].removeprefix("# ") for file in files}

    loaded = read_plugins(plugins)
    catalogue = catalogue_of(loaded)
    return {
        "scenarios": presets(scenario.PRESETS),
        "experiments": presets(PRESETS),
        "attacks": {name: first_line(attack) for name, attack in attack_classes(loaded).items()}
        | {"mixed": "Deals the attacks in `of` out to the attackers."},
        "defences": {name: first_line(defence) for name, defence in defence_classes(loaded).items()},
        "collectors": {name: first_line(collector) for name, collector in collector_classes(loaded).items()},
        "detectors": {name: first_line(detector) for name, detector in catalogue.detectors.items()},
        "models": {
            name: MODELS[name].about if name in MODELS else first_line(m) for name, m in catalogue.models.items()
        },
    }


def doctor(*, plugins: PluginsLike = ()) -> dict[str, str]:
    """Which engines fly, why not, and what is installed."""
    loaded = {f"plug-in {plugin.location}": "loads" for plugin in read_plugins(plugins) if plugin.load()}
    with LocalProcesses(1) as worker:
        kernel, ns3 = worker.call(_fly_briefly, None), ns3_problem(worker)
    return (
        {
            "engine simpy": f"does not work: {kernel.cause}" if isinstance(kernel, Failure) else "works",
            "engine ns3": f"does not work: {ns3}" if ns3 else "works",
            "engine auto": "takes simpy" if ns3 else "takes ns3",
            "cluster": "Dask is installed" if installed("distributed") else 'needs: pip install ".[cluster]"',
            "cores": str(core_count(None)),
        }
        | loaded
        | versions()
    )


def _fly_briefly(_: None) -> None:
    from ..sim import fly

    fly(next(Plan(load_scenario(changes={"duration": 5})).runs()), "simpy")
