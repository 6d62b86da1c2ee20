"""Checking a file, and checking this installation."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..attacks import Plugin
from ..topologies import Plan, load_scenario, measure_connectivity
from . import estimate
from .console import in_words
from .experiment import ExperimentLike, is_scenario, load_experiment, read_file
from .generation import ns3_problem
from .provenance import installed, versions
from .workers import Failure, JobsFailed, LocalProcesses, attempt, core_count


def check(
    file: ExperimentLike, *, changes: Mapping[str, Any] | None = None, plugins: Iterable[str | Path] = ()
) -> dict[str, str]:
    """Validate a scenario or experiment, and describe the job. Nothing is written.

    The time comes from short trial flights, which also try out the user's own attacks.
    """
    experiment, facts = load_experiment(file, changes), {}
    values = read_file(file)[0] if isinstance(file, str | Path) else file
    if isinstance(values, Mapping) and is_scenario(values):
        source = Plan(load_scenario(experiment.scenario), plugins)
    else:
        from .runner import Preparation

        prepared = Preparation(experiment, plugins)
        source = prepared.source
        facts = {
            "task": experiment.task,
            "detectors": ", ".join(experiment.labels),
            "split": ", ".join(prepared.splits),
        }
    return (_describe(source) if isinstance(source, Plan) else {"dataset": str(source.folder)}) | facts


def _describe(plan: Plan) -> dict[str, str]:
    runs, cores = list(plan.runs()), core_count(None)
    connectivity = measure_connectivity(plan.variants[0][1])
    seconds = attempt(estimate.simpy_cpu_seconds, estimate.trial_flights(runs))
    if isinstance(seconds, Failure):
        raise JobsFailed("trial flights", {"trial": seconds})
    seconds /= min(cores, len(runs))
    rows = sum(spec.scenario.nodes * int(spec.scenario.duration / spec.scenario.window + 1e-9) for spec in runs)
    return {
        "runs": f"{len(runs):,} on {plan.scenario.topologies} topologies",
        "rows": f"{rows:,}",
        "neighbours": f"{connectivity.neighbours:.1f} per node",
        "connected": f"{connectivity.connected_pairs:.1%} of the pairs of nodes",
        "time on simpy": f"about {in_words(seconds)} on {cores} cores",
        "time on ns3": f"about {in_words(seconds * estimate.NS3_SLOWDOWN)}",
    }


def doctor(*, plugins: Iterable[str | Path] = ()) -> dict[str, str]:
    """Which engines load, why not, and what is installed."""
    loaded = {f"plug-in {name}": "loads" for name in plugins if Plugin.read(name).load()}
    with LocalProcesses(1) as worker:
        kernel, ns3 = worker.call(_fly_briefly, None), ns3_problem(worker)
    return (
        {
            "engine simpy": f"does not work: {kernel.cause}" if isinstance(kernel, Failure) else "works",
            "engine ns3": f"does not work: {ns3}" if ns3 else "loads",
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
