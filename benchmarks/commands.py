"""Every command and its Python twin, on a small input and on one ten times as large: seconds on the clock.

The Python calls share one process, so only the command line pays for imports each time.

Usage: python benchmarks/commands.py
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from fanetlab import experiments as api

SWARM = {"engine": "simpy", "seed": 9, "uavs": 24, "area": [8000, 8000, 300], "traffic": {"connections": 5}}
SWARM |= {"topologies": 3, "warmup": 10, "attacks": ["blackhole", "flooding"], "attacker_ratios": 0.125}
FOR_NS3 = {"seed": 9, "uavs": 6, "area": [4000, 4000, 300], "traffic": {"connections": 2}, "topologies": 2}
FOR_NS3 |= {"warmup": 5, "attacks": "blackhole", "attacker_ratios": 0.17}
STEPS = {
    "check s.yaml": lambda: api.check("s.yaml"),
    "simulate s.yaml -o d": lambda: api.simulate("s.yaml", "d"),
    "run e.yaml -o out": lambda: api.run("e.yaml", "out"),
    "report out": lambda: api.report("out"),
    "train d -d central -o m": lambda: api.train("d", "central", "m"),
    "evaluate m --fresh 2": lambda: api.evaluate("m", fresh=2),
    "evade m s.yaml -o ev --trials 2": lambda: api.evade("m", "s.yaml", "ev", trials=2),
    "defend out/models/sentinel s.yaml -o df": lambda: api.defend("out/models/sentinel", "s.yaml", "df"),
    "compare-engines c.yaml -o ce": lambda: api.compare_engines("c.yaml", "ce"),
    "audit d": lambda: api.audit("d"),
    "export d -o t.csv": lambda: api.export("d", "t.csv"),
    "import t.csv --label attack -o t": lambda: api.import_table("t.csv", "t", label="attack"),
    "freeze d": lambda: api.freeze("d"),
    "predict m d -o q.csv": lambda: api.predict("m", "d", "q.csv"),
    "score d q.csv": lambda: api.score("d", "q.csv"),
    "init new": lambda: api.init("new"),
    "list": api.available,
    "doctor": api.doctor,
    "install-ns3": api.install_ns3,  # it is there already, so this leaves out the download
}


def seconds(duration: int, through_python: bool) -> list[float]:
    times = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("s.yaml").write_text(yaml.dump(SWARM | {"duration": duration}))
        Path("c.yaml").write_text(yaml.dump(FOR_NS3 | {"duration": duration // 5}))
        Path("e.yaml").write_text("dataset: d\ndetectors: [sentinel, central]\n")
        for command, call in STEPS.items():
            began = time.perf_counter()
            if through_python:
                with contextlib.redirect_stderr(io.StringIO()):
                    call()
            else:
                program = Path(sys.executable).with_name("fanetlab")
                subprocess.run([program, *command.split()], check=True, capture_output=True)
            times.append(time.perf_counter() - began)
    return times


if __name__ == "__main__":
    api.check(SWARM | {"duration": 20})  # fills the compile cache
    columns = [seconds(duration, through_python) for through_python in (False, True) for duration in (100, 1000)]
    print("| command | command line | ten times | Python | ten times |")
    for command, *times in zip(STEPS, *columns, strict=True):
        print(f"| `{command.split()[0]}` | {' | '.join(f'{t:.1f}' for t in times)} |")
