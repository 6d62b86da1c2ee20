"""The DIFS paper's CNN: training speed against the same layers written plainly, the cost of DIFS, and memory.

Usage: python benchmarks/large_cnn.py [speed] [difs] [memory]
"""

import resource
import sys
import time
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import nn

from fanetlab.collectors import FEATURE_NAMES
from fanetlab.detectors import Context, Difs
from fanetlab.detectors.networks.large import DeepCnn
from fanetlab.detectors.training.epochs import Examples, Schedule, train_epochs

BATCH = 2048


def table(rows: int, features: int = 31) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    values = rng.poisson(5 + y[:, None] * (np.arange(features) < 10), (rows, features)).astype(np.float32)
    return pd.DataFrame(values, columns=FEATURE_NAMES if features == 31 else None), y


def plain_epochs(inputs: torch.Tensor, labels: torch.Tensor) -> object:
    layers: list[nn.Module] = [nn.Unflatten(1, (1, -1))]
    for before, after in pairwise((1, 64, 128, 256)):
        layers += [nn.Conv1d(before, after, 3, padding=1), nn.ReLU(), nn.BatchNorm1d(after), nn.MaxPool1d(2)]
    layers.append(nn.Flatten())
    for pair in pairwise((256 * (inputs.shape[1] // 8), 512, 256)):
        layers += [nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.3)]
    network = nn.Sequential(*layers, nn.Linear(256, 2))
    optimiser = torch.optim.Adam(network.parameters(), 0.001)
    while True:
        for rows in torch.randperm(len(labels)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), labels[rows]).backward()
            optimiser.step()
        yield


def speed() -> None:
    for features in (31, 77):
        X, y = table(4 * BATCH, features)
        examples = Examples(torch.tensor(X.to_numpy()), torch.tensor(y), torch.ones(len(y)))
        single = DeepCnn(features, 2)
        single.is_large = False  # as on a processor without bfloat16
        trainers = {"plain": plain_epochs(examples.inputs, examples.labels)}
        for name, network in (("float32", single), ("default", DeepCnn(features, 2))):
            trainers[name] = train_epochs(network, examples, Schedule(100, BATCH, 0.001))
        seconds = {name: [] for name in trainers}
        for _ in range(4):
            for name, trainer in trainers.items():
                began = time.perf_counter()
                next(trainer)
                seconds[name].append(time.perf_counter() - began)
        plain, *ours = (float(np.median(times[1:])) for times in seconds.values())
        ratios = f"float32 {plain / ours[0]:.1f} times, default {plain / ours[1]:.1f} times"
        print(f"{features} features: plain {plain / len(y) * 1e6:.0f} µs a row; {ratios}", flush=True)


def difs() -> None:
    X, y = table(100_000)
    began = time.process_time()
    detector = Difs(retrain_epochs=0).fit(X, y, Context.plain(len(y)))
    ranking = detector.ranking_seconds_
    training = time.process_time() - began - ranking
    print(f"100,000 rows: training {training:.0f} s ({len(detector.curve_)} epochs), DIFS {ranking:.1f} s")


def memory() -> None:
    X, y = table(1_000_000)
    Difs(epochs=1, retrain_epochs=1, attack_steps=1).fit(X, y, Context.plain(len(y)))
    print(
        f"a million rows, one epoch of each phase: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ("speed", "difs", "memory"):
        {"speed": speed, "difs": difs, "memory": memory}[part]()
