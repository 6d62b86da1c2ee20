"""Whole experiments: their CPU time and peak memory, beside what `check` expects.

Usage: python benchmarks/learning.py [realistic] [few_shot] [wide] [many] [tenth]

To compare with another commit, run it again with that one installed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from engines import METER, at_swarm50_density

PROGRAM = Path(sys.executable).with_name("fanetlab")
MANY = {"duration": 300, "attacks": ["sinkhole", "blackhole", "flooding"], "attacker_ratios": 0.1}
MANY |= {"cells_per_topology": 1}
WIDE = at_swarm50_density(1000) | {"topologies": 4, "attacks": ["sinkhole", "blackhole", "grayhole"]}
ONCE = {"detectors": ["sentinel", "central"], "evaluation": {"split": "holdout"}}
REALISTIC = {"topologies": 5, "duration": 300, "attacker_ratios": [0.05, 0.2]}
EXPERIMENTS = {
    "realistic": ({"scenario": REALISTIC, "detectors": ["sentinel", "central", "fl"]}, 1),
    "few_shot": (None, 1),
    "wide": (ONCE | {"scenario": WIDE | {"attacker_ratios": 0.02}}, 2),
    "many": (ONCE | {"scenario": MANY | {"topologies": 1000}}, 2),
    "tenth": (ONCE | {"scenario": MANY | {"topologies": 100}}, 2),
}
"""The keys, and the number of processes."""


def measure(name: str) -> None:
    keys, jobs = EXPERIMENTS[name]
    with tempfile.TemporaryDirectory() as folder:
        experiment = Path(folder, "experiment.yaml") if keys else "few-shot-federated"
        if keys:
            Path(experiment).write_text(yaml.dump(keys | {"scenario": keys["scenario"] | {"engine": "simpy"}}))
        expected = subprocess.run([PROGRAM, "check", experiment], capture_output=True, text=True, check=True).stdout
        command = [PROGRAM, "run", experiment, "-o", Path(folder, "out"), "-j", str(jobs)]
        usage = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, check=True).stdout
    print("{}: {:.0f} s of CPU, {:.0f} MB in the largest process".format(name, *map(float, usage.split())))
    print(*(f"  {line}" for line in expected.splitlines() if line.startswith(("time", "memory"))), sep="\n", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or EXPERIMENTS:
        measure(name)
