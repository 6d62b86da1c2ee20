"""Training on a cluster."""

import os
import signal

import pandas as pd
from support import TINY

from fanetlab.detectors.detector import Majority
from fanetlab.experiments import run
from fanetlab.experiments.jobs import worker_copies


def test_cluster_gives_the_local_scores_though_a_worker_is_killed(tmp_path, start_cluster, monkeypatch):
    address, processes = start_cluster(workers=2)
    fuse, here, scratch = tmp_path / "fuse", os.getpid(), tmp_path / "elsewhere"

    class Fatal(Majority):
        def fit(self, X, y, context):
            if os.getpid() != here:
                names = {file.name for file in scratch.glob("**/fanetlab-*/*")}
                assert "manifest.json" in names
                assert "private.txt" not in names
                if not fuse.exists():
                    fuse.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
            return super().fit(X, y, context)

    experiment = {
        "scenario": TINY,
        "detectors": [{"type": "central", "epochs": 2}, Fatal, {"type": "sentinel", "trees": 5}],
        "evaluation": {"split": "topology"},
        "test_on": {"slow": {"mobility.speed": 20}},
    }
    local = run(experiment, tmp_path / "out", jobs=1)
    (tmp_path / "out" / "fits").rename(tmp_path / "local fits")
    (tmp_path / "out" / "dataset" / "private.txt").write_text("mine")
    monkeypatch.setattr(worker_copies, "PARCEL_BYTES", 50_000)
    remote = run(experiment, tmp_path / "out", scheduler=address)
    assert [process.poll() for process in processes].count(-signal.SIGKILL) == 1
    pd.testing.assert_frame_equal(*(table.query("level != 'model'") for table in (local, remote)), check_exact=True)
    assert len({copy.parent for copy in scratch.glob("**/fanetlab-*")}) == 1, "only the dead worker's copies are left"
    assert (tmp_path / "out" / "models" / "central" / "model.json").exists()
