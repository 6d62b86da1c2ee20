"""Searching for the settings under which an attack does harm unnoticed, by flying them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..attacks import InputError, PluginsLike, read_plugins
from ..collectors import Dataset
from ..collectors.storage import refuse_foreign
from ..collectors.table_files import write_table
from ..topologies import Plan, Scenario, load_scenario
from ..topologies.scenario import ScenarioLike
from .console import say
from .figures import evasion_figure, save_figure
from .generation import generate
from .seen import unseen
from .validation import ModelLike, open_model, score_model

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
    windows with a swarm alarm. Trials with at least 5% damage and under 50% detection have `slipped`:
    their runs form the dataset `output/slipped`, which `train` takes as `also`.
    """
    import optuna

    plugins, folder = read_plugins(plugins), Path(output)
    model = open_model(model, plugins)
    plan = Plan(load_scenario(scenario, {**(changes or {}), **({"engine": engine} if engine else {})}), plugins)
    if (
        model.card["task"] not in ("detect", "classify")
        or not plan.scenario.attacks
        or plan.scenario.sweep
        or trials < 1
    ):
        raise InputError(
            "evade needs a model for detect or classify, a scenario with attacks and no sweep, and a trial"
        )
    refuse_foreign(folder, "evasion.csv", "result folder", beside=("trials", "slipped"))
    base = unseen(plan.scenario, model, keep_seed=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    studies = {
        attack.name: optuna.create_study(
            directions=["maximize", "minimize"], sampler=optuna.samplers.TPESampler(n_startup_trials=BATCH, seed=0)
        )
        for attack in base.attacks
    }
    rows, specs = [], {}
    for first in range(0, trials, BATCH):
        asked = {}
        for attack in base.attacks:
            ranges = plan.attack_class(attack.parts[0]).search_space if len(attack.parts) == 1 else {}
            for number in range(first, min(first + BATCH, trials)):
                name, trial = f"{attack.name}_{number}", studies[attack.name].ask() if number else None
                settings = _suggest(trial, ranges) if trial else {}  # the first is the attack as given
                asked[name], specs[name] = (
                    (attack.name, trial, settings),
                    attack.model_dump() | settings | {"name": name},
                )
        batch = base.changed({"attacks": [specs[name] for name in asked]})
        flown = generate(Plan(batch, plugins), folder / "trials" / str(first // BATCH), jobs, scheduler)
        base = base.changed({"engine": flown.engine})
        for name, outcome in _outcomes(flown, score_model(model, flown)).items():
            attack, trial, settings = asked[name]
            if trial:
                studies[attack].tell(trial, [outcome["damage"], outcome["detection"]])
            rows.append({"attack": attack, "trial": name, **outcome, "settings": json.dumps(settings)})
    table = pd.DataFrame(rows)
    table["slipped"] = (table["damage"] >= HARMFUL) & (table["detection"] < NOTICED)
    write_table(folder / "evasion.csv", [table])
    save_figure(evasion_figure(table, HARMFUL, NOTICED), folder / "evasion", ("pdf", "png"))
    _keep_slipped(base, [specs[name] for name in table.loc[table["slipped"], "trial"]], folder, jobs, plugins)
    return table


def _suggest(trial: Any, ranges: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
    """The attack's own settings, and a share of the time for which it is on."""
    settings = {
        name: trial.suggest_int(name, low, high, log=low > 0)
        if isinstance(low, int)
        else round(trial.suggest_float(name, low, high, log=low > 0), 3)
        for name, (low, high) in ranges.items()
    }
    duty = trial.suggest_float("duty", 0.1, 1.0)
    return settings | ({"on_for": round(PAUSE_S * duty / (1 - duty), 1), "off_for": PAUSE_S} if duty < 0.8 else {})


def _outcomes(flown: Dataset, scores: pd.DataFrame) -> dict[str, dict[str, float]]:
    delivery = flown.runs.groupby("attack")["delivery_ratio"].mean()
    if not delivery["none"] > 0:
        raise InputError("the clean runs deliver nothing, so no attack can do damage")
    own = scores[(scores["detector"] != "majority") & (scores["level"] == "swarm")]
    rates = own.pivot_table("value", "attack", "metric")
    return {
        str(name): {
            "damage": float(1 - delivery[str(name)] / delivery["none"]),
            "detection": float(rate["detection_rate"]),
            "false_positive_rate": float(np.nan_to_num(rate["false_positive_rate"])),
        }
        for name, rate in rates.iterrows()
    }


def _keep_slipped(base: Scenario, attacks: list[Any], folder: Path, jobs: int | None, plugins: PluginsLike) -> None:
    if attacks:
        generate(Plan(base.changed({"attacks": attacks}), plugins), folder / "slipped", jobs)
        say(f"to learn from what slipped through: fanetlab train DATASET --also {folder / 'slipped'} ...")
