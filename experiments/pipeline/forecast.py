"""How long an experiment's trainings will take, and how much memory it needs, before anything is flown or read."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...collectors import FEATURE_NAMES, Dataset
from ...collectors.dataset.variants import scenario_of
from ...detectors import Detector
from ...detectors.evaluation.fitting import MOST_WHOLE_ROWS
from ...detectors.evaluation.splits import Split
from ...detectors.tasks.problem import ROWS_AT_ONCE
from ...topologies import Plan, Scenario
from ..jobs.memory import links_per_row, processes_that_fit, rows_of
from .experiment import DetectorSpec
from .fits import catalogue_of
from .preparation import Preparation
from .training_cost import LINK_ROW, Cost, Workload, cost_of

# In microseconds on one core.
START_UP, AUDIT_AND_REPORT, FIT, TRIAL, RUN = 4e6, 6e6, 3e4, 2e3, 8e3
READ_ROW, SCORE_ROW, FREEZE_LINK = 0.7, 0.15, 2.5
LIBRARIES_BYTES, ROW_BYTES, LINK_BYTES = 1e9, 60, 130
COPIES = 4
"""Of the training rows, on their way into a model."""


class Data(NamedTuple):
    """The size of a dataset. An imported table is one clean run."""

    clean_rows: float
    attacked_rows: float
    runs: int
    trials: int
    cells: int
    attacks: int
    groups: int
    uavs: float
    """Of all topologies together; 0 for a table."""
    largest_swarm: int
    largest_run: float
    links_per_row: float
    features: int

    @property
    def rows(self) -> float:
        return self.clean_rows + self.attacked_rows


class Forecast(NamedTuple):
    serial_s: float
    """CPU time that more cores do not shorten: start-up, freezing, the audit and the report."""
    training_s: list[tuple[float, float]]
    """For each detector, the CPU time of all its trainings and of the longest, with their scoring."""
    trainings: int
    unknown: list[str]
    """The detectors whose training is not counted, as they are the user's own."""
    process_bytes: float
    remedy: str
    """What to change for less memory."""
    has_large_runs: bool
    """Whether one run's links take as much memory as a library such as torch."""

    def seconds_on(self, cores: int) -> float:
        totals, longest = zip(*self.training_s, strict=True)
        # With large runs, one detector is finished before the next begins.
        stages = self.training_s if self.has_large_runs else [(sum(totals), max(longest))]
        return self.serial_s + sum(max(total / cores, one) for total, one in stages)

    def trainings_at_once(self, wanted: int) -> int:
        return processes_that_fit(wanted, self.process_bytes, "one training", self.remedy)


def data_of(source: Dataset | Plan) -> Data:
    if isinstance(source, Plan):
        runs = [(s.scenario, s.topology, s.attack_name, (s.attacker_ratio, repr(s.swept))) for s in source.runs()]
        return _of_flights(runs, len(FEATURE_NAMES))
    if source.is_imported:
        rows = float(source.runs["rows"].sum())
        return Data(rows, 0, 1, 1, 1, 1, 1, 0, 0, rows, 0, len(source.features))
    records: list[Any] = source.runs.to_dict("records")
    scenarios = {run["run"]: scenario_of(source, run) for run in records if run["attack"] == "none"}
    cells = [(run["attacker_ratio"], repr([run[key] for key in source.scenario.sweep])) for run in records]
    runs = [(scenarios[r["clean_run"]], r["topology"], r["attack"], c) for r, c in zip(records, cells, strict=True)]
    return _of_flights(runs, len(source.features))


