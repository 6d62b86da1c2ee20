"""Searching for the settings under which an attack does harm unnoticed, by flying them."""

import hashlib
import json
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...attacks import Attack
from ...attacks.catalogue import BUILT_IN
from ...collectors import Dataset
from ...collectors.dataset.manifest import MANIFEST
from ...core import InputError, Plugin, PluginsLike, read_plugins
from ...core.files import claim_folder, has_keys, sole_writer
from ...core.search_space import is_integer_setting, suggest
from ...core.tables.writing import write_table
from ...detectors import Model
from ...detectors.evaluation.over_time import Catch
from ...detectors.evaluation.scoring import score_detector
from ...detectors.tasks.catalogue import task_named
from ...topologies import Plan, Scenario, load_scenario
from ...topologies.plan import MAX_RUNS
from ...topologies.scenario.schema import ScenarioLike
from ...topologies.scenario.stored import draws_for
from ..jobs.console import say
from ..jobs.generation import generate
from ..jobs.provenance import simulator_digest
from ..pipeline.experiment import Evaluation
from ..pipeline.fits import problem_for_model
from ..pipeline.seen import unseen
from ..pipeline.validation import ModelLike, open_model, with_collectors_of
from ..reporting.drawing import save_figure
from ..reporting.study_figures import evasion_figure, uncaught_figure

BATCH = 8
PAUSE_S = 20.0
NOTICED = 0.5
HARMFUL = 0.05


def evade(
    model: ModelLike,
    scenario: ScenarioLike,
    output: str | Path,
    *,
    trials: int = 24,
    engine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: PluginsLike = (),
) -> pd.DataFrame:
    """Try `trials` settings of each attack in `scenario` against `model`, and return a row for each.

    `damage` is the share of the clean delivery that is lost, and `detection` the share of attacked
    windows, pauses aside, with a swarm alarm. Trials with at least 5% damage and under 50% detection have `slipped`:
    their runs form the dataset `output/slipped`, which `train` takes as `also`.

    A model with a threshold is attacked at it. A run is uncaught if no incident opens during its attack. `uncaught` is
    the share of such runs, `uncaught_damage` the most damage in one of them, and `most_uncaught_damage` the most in
    any trial of that attack. `caught_in_time` is of the harmful runs. A trial has `slipped` if one is uncaught.
    """
    plugins, folder = read_plugins(plugins), Path(output)
    model = open_model(model, plugins)
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    scenario = load_scenario(scenario, changes)
    if scenario.cells_per_topology:
        # Every trial must meet every topology, or the search would compare flights and not settings.
        # Unlike null, dealing all cells still spares an attack the ratios that give it too few attackers.
        scenario = scenario.changed({"cells_per_topology": MAX_RUNS})
    plan = Plan(with_collectors_of(model, scenario), plugins)
    if (
        not task_named(model.card.task).has_swarm_level
        or not plan.scenario.attacks
        or plan.scenario.sweep
        or trials < 1
    ):
        raise InputError(
            "evade needs a model for detect or classify, a scenario with attacks and no sweep, and a trial"
        )
    if has_keys(folder / "slipped" / MANIFEST, "content_id"):
        raise InputError(f"{folder / 'slipped'} is frozen, and a new search would replace it; choose another folder")
    claim_folder(folder, "evasion search")

    def fly(batch: Scenario) -> Dataset:
        """Under a name of its own, so that a repeated search finds it and another search is not in its way."""
        planned = Plan(batch, plugins)
        code = [plugin.digest() for plugin in planned.plugins], BUILT_IN, *map(simulator_digest, ("simpy", "ns3"))
        name = hashlib.sha256(f"{planned.scenario.model_dump_json()} {code}".encode()).hexdigest()[:12]
        return generate(planned, folder / "trials" / name, jobs, scheduler)

    with sole_writer(folder):
        table, slipping = _search(model, plan, trials, fly)
        slipped = slipping and fly(slipping)
        figure = uncaught_figure(table) if model.card.alarm else evasion_figure(table, HARMFUL, NOTICED)
        for name in ("evasion.csv", "evasion.pdf", "evasion.png"):
            (folder / name).unlink(missing_ok=True)
        if (folder / "slipped").exists():
            shutil.rmtree(folder / "slipped")
        if slipped:
            shutil.copytree(slipped.folder, folder / "slipped")
            say(f"to learn from what slipped through: fanetlab train DATASET --also {folder / 'slipped'} ...")
        write_table(folder / "evasion.csv", [table])
        save_figure(figure, folder / "evasion", ("pdf", "png"))
    return table


