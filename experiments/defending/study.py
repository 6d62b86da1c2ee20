"""`defend`: every run of a scenario with a detector in the loop."""

import hashlib
import itertools
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...attacks.catalogue import BUILT_IN
from ...core import InputError, PluginsLike, read_plugins
from ...core.files import claim_folder, sole_writer, write_json
from ...core.tables.writing import write_table
from ...detectors import Detector, Model
from ...detectors.saving.model import CARD
from ...topologies import Plan, RunSpec, load_scenario
from ...topologies.scenario.schema import ScenarioLike
from ..jobs.console import say, track
from ..jobs.generation import settle_engine, workers_for
from ..jobs.invocation import invocation
from ..jobs.provenance import detector_digest, digest_of, simulator_digest, versions
from ..jobs.workers import Failure, JobsFailed, core_count
from ..pipeline.fits import catalogue_of
from ..pipeline.seen import unseen
from ..pipeline.validation import ModelLike, open_model, with_collectors_of
from . import tables
from .flights import fly_all
from .lies import flown, twin_of
from .policy import Policy

_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and ns-3's state is global
_latest: dict[str, tuple[str, Any]] = {}


def defend(
    model: ModelLike,
    scenario: ScenarioLike,
    output: str | Path,
    *,
    policy: Mapping[str, Any] | None = None,
    engine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """Fly each run of `scenario` clean, attacked, defended by `model` and with an oracle, and return `defence.csv`.

    `policy` says when the ground station isolates a UAV. The folder `output` also gets `report.html`, `summary.csv`,
    `delivery.csv`, `isolations.csv` and a figure. Runs that it already holds are not flown again.
    """
    plugins, folder, rules = read_plugins(plugins), Path(output), Policy.parse(policy or {}, "policy")
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    of_policy = {f"policy.{key}": value for key, value in (policy or {}).items()}
    record = invocation("defend", {"MODEL": model, "SCENARIO": scenario}, changes | of_policy, plugins)
    model, asked = open_model(model, plugins), load_scenario(scenario, changes)
    plan = _plan(model, Plan(with_collectors_of(model, asked), plugins))
    files, runs = model.files(catalogue_of(plan.plugins).own_classes), list(plan.runs())
    claim_folder(folder, "defence study")
    with sole_writer(folder):
        with workers_for(plan.scenario.engine, len(runs), core_count(jobs), scheduler) as workers:
            engine = settle_engine(plan.scenario.engine, workers)
            job = _Job(files, rules, engine, _code(engine))
            shared = [job.code, files[CARD].decode(), rules.model_dump(), [one.digest() for one in plan.plugins]]
            paths = {spec.name: folder / "flights" / f"{_key(spec, shared)}.json" for spec in runs}
            missing, failures = [spec for spec in runs if not paths[spec.name].exists()], {}
            if missing:
                say(f"flying {len(missing)} of {len(runs)} runs on {engine}, each in up to four ways")
            flights = workers.map(partial(_fly, job, plan.plugins), missing)
            for spec, kept in track(flights, "runs", len(runs), len(runs) - len(missing)):
                if isinstance(kept, Failure):
                    failures[spec.name] = kept
                else:
                    write_json(paths[spec.name], kept, indent=None)
        if failures:
            raise JobsFailed("runs", failures)
        kept = [(spec, json.loads(paths[spec.name].read_bytes())) for spec in runs]
        return _publish(folder, kept, plan, model, rules, engine, record)


def _plan(model: Model, plan: Plan) -> Plan:
    """On flights that the model has not seen."""
    if not model.card.scenario:
        raise InputError("this model was trained on an imported table, and `defend` needs one trained on flights")
    if "seed" in plan.scenario.sweep:
        raise InputError("`defend` cannot sweep the seed; raise `topologies` instead")
    open_keys = plan.scenario.sweep.keys() | plan.scenario.vary.keys()
    if (window := model.card.scenario["window"]) != plan.scenario.window or "window" in open_keys:
        raise InputError(f"the model was trained on windows of {window:g} s; set the scenario's `window` to that")
    if model.card.task in ("detect", "classify") and type(model.detector.detector_).suspicion is Detector.suspicion:
        say(f"warning: {model.card.detector} names no attackers, so nobody will be isolated; `sentinel` does")
    fresh = unseen(plan.scenario, model, keep_seed=True)
    if fresh.seed == plan.scenario.seed:
        return plan
    say(f"the model was trained on flights of the seed {plan.scenario.seed}, so these have the seed {fresh.seed}")
    return Plan(fresh, plan.plugins)


def _code(engine: str) -> str:
    own = digest_of(*(f"experiments/defending/{name}.py" for name in ("flights", "ground_station", "lies", "policy")))
    return f"{engine} {simulator_digest(engine)} {BUILT_IN} {own} {detector_digest()}"


def _key(spec: RunSpec, shared: Any) -> str:
    """Changes with anything that could change the run."""
    of_others = {"topologies", "attacks", "attacker_ratios", "cells_per_topology", "plugins"}
    run = [spec.scenario.model_dump(mode="json", exclude=of_others), spec.topology, spec.attacker_ratio]
    run += [entry.digest(spec.plugins) for entry in (spec.attack, spec.scenario.defence) if entry]
    digest = hashlib.sha256(json.dumps([shared, run, spec.attack and spec.attack.model_dump(mode="json")]).encode())
    for part in itertools.chain(*spec.tracks):
        digest.update(part.tobytes())
    return digest.hexdigest()[:20]


@dataclass(frozen=True)
class _Job:
    model_files: dict[str, bytes]
    policy: Policy
    engine: str
    code: str


def _fly(job: _Job, plugins: Any, spec: RunSpec) -> dict[str, Any]:
    def latest(what: str, key: str, make: Any) -> Any:
        """A topology's runs follow one another, so one twin is enough to keep."""
        if _latest.get(what, ("",))[0] != key:
            _latest[what] = key, make()
        return _latest[what][1]

    with _one_at_a_time:
        if _code(job.engine) != job.code:
            raise InputError("its worker has another version of fanetlab or of a library")
        digests, own = [job.code, *(plugin.digest() for plugin in plugins)], catalogue_of(plugins).own_classes
        twin = latest("twin", _key(twin_of(spec), digests), lambda: flown(twin_of(spec), job.engine))
        model = latest("model", f"{job.model_files[CARD]} {digests}", lambda: Model.from_files(job.model_files, own))
        return fly_all(spec, job.engine, model, job.policy, twin)


def _publish(
    folder: Path, kept: list[Any], plan: Plan, model: Model, policy: Policy, engine: str, record: Any
) -> pd.DataFrame:
    from ..reporting.defence_page import STUDY, STUDY_VERSION, defence_page
    from ..reporting.drawing import save_figure
    from ..reporting.page import remove_page
    from ..reporting.results import as_stored
    from ..reporting.study_figures import defence_figure
    from .replays import replay

    _latest.clear()
    swept, made_by = list(plan.scenario.sweep), {"engine": engine, "detector": model.card.detector}
    runs = pd.DataFrame([tables.run_row(spec, own) | made_by for spec, own in kept])
    windows = pd.concat([tables.window_rows(spec, own) for spec, own in kept], ignore_index=True)
    written = {"summary": tables.summary(runs, swept), "delivery": windows, "isolations": tables.isolation_rows(kept)}
    curves, harmful = tables.curves(windows, runs, swept), zip((spec for spec, _ in kept), runs["harmful"], strict=True)
    facts = made_by | {"trained on the dataset": model.card.dataset, "scenario seed": plan.scenario.seed}
    facts |= {"topologies": plan.scenario.topologies, "policy": policy.model_dump(), "plug-ins": record["plugins"]}
    record |= {"format_version": STUDY_VERSION, "swept": swept, "facts": facts | {"flown with": versions()}}
    record |= {"summary": as_stored(written["summary"]), "curves": as_stored(curves)}
    record |= {"replay": replay(list(harmful), model, policy, engine)}
    remove_page(folder)
    for name, table in (written | {"defence": runs}).items():
        write_table(folder / f"{name}.csv", [table])
    save_figure(defence_figure(curves, model.card.detector), folder / "defence", ("pdf", "png"))
    write_json(folder / STUDY, record, indent=None)
    defence_page(folder)
    return runs