def _of_flights(runs: list[tuple[Scenario, int, str, Any]], features: int) -> Data:
    scenarios, topologies, attacks, cells = zip(*runs, strict=True)
    rows, is_clean = np.array(list(map(rows_of, scenarios))), np.array(attacks) == "none"
    clean = [scenarios[n] for n in np.flatnonzero(is_clean)]
    sample = clean[:: 1 + len(clean) // 20]
    return Data(
        clean_rows=rows[is_clean].sum(),
        attacked_rows=rows[~is_clean].sum(),
        runs=len(runs),
        trials=int((~is_clean).sum()),
        cells=len({cell for cell in zip(attacks, cells, strict=True) if cell[0] != "none"}),
        attacks=len({*attacks} - {"none"}),
        groups=len({*topologies}),
        uavs=len({*topologies}) * float(np.mean([own.uavs for own in clean])),
        largest_swarm=max(own.uavs for own in clean),
        largest_run=rows.max(),
        links_per_row=float(np.average(list(map(links_per_row, sample)), weights=list(map(rows_of, sample)))),
        features=features,
    )


def forecast(prepared: Preparation) -> Forecast:
    experiment, data, catalogue = prepared.experiment, data_of(prepared.source), catalogue_of(prepared.plugins)
    others = {purpose: list(map(data_of, plans.values())) for purpose, plans in prepared.others.items()}
    reading, links = _reading(data), data.rows * data.links_per_row
    serial = START_UP + AUDIT_AND_REPORT + 3 * reading + links * (LINK_ROW + experiment.freeze * FREEZE_LINK)
    seconds, trainings, unknown, largest = [], 0, [], (0.0, "")
    for label, spec in experiment.contestants.items():
        detector, total, longest = catalogue.make(spec.type, spec.settings), 0.0, 0.0
        for count, work, tested in _trainings(prepared, spec, detector, data, others):
            if (cost := cost_of(detector, work, experiment.task)) is None:
                cost, unknown = Cost(0, 0), [*unknown, label]
            each = FIT + max(data.features / len(FEATURE_NAMES), 1) * cost.training
            scoring = tested * (cost.per_row + SCORE_ROW) + TRIAL * data.trials * tested / data.rows
            each += cost.members * scoring
            total, longest, trainings = total + count * each, max(longest, each), trainings + count
            needed = work.rows * 4 * data.features * (1.3 if detector.wants_whole_swarms(experiment.task) else COPIES)
            needed += cost.reads_links * data.largest_run * data.links_per_row * LINK_BYTES
            if needed > largest[0]:
                largest = needed, f"lower `max_rows` or `clients` for {label}"
        seconds.append((total / 1e6, longest / 1e6))
    at_once = 4 * data.features * min(data.rows, max(ROWS_AT_ONCE, 2 * data.largest_run))
    of_all = ROW_BYTES * data.rows + 2 * at_once
    remedy = "lower `topologies`, `duration` or `uavs`" if data.uavs else "import fewer rows or columns"
    needed, remedy = LIBRARIES_BYTES + of_all + largest[0], max((of_all, remedy), largest)[1]
    has_large_runs = data.largest_run * data.links_per_row * LINK_BYTES > LIBRARIES_BYTES / 4
    return Forecast(serial / 1e6, seconds, trainings, list(dict.fromkeys(unknown)), needed, remedy, has_large_runs)


def _reading(data: Data) -> float:
    return data.runs * RUN + data.rows * READ_ROW


def _trainings(
    prepared: Preparation, spec: DetectorSpec, detector: Detector, data: Data, others: dict[str, list[Data]]
) -> Iterator[tuple[int, Workload, float]]:
    """For each kind of a detector's trainings: how many there are, the work of one, and the rows that it answers."""
    evaluation, task = prepared.experiment.evaluation, prepared.experiment.task
    scopes = {"pooled": 1, "per_attack": data.attacks, "per_cell": data.cells}[evaluation.train_on]
    for number, split in enumerate(itertools.chain(prepared.splits, others)):
        folds = Split(split, evaluation.folds).count(prepared.groups)  # pyright: ignore[reportArgumentType]
        test_share = 0 if split in others else 1 / folds if folds > 1 else evaluation.test_share
        held = (1 - test_share) * evaluation.calibration_share if evaluation.budget else 0
        share, in_scope = 1 - test_share - held, data.clean_rows + data.attacked_rows / scopes
        run_rows = share * in_scope + (_rows(others[split]) if split == "retrained" else 0)
        tested = _rows(others["transfer"]) if split in others else test_share * in_scope + held * data.clean_rows
        rows, everyone = share * data.clean_rows if detector.clean_only else run_rows, max(share * data.uavs, 10)
        clients, most = spec.clients or evaluation.clients or data.largest_swarm, spec.max_rows or evaluation.max_rows
        clients = min(clients, everyone) if isinstance(clients, int) and clients else everyone
        links = data.links_per_row
        if task == "locate":
            rows, tested, run_rows, links = share * data.uavs * data.runs / data.groups, data.uavs, 0, 0
        elif data.uavs and detector.wants_whole_swarms(task):
            most = most or MOST_WHOLE_ROWS
        else:
            rows, run_rows = rows * clients / everyone, run_rows * min(clients / (share * data.groups), 1)
        work = Workload(min(rows, most or rows), clients, run_rows, links)
        yield folds * evaluation.seeds * scopes, work, tested
        if spec.unseen_attacks and not number:
            clean = (test_share + held) * data.clean_rows
            yield folds * evaluation.seeds * data.attacks, work, clean + test_share * data.attacked_rows / data.attacks


def _rows(datasets: Iterable[Data]) -> float:
    return sum(data.rows for data in datasets)
