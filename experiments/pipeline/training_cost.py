"""What one training of a built-in detector costs, from its options and the size of its data.

The rates are microseconds on one core, at 31 features and the models' default sizes.
`benchmarks/learning.py` tests them.
"""

from typing import Any, NamedTuple

from ...detectors import Detector
from ...detectors.detector import Majority, last_step
from ...detectors.federated.clients import FULL_SHOTS, OnClients
from ...detectors.methods.autoencoder import Autoencoder
from ...detectors.methods.fl import Federated
from ...detectors.methods.local import Local
from ...detectors.methods.lookback import Lookback
from ...detectors.methods.sentinel import SAMPLED_ROWS
from ...detectors.methods.watchdog import Watchdog
from ...detectors.methods.weighted_vote import WeightedVote
from ...detectors.networks.registry import split_spec
from ...detectors.training.neural import Neural

MODELS = {
    "cnn": (1.1, 0.5),
    "dnn": (0.7, 0.2),
    "ecn": (2, 1),
    "wv_cnn": (5, 3),
    "deep_cnn": (80, 40),
    "fusion": (900, 400),
    "cnn_lstm": (900, 400),
}
"""For a row in one pass of training, and for answering on one."""
ESTIMATORS = {
    "DecisionTreeClassifier": (15, 0.5),
    "GaussianNB": (1.5, 0.6),
    "HistGradientBoostingClassifier": (20, 5),
    "IsolationForest": (5, 4.5),
    "LogisticRegression": (5, 0.5),
    "MLPClassifier": (90, 0.7),
    "RandomForestClassifier": (170, 10),
}
"""For a row in all of training, and for answering on one."""
MAPPERS = {"cnn": 0.3, "lstm": 0.5, "bpnn": 0.03, "transformer": 0.2}
"""The share of `fusion`'s cost that remains with these."""
COMPILED_SHARE = 0.5
"""Of a pass, where the compiled steps take it."""
TORCH_STEP, CLIENT_ROUND = 600, 120
LINK_ROW, EVIDENCE_ROW = 1.0, 12


class Workload(NamedTuple):
    rows: float
    """Those that it is trained on, before it takes shots."""
    clients: float
    run_rows: float
    """All rows of the runs that those come from."""
    links_per_row: float
    """0 where rows are no windows of flights."""


class Cost(NamedTuple):
    training: float
    per_row: float
    """For answering, for each of its `members`."""
    members: float = 1
    reads_links: bool = False


def cost_of(detector: Detector, work: Workload, task: str) -> Cost | None:
    """None for a detector or model of the user's own."""
    links = LINK_ROW * work.links_per_row
    match detector:
        case Majority():
            return Cost(work.rows / 2, 0.1)
        case Watchdog():
            return Cost(0, links + 2, reads_links=True)
        case Lookback() if work.links_per_row and detector.wants_whole_swarms(task):
            boosting = detector.trees * min(work.rows, 2 * sum(SAMPLED_ROWS)) / 5
            return Cost(1.5 * work.run_rows * (links + EVIDENCE_ROW) + boosting, links + EVIDENCE_ROW, reads_links=True)
        case Lookback():
            links *= detector.links
            return Cost(work.run_rows * links + work.rows * detector.trees / 2, links + 6, reads_links=bool(links))
        case Autoencoder():
            return Cost(detector.epochs * work.rows * (1 + TORCH_STEP / detector.batch_size), 1)
        case WeightedVote():
            training, per_row = MODELS["ecn"]
            passes = len(detector.members) * detector.epochs * work.rows
            return Cost(passes * (training + TORCH_STEP / detector.batch_size), len(detector.members) * per_row)
        case Neural():
            return _of_neural(detector, work)
    kind = type(last_step(getattr(detector, "estimator", None))).__name__
    if kind == "SVC":
        return Cost(0.03 * work.rows**2, 0.04 * work.rows)
    return Cost(ESTIMATORS[kind][0] * work.rows, ESTIMATORS[kind][1]) if kind in ESTIMATORS else None


def _of_neural(detector: Any, work: Workload) -> Cost | None:
    if (kind := split_spec(detector.model)[0]) not in MODELS:
        return None
    share, on_clients = MAPPERS.get(getattr(detector, "mapper", ""), 1), isinstance(detector, OnClients)
    per_pass, per_row = (share * rate for rate in MODELS[str(kind)])
    shots = detector.shots or (FULL_SHOTS if on_clients else work.rows)
    rows, is_federated = min(work.rows, 2 * shots * work.clients), isinstance(detector, Federated)
    passes = detector.rounds * detector.local_epochs if is_federated else detector.epochs
    # Clients of a small model share their steps.
    under_torch = 3 * per_pass + TORCH_STEP / detector.batch_size / work.clients if on_clients and per_pass < 10 else 0
    under_torch = under_torch or per_pass + TORCH_STEP / detector.batch_size
    is_compiled = kind in ("cnn", "dnn") and detector.head == "plain"
    training = rows * passes * (COMPILED_SHARE * per_pass if is_compiled else under_torch)
    training += detector.rounds * work.clients * CLIENT_ROUND if is_federated else 0
    training *= 1 + detector.tune / 3  # most trials are stopped early
    if hardening := detector.hardening():
        training += rows * hardening.retrain_for * under_torch * (2 + hardening.attack_steps) + 80_000 * per_row
    return Cost(training, per_row, work.clients if isinstance(detector, Local) else 1)