def _search(
    model: Model, plan: Plan, trials: int, fly: Callable[[Scenario], Dataset]
) -> tuple[pd.DataFrame, Scenario | None]:
    """A row for each trial, and the scenario of those that slipped through."""
    import optuna

    base = unseen(plan.scenario, model, keep_seed=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    aims: dict[str, Any] = ({"uncaught_damage": "maximize"} if model.card.alarm else {}) | {
        "damage": "maximize",
        "detection": "minimize",
    }
    studies = {
        attack.name: optuna.create_study(
            directions=list(aims.values()), sampler=optuna.samplers.TPESampler(n_startup_trials=BATCH, seed=0)
        )
        for attack in base.attacks
    }
    rows, specs, draws = [], {}, {}

    def with_trials(names: Collection[str]) -> Scenario:
        vary = draws_for(dict(base), None) | {key: drawn for name in names for key, drawn in draws[name].items()}
        return base.changed({"attacks": [specs[name] for name in names], "vary": vary})

    for first in range(0, trials, BATCH):
        asked = {}
        for attack in base.attacks:
            searched = Attack if attack.of else plan.attack_class(attack)
            for number in range(first, min(first + BATCH, trials)):
                name, trial = f"{attack.name}_{number}", studies[attack.name].ask() if number else None
                settings = _suggest(trial, searched) if trial else {}  # the first is the attack as given
                asked[name] = (attack.name, trial, settings)
                specs[name] = attack.model_dump() | settings | {"name": name}
                # What the search leaves alone is still drawn.
                draws[name] = {
                    key.replace(f"attacks.{attack.name}.", f"attacks.{name}.", 1): drawn
                    for key, drawn in draws_for(dict(base), attack.name).items()
                    if key.split(".", 2)[2] not in map(str.lower, settings)
                }
        flown = fly(with_trials(asked))
        base = base.changed({"engine": flown.engine})
        for name, outcome in _outcomes(model, flown, plan.plugins).items():
            attack, trial, settings = asked[name]
            if trial:
                studies[attack].tell(trial, [outcome[aim] for aim in aims])
            rows.append({"attack": attack, "trial": name, **outcome, "settings": json.dumps(settings)})
    table = pd.DataFrame(rows)
    table["slipped"] = table.pop("slipped")  # the last column
    if model.card.alarm:
        table["most_uncaught_damage"] = table.groupby("attack")["uncaught_damage"].transform("max")
    slipped = list(table.loc[table["slipped"], "trial"])
    return table, with_trials(slipped) if slipped else None


def _suggest(trial: Any, attack: type[Attack]) -> dict[str, Any]:
    """The attack's own settings, and a share of the time for which it is on."""
    settings = {}
    for name, bounds in attack.search_space.items():
        value = suggest(trial, name, bounds, is_integer_setting(attack, name), log=True)
        settings[name] = value if isinstance(value, int) else min(max(float(f"{value:.3g}"), bounds[0]), bounds[1])
    duty = trial.suggest_float("share of time on", 0.1, 1.0)  # no setting can have this name
    return settings | ({"on_for": round(PAUSE_S * duty / (1 - duty), 1), "off_for": PAUSE_S} if duty < 0.8 else {})


def _outcomes(model: Model, flown: Dataset, plugins: tuple[Plugin, ...]) -> dict[str, dict[str, Any]]:
    """By trial."""
    delivery = flown.runs.groupby("attack")["delivery_ratio"].mean()
    if not delivery["none"] > 0:
        raise InputError("the clean runs deliver nothing, so no attack can do damage")
    problem, detector = problem_for_model(model, flown, Evaluation.parse(model.card.evaluation), plugins)
    scores = score_detector(detector, problem, problem.trials, problem.trainable, model.card.alarm)
    swarm = scores.table().query("level == 'swarm' and attack != 'all'")
    rates = swarm.pivot_table("value", "attack", "metric").reindex(columns=["detection_rate", "false_positive_rate"])
    outcomes = {}
    for name, rate in rates.iterrows():
        damage = float(1 - delivery[str(name)] / delivery["none"])
        detection, false_positive_rate = np.nan_to_num(rate.to_numpy()).tolist()
        outcome = {"damage": damage, "detection": detection, "false_positive_rate": false_positive_rate}
        if model.card.alarm:
            outcomes[str(name)] = outcome | at_the_budget([catch for catch in scores.catches if catch.attack == name])
        else:
            outcomes[str(name)] = outcome | {"slipped": damage >= HARMFUL and detection < NOTICED}
    return outcomes


def at_the_budget(catches: Sequence[Catch]) -> dict[str, Any]:
    """What became of one trial's runs."""
    uncaught, harmful = [run for run in catches if not run.at_all], [run for run in catches if run.is_harmful]
    return {
        "uncaught": len(uncaught) / len(catches) if catches else np.nan,
        "uncaught_damage": max([0.0, *(run.damage for run in uncaught)]),
        "harmful_runs": len(harmful),
        "caught_in_time": float(np.mean([run.in_time for run in harmful])) if harmful else np.nan,
        "slipped": any(run.is_harmful for run in uncaught),
    }
