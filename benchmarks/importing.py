"""`import` against `pandas.read_csv` on the same file, for a million rows and for a tenth of them.

Usage: python benchmarks/importing.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fanetlab.experiments import import_table


def flows(rows: int) -> pd.DataFrame:
    """Shaped like a table of network flows: counts, rates with a few gaps, two texts and a label."""
    rng = np.random.default_rng(0)
    columns = {f"count{n}": rng.geometric(0.3**n, rows) for n in range(1, 11)}
    columns |= {f"rate{n}": rng.lognormal(n, 1, rows).round(4) for n in range(10)}
    columns["rate0"][rng.random(rows) < 0.01] = np.nan
    texts = {"proto": ["tcp", "udp", "icmp"], "state": ["open", "closed", "reset"], "label": ["normal", "dos", "scan"]}
    return pd.DataFrame(columns | {name: rng.choice(values, rows) for name, values in texts.items()})


def best_of_five(work: Callable[[], object]) -> NDArray[np.float64]:
    """Seconds on the clock, and of CPU time."""

    def once() -> tuple[float, float]:
        clock, cpu = time.perf_counter(), time.process_time()
        work()
        return time.perf_counter() - clock, time.process_time() - cpu

    return np.min([once() for _ in range(5)], axis=0)


def seconds(rows: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    with tempfile.TemporaryDirectory() as folder:
        flows(rows).to_csv(file := Path(folder) / "flows.csv", index=False)
        ours = best_of_five(lambda: import_table(file, tempfile.mkdtemp(dir=folder), label="label"))
        return ours, best_of_five(lambda: pd.read_csv(file))


if __name__ == "__main__":
    (small, _), (large, plain) = seconds(100_000), seconds(1_000_000)
    for kind, tenth, ours, theirs in zip(("clock", "CPU"), small, large, plain, strict=True):
        print(f"{kind}: {ours:.2f} s, {ours / theirs:.1f} times pandas, {ours / tenth:.1f} times a tenth of the rows")
