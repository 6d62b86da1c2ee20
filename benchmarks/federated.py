"""Batched federated training against a plain client-by-client loop: seconds per round, and agreement.

Usage: python benchmarks/federated.py [CLIENTS ...]
"""

import copy
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import nn

from fanetlab.detectors import Federated
from fanetlab.detectors.context import Context
from fanetlab.detectors.federated.batched import shuffled_batches
from fanetlab.detectors.networks.torch_runtime import flat_state, load_flat_state
from fanetlab.detectors.sampling import rows_by, take_shots

FEATURES = 31


def plain_model(type: str, dropout: float = 0) -> nn.Module:
    """Table 2's layers from torch's own parts. Their weights line up with the project's models."""
    if type == "dnn":
        return nn.Sequential(nn.Linear(FEATURES, 10), nn.ReLU(), nn.Linear(10, 10), nn.ReLU(), nn.Linear(10, 2))
    convolution = [
        nn.Unflatten(1, (1, FEATURES)),
        nn.Conv1d(1, 9, 3),
        nn.ReLU(),
        nn.MaxPool1d(2),
        nn.Dropout(dropout),
    ]
    return nn.Sequential(*convolution, nn.Flatten(), nn.Linear(126, 6), nn.ReLU(), nn.Linear(6, 2))


def loop_round(detector: Federated, X: pd.DataFrame, y: np.ndarray, context: Context) -> tuple[np.ndarray, float]:
    """One round of FedAvg as anybody would write it, on the detector's rows, order and first weights."""
    rows, _ = take_shots(y, context, 360, detector.seed, at_most=True)
    inputs = torch.tensor((X.to_numpy()[rows] - detector.mean_) / detector.scale_)
    labels, rng = torch.tensor(y[rows]), np.random.default_rng(detector.seed)
    torch.manual_seed(detector.seed)
    first = flat_state(detector.new_network())
    shared, states, sizes = load_flat_state(plain_model(**detector.model), first), [], []
    began = time.perf_counter()
    for own in rows_by(context.client[rows]):
        network = copy.deepcopy(shared)
        optimiser = torch.optim.Adam(network.parameters(), detector.learning_rate)
        for padded in shuffled_batches(own, 1, detector.batch_size, rng):
            batch = padded[padded >= 0]
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
            optimiser.step()
        states.append(flat_state(network))
        sizes.append(len(own))
    merged = flat_state(load_flat_state(shared, np.average(states, axis=0, weights=sizes)))
    return merged, time.perf_counter() - began


def compare(clients: int, model: dict, unequal: bool) -> None:
    rng = np.random.default_rng(0)
    sizes = rng.integers(360, 721, clients) if unequal else np.full(clients, 720)
    client = np.repeat(np.arange(clients), sizes)
    y = np.arange(len(client)) % 2
    X = pd.DataFrame(rng.normal(0.3 * y[:, None], 1, (len(y), FEATURES)).astype(np.float32))
    context = replace(Context.plain(len(y)), client=client)
    detector = Federated(model=model, rounds=6)
    detector.tuned_ = {}
    times, first = [time.perf_counter()], None
    for _ in detector.fit_stepwise(X, y, context, 2):
        first = flat_state(detector.members()[0].network) if first is None else first
        times.append(time.perf_counter())
    batched = float(np.median(np.diff(times)[1:]))
    merged, looped = loop_round(detector, X, y, context)
    gap = f"{np.abs(first - merged).max():.0e}" if not model.get("dropout") else "-"
    name = " ".join(f"{key}={value}" for key, value in model.items())
    sizes_are = "unequal" if unequal else "equal"
    print(
        f"| {clients} | {name} | {sizes_are} | {looped:.2f} | {batched:.3f} | {looped / batched:.1f} | {gap} |",
        flush=True,
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports for seconds
    print("| clients | model | sizes | loop, s | batched, s | ratio | largest difference |")
    for count in map(int, sys.argv[1:] or (50, 500)):
        compare(count, {"type": "cnn", "dropout": 0}, unequal=False)
        if count <= 100:
            compare(count, {"type": "cnn", "dropout": 0}, unequal=True)
            compare(count, {"type": "cnn", "dropout": 0.2}, unequal=False)
            compare(count, {"type": "dnn"}, unequal=False)
