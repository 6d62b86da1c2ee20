"""Flower's own strategies, run in this process with no network under them."""

import logging
import math
import os
import random
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"  # Flower reads it on import

from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAdam, FedAvg, FedMedian, FedProx, FedTrimmedAvg, Krum
from flwr.supercore.task_identity import TaskIdentity


class BestClients(FedAvg):
    """Our reading of "bias towards specific clients": FedAvg over those that validate best."""

    def __init__(self, share: float, **options: Any) -> None:
        super().__init__(**options)
        self.share = share

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> Any:
        def score(reply: Any) -> float:
            return reply.content["metrics"]["score"]

        ranked = sorted(replies, key=score, reverse=True)
        return super().aggregate_train(server_round, ranked[: math.ceil(self.share * len(ranked))])


class StrategyOptions(Protocol):
    proximal_mu: float
    server_learning_rate: float
    tolerated: float
    best_share: float

    @property
    def strategy(self) -> str: ...


class Server:
    """Sees each client's weights, row count and validation score, and nothing else."""

    def __init__(self, options: StrategyOptions) -> None:
        common: dict[str, Any] = {"fraction_evaluate": 0.0, "min_train_nodes": 1, "min_available_nodes": 1}
        logging.getLogger("flwr").setLevel(logging.ERROR)
        TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
        self._tolerated, self._round = options.tolerated, 0
        self._strategy: Any = {
            "fedavg": lambda: FedAvg(**common),
            "fedprox": lambda: FedProx(proximal_mu=options.proximal_mu, **common),
            "fedadam": lambda: FedAdam(eta=options.server_learning_rate, **common),
            "median": lambda: FedMedian(**common),
            "trimmed_mean": lambda: FedTrimmedAvg(beta=options.tolerated, **common),
            "krum": lambda: Krum(**common),
            "best": lambda: BestClients(options.best_share, **common),
        }[options.strategy]()

    def merge(
        self,
        shared: NDArray[np.float32],
        updates: NDArray[np.float32],
        rows: Sequence[int],
        scores: Sequence[float],
    ) -> NDArray[np.float32]:
        self._round += 1
        if isinstance(self._strategy, Krum):
            self._strategy.num_malicious_nodes = int(self._tolerated * len(updates))
        grid: Any = SimpleNamespace(get_node_ids=lambda: range(2, 2 + len(updates)))
        callers_state = random.getstate()  # Flower samples its clients with the global generator
        requests = self._strategy.configure_train(self._round, _record(shared), ConfigRecord(), grid)
        random.setstate(callers_state)
        replies = []
        for client, request in enumerate(sorted(requests, key=lambda message: message.metadata.dst_node_id)):
            metrics = MetricRecord({"num-examples": rows[client], "score": scores[client]})
            replies.append(
                Message(RecordDict({"arrays": _record(updates[client]), "metrics": metrics}), reply_to=request)
            )
        merged, _ = self._strategy.aggregate_train(self._round, replies)
        assert merged is not None  # Flower gives none only if no client replied
        return merged["state"].numpy().astype(np.float32)


def _record(state: NDArray[np.float32]) -> ArrayRecord:
    return ArrayRecord({"state": Array(state)})
