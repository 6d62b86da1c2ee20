"""A Flower strategy, run in this process with no network under it."""

import gc
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core import InputError
from .strategies import is_built_in  # before Flower, as it turns the telemetry off

# isort: split
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp.strategy import QFedAvg
from flwr.supercore.task_identity import TaskIdentity

State = NDArray[np.float32]
"""A model's weights in one row, or a row for each client."""
FIRST_NODE = 2  # 1 is the server


class Requests(NamedTuple):
    """What the strategy asks for in a round."""

    clients: list[int]
    states: State
    proximal_mu: float


@cache
def _format_of(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[str, str, bytes]:
    """How Flower describes and begins such an array. That is the same for every client, and slow to work out."""
    example = Array(zeros := np.zeros(shape, dtype))
    return example.dtype, example.stype, example.data[: len(example.data) - zeros.nbytes]


class _Array(Array):
    """Keeps its values, as reading them back from its bytes takes longer than a small client's training."""

    def __init__(self, values: NDArray[Any]) -> None:
        dtype, stype, header = _format_of(values.dtype, values.shape)
        super().__init__(dtype, values.shape, stype, header + values.tobytes())
        self._values, self._data = values.copy(), self.data

    def numpy(self) -> NDArray[Any]:
        return self._values.copy() if self.data is self._data else super().numpy()


class Server:
    """Sees each client's weights and metrics, and nothing else.

    The user's strategies get the weights by layer, as `layers` describes them. The built-in ones give the same
    result for a single array, and sooner.
    """

    def __init__(self, strategy: Any, layers: Mapping[str, Sequence[int]], rng: np.random.Generator) -> None:
        TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
        is_own = not is_built_in(type(strategy))
        self.strategy, self._rng, self._round = strategy, rng, 0
        self.needs_loss = is_own or isinstance(strategy, QFedAvg)
        self._layers = layers if is_own else {"state": (sum(int(np.prod(shape)) for shape in layers.values()),)}
        self._spans = [slice(*ends) for ends in pairwise(accumulate(map(math.prod, self._layers.values()), initial=0))]
        self._outermost: Any = strategy
        self._requests: list[Message] = []

    def configure(self, shared: State, online: Sequence[int]) -> Requests | None:
        """Begin a round, unless the strategy wants none of these clients, or more than there are."""
        self._round += 1
        # With fewer, Flower would wait for ever.
        if len(online) < max(getattr(self.strategy, name, 1) for name in ("min_train_nodes", "min_available_nodes")):
            return None
        grid = SimpleNamespace(get_node_ids=lambda: [FIRST_NODE + client for client in online])
        with self._running():
            requests = self._outermost.configure_train(self._round, self._record(shared), ConfigRecord(), grid)
            self._requests = sorted(requests, key=lambda request: request.metadata.dst_node_id)
            clients = [request.metadata.dst_node_id - FIRST_NODE for request in self._requests]
            if not clients:
                return None
            if not set(clients) <= set(online):
                raise ValueError("it wrote to a node that is not among grid.get_node_ids()")
            contents: dict[int, Any] = {id(request.content): request.content for request in self._requests}  # often one
            pulls = {next(iter(own.config_records.values()), {}).get("proximal-mu", 0) for own in contents.values()}
            if len(pulls) > 1:
                raise ValueError("the clients of a round must share one proximal-mu")
            states = {key: self._state(next(iter(own.array_records.values()))) for key, own in contents.items()}
        return Requests(clients, np.stack([states[id(request.content)] for request in self._requests]), pulls.pop())

    def merge(self, updates: State, metrics: Sequence[dict[str, Any]]) -> State | None:
        """End the round with the replies to its requests. A strategy may decline to merge them."""
        replies = [
            Message(RecordDict({"arrays": self._record(update), "metrics": MetricRecord(own)}), reply_to=request)
            for request, update, own in zip(self._requests, updates, metrics, strict=True)
        ]
        with self._running():
            merged, _ = self._outermost.aggregate_train(self._round, replies)
            return None if merged is None else self._state(merged)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Flower draws its clients and its noise from the global generators, so they are seeded and then restored."""
        callers, callers_numpy, seed = random.getstate(), np.random.get_state(), self._rng.integers(2**32, size=4)
        random.seed(seed.tobytes())
        np.random.seed(seed)
        # Some strategies collect garbage after every reply, which takes long unless it may skip what exists now.
        gc.collect(1)
        gc.freeze()
        try:
            yield
        except Exception as error:
            name = type(self.strategy).__name__
            raise InputError(
                f"the strategy {name} failed in round {self._round}: {type(error).__name__}: {error}"
            ) from error
        finally:
            gc.unfreeze()
            random.setstate(callers)
            np.random.set_state(callers_numpy)

    def _record(self, state: State) -> ArrayRecord:
        layers = zip(self._layers.items(), (state[span] for span in self._spans), strict=True)
        record = ArrayRecord()  # its constructor would make plain arrays of them
        record.update({name: _Array(part.reshape(shape)) for (name, shape), part in layers})
        return record

    def _state(self, record: ArrayRecord) -> State:
        if {name: tuple(part.shape) for name, part in record.items()} != {n: tuple(s) for n, s in self._layers.items()}:
            raise ValueError("its arrays must have the names and shapes of those that it was given")
        return np.concatenate([record[name].numpy().ravel() for name in self._layers]).astype(np.float32)
