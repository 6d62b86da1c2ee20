import torch
from sklearn.naive_bayes import GaussianNB
from support import ROOT
from threadpoolctl import threadpool_info, threadpool_limits

from fanetlab.detectors import Central, check_detector
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.fitting import fit_detector
from fanetlab.experiments import predict, train

SWARM = ROOT / "tests" / "fixtures" / "format-1" / "swarm"


def threads():
    return {pool["num_threads"] for pool in threadpool_info()}


class Counting(GaussianNB):
    seen = set()  # noqa: RUF012

    def fit(self, X, y):
        self.seen.update(("fit", count) for count in threads())
        return super().fit(X, y)

    def predict_proba(self, X):
        self.seen.update(("predict", count) for count in threads())
        return super().predict_proba(X)


def test_detectors_run_on_one_thread_and_the_caller_keeps_its_own():
    with threadpool_limits(2):
        predict(train(SWARM, Counting()), SWARM)
        check_detector(Counting())
        assert threads() == {2}
    assert Counting.seen == {("fit", 1), ("predict", 1)}


def test_the_caller_keeps_torchs_threads():
    problem, usual = planted_problem(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = torch.__config__.parallel_info()
        fit_detector(Central(epochs=1), problem, problem.trials, problem.group > 0)
        assert torch.__config__.parallel_info() == before
    finally:
        torch.set_num_threads(usual)
