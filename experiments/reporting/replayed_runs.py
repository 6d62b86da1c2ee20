"""Choosing some of an experiment's runs, flying them again with a trace, and asking its best detector about them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...attacks import attack_classes
from ...collectors.dataset.variants import flights_of, scenario_of
from ...core import InputError
from ...detectors import Model
from ...detectors.evaluation.over_time import ACCUSED_ABOVE
from ...detectors.tasks.run_truth import harm
from ...sim import Simulation
from ...sim.trace import Trace
from ...topologies import RunSpec
from ..pipeline.fits import catalogue_of
from ..pipeline.validation import predict
from .page import Part
from .replay import Verdicts, as_replayed, replay_of, run_data, run_label, within_budget
from .results import Results


def replay(results: Results) -> Iterator[Part]:
    if results.dataset.is_imported:
        return
    troubles, models = list[str](), _Models(results)

    def flown() -> Iterator[dict[str, Any]]:
        for run in _chosen(results, models):
            try:
                yield _flown_again(results, run, models)
            except InputError as error:
                troubles.append(f" A run of {run['attack']} is left out: {error}")

    data = replay_of(flown())
    words = (
        "Each attack has one run here: if possible one that the model did not train on, that is harmful, "
        "and that has the most attackers. What the detector made of it played no part in the choice."
    )
    trouble = "".join(list(dict.fromkeys([*troubles, *models.troubles]))[:3])
    yield Part("replay", data or [], (words if data else "") + trouble)


class _Models:
    """The kept models of the best detector."""

    def __init__(self, results: Results) -> None:
        self._results, self._opened, self.troubles = results, dict[str, Model | None](), list[str]()
        first = (results.ranked[:1], results.split, 0)
        self._fits = [fit for fit in results.record["fits"] if ([fit["detector"]], fit["split"], fit["fold"]) == first]

    def of(self, run: Any) -> Model | None:
        """The one that was scored on this run's cell. For a clean run, the first with its swept values."""

        def suits(key: str, value: Any) -> bool:
            own = run[key.removeprefix("scenario.")]
            is_free = run["attack"] == "none" and key in ("attack", "attacker_ratio")
            return is_free or (pd.isna(own) if value is None else own == value)

        key = next((fit["key"] for fit in self._fits if all(suits(*pair) for pair in fit["scope"].items())), "")
        if key and key not in self._opened:
            files, self._opened[key] = self._results.folder.kept_model(key), None
            try:
                classes = catalogue_of(self._results.plugins).own_classes
                self._opened[key] = Model.from_files(files, classes) if files else None
            except InputError as error:
                self.troubles.append(f" No verdicts are shown, as {error}")
        return self._opened.get(key)


def _chosen(results: Results, models: _Models) -> list[Any]:
    runs: dict[str, Any] = {run["run"]: run for run in results.dataset.runs.to_dict("records")}
    attacked, swept = [run for run in runs.values() if run["attack"] != "none"], results.dataset.scenario.sweep
    model = models.of(attacked[0])
    seen = set(model.card.trained_on if model else ())

    def preference(run: Any) -> tuple[Any, ...]:
        return run["fingerprint"] in seen, not harm(run, runs[run["clean_run"]])[1], -run["attacker_ratio"]

    by_setting: dict[str, dict[str, Any]] = {}
    for run in sorted(attacked, key=preference):
        by_setting.setdefault(repr([run[key] for key in swept]), {}).setdefault(run["attack"], run)
    first, *others = (list(own.values()) for own in by_setting.values())
    order = [first[0], runs[first[0]["clean_run"]], *first[1:], *(own[0] for own in others)]
    return within_budget((run, scenario_of(results.dataset, run)) for run in order)


def _flown_again(results: Results, run: Any, models: _Models) -> dict[str, Any]:
    dataset = results.dataset
    if not (found := flights_of(dataset, run)):
        raise InputError("its file of flights is elsewhere, or has changed.")
    scenario = found[0].model_copy(update={"plugins": (), "collectors": ()})
    attack = next((one for one in scenario.attacks if one.name == run["attack"]), None)
    if attack:
        attack = attack.spelt_out(attack_classes(results.plugins))
    swept = {key: run[key] for key in dataset.scenario.sweep}
    spec = RunSpec(scenario, run["topology"], attack, run["attacker_ratio"], swept, results.plugins)
    short = as_replayed(spec)
    with Simulation.of_run(short, "simpy") as simulation:
        trace = Trace(simulation)
        simulation.run()
    note, delivered = f"The run {run['run']}.", len(simulation.recorder.delivered)
    if dataset.engine != "simpy":
        note += f" It is flown again on simpy, so its packets differ from those on {dataset.engine} that were scored."
    elif short.scenario.duration == scenario.duration and delivered != run["packets_delivered"]:
        note += " It now flies differently from the run that was scored."
    verdicts, model = None, models.of(run)
    if model:
        try:
            verdicts = _verdicts(results, model, run, scenario.window)
        except InputError as error:
            models.troubles.append(f" No verdicts are shown: {error}")
        note += " The model was trained on these flights." * (run["fingerprint"] in model.card.trained_on)
    return run_data(spec, trace, verdicts, run_label(spec), note)


def _verdicts(results: Results, model: Model, run: Any, window_s: float) -> Verdicts:
    lies = results.evaluation["attackers_lie"]
    rows = predict(model, results.dataset.only([run["run"]]), reported=lies, plugins=results.plugins)
    rows, name, rule = rows.loc[rows["run"] == run["run"]], model.card.detector, model.card.alarm
    if "time" not in rows:
        accused = rows.loc[rows["score"] > ACCUSED_ABOVE, ["node", "score"]].itertuples(index=False)
        return Verdicts(
            name, accusations=[(0, 1e9, *one, "This is its one verdict on the whole run") for one in accused]
        )
    if results.task == "self":
        rows = rows.assign(
            suspicion=rows["score"], accused=(rows["score"] > ACCUSED_ABOVE) & (rows["node"] > 0), reason=""
        )
    scores = rows.groupby("time")["swarm_score" if rule else "score"].agg(
        "max" if rule or results.task == "self" else "mean"
    )
    accused = (
        rows.loc[rows["accused"], ["time", "node", "suspicion", "reason"]] if "accused" in rows else rows.iloc[:0, :0]
    )
    accusations = [(time, time + window_s, *rest) for time, *rest in accused.itertuples(index=False)]
    return Verdicts(name, scores.index.tolist(), scores.tolist(), rule.threshold if rule else 0.5, accusations)
