"""Searching for the settings under which an attack does harm unnoticed, by flying them."""

import hashlib
import json
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...attacks import Attack
from ...attacks.catalogue import BUILT_IN
from ...collectors import Dataset
from ...collectors.dataset.manifest import MANIFEST
from ...core import InputError, PluginsLike, read_plugins
from ...core.files import claim_folder, has_keys, sole_writer
from ...core.search_space import is_integer_setting, suggest
from ...core.tables.writing import write_table
from ...detectors import Model
from ...detectors.tasks.catalogue import task_named
from ...topologies import Plan, Scenario, load_scenario
from ...topologies.scenario.schema import ScenarioLike
from ...topologies.scenario.stored import draws_for
from ..jobs.console import say
from ..jobs.generation import generate
from ..jobs.provenance import simulator_digest
from ..pipeline.seen import unseen
from ..pipeline.validation import ModelLike, open_model, score_model, with_collectors_of
from ..reporting.figures import evasion_figure, save_figure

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
    """
    plugins, folder = read_plugins(plugins), Path(output)
    model = open_model(model, plugins)
    changes = {**(changes or {}), **({"engine": engine} if engine else {})}
    plan = Plan(with_collectors_of(model, load_scenario(scenario, changes)), plugins)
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
        slipped, figure = slipping and fly(slipping), evasion_figure(table, HARMFUL, NOTICED)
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
    studies = {
        attack.name: optuna.create_study(
            directions=["maximize", "minimize"], sampler=optuna.samplers.TPESampler(n_startup_trials=BATCH, seed=0)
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
        for name, outcome in _outcomes(flown, score_model(model, flown, plugins=plan.plugins)).items():
            attack, trial, settings = asked[name]
            if trial:
                studies[attack].tell(trial, [outcome["damage"], outcome["detection"]])
            rows.append({"attack": attack, "trial": name, **outcome, "settings": json.dumps(settings)})
    table = pd.DataFrame(rows)
    table["slipped"] = (table["damage"] >= HARMFUL) & (table["detection"] < NOTICED)
    slipped = list(table.loc[table["slipped"], "trial"])
    return table, with_trials(slipped) if slipped else None


def _suggest(trial: Any, attack: type[Attack]) -> dict[str, Any]:
    """The attack's own settings, and a share of the time for which it is on."""
    settings = {}
    for name, bounds in attack.search_space.items():
        value = suggest(trial, name, bounds, is_integer_setting(attack, name), log=True)
        settings[name] = value if isinstance(value, int) else min(max(float(f"{value:.3g}"), bounds[0]), bounds[1])
    duty = trial.suggest_float("duty", 0.1, 1.0)
    return settings | ({"on_for": round(PAUSE_S * duty / (1 - duty), 1), "off_for": PAUSE_S} if duty < 0.8 else {})


def _outcomes(flown: Dataset, scores: pd.DataFrame) -> dict[str, dict[str, float]]:
    delivery = flown.runs.groupby("attack")["delivery_ratio"].mean()
    if not delivery["none"] > 0:
        raise InputError("the clean runs deliver nothing, so no attack can do damage")
    own = scores[(scores["detector"] == scores["detector"].iloc[0]) & (scores["level"] == "swarm")]
    rates = own.pivot_table("value", "attack", "metric").reindex(columns=["detection_rate", "false_positive_rate"])
    return {
        str(name): {
            "damage": float(1 - delivery[str(name)] / delivery["none"]),
            "detection": float(np.nan_to_num(rate["detection_rate"])),
            "false_positive_rate": float(np.nan_to_num(rate["false_positive_rate"])),
        }
        for name, rate in rates.iterrows()
    }
