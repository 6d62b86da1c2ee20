import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flwr.serverapp import strategy as flower

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Context, Federated, Model
from fanetlab.experiments import train

SHIPPED = sorted(set(flower.__all__) - {"Result", "Strategy"})
REFUSED = {"FedXgb": "XGBoost's trees", "FixedClipping": "give `privacy`", "AdaptiveClipping": "no true epsilon"}
PLUGIN = """
from flwr.serverapp.strategy import FedAvg


class FirstClients(FedAvg):
    def __init__(self, count: int = 1, **options):
        super().__init__(**options)
        self.count = count

    def aggregate_train(self, server_round, replies):
        return super().aggregate_train(server_round, list(replies)[: self.count])
"""


def table(clients, rows=20, seed=0):
    y = np.arange(clients * rows) % 2
    X = pd.DataFrame(np.random.default_rng(seed).normal(0.8 * y[:, None], 1, (len(y), 12)).astype(np.float32))
    return X, y, replace(Context.plain(len(y)), client=np.repeat(np.arange(clients), rows))


def fit(strategy, clients=6, **options):
    return Catalogue().make("fl", {"model": "dnn", "rounds": 3, "strategy": strategy} | options).fit(*table(clients))


@pytest.mark.parametrize("name", SHIPPED)
def test_each_of_flowers_strategies_learns_or_says_why_not(name):
    if reasons := [reason for part, reason in REFUSED.items() if part in name]:
        with pytest.raises(InputError, match=reasons[0]):
            Catalogue().make("fl", {"strategy": name})
        return
    X, y, context = table(1, 500, seed=9)
    assert np.mean(fit(name, rounds=15).predict_proba(X, context).argmax(axis=1) == y) > 0.75


@pytest.mark.parametrize(
    ("short", "options", "long"),
    [
        ("median", {}, flower.FedMedian),
        ("trimmed_mean", {"tolerated": 0.4}, {"type": "FedTrimmedAvg", "beta": 0.4}),
        ("fedprox", {"proximal_mu": 2}, {"Type": "FEDPROX", "Proximal_Mu": 2}),
        ("krum", {"tolerated": 0.4}, {"type": "multi_krum", "num_malicious_nodes": 2}),
    ],
)
def test_our_short_options_are_flowers_own(short, options, long):
    np.testing.assert_equal(fit(short, **options).weights_, fit(long).weights_)


def test_only_sampled_clients_train_and_the_seed_picks_them():
    random.seed(1)
    callers = random.getstate()
    half = fit({"type": "fedavg", "fraction_train": 0.5})
    assert random.getstate() == callers
    assert np.diff(half.bytes_curve_).tolist() == [2 * 3 * half.costs()["model_bytes"]] * 2
    random.seed(2)
    np.testing.assert_equal(half.weights_, fit({"type": "fedavg", "fraction_train": 0.5}).weights_)


def test_a_subclass_sees_layers_metrics_and_lasting_node_ids():
    seen = []

    class Watching(flower.FedAvg):
        def aggregate_train(self, server_round, replies):
            seen.extend(replies)
            return super().aggregate_train(server_round, replies)

    X, y, context = (whole := table(6))
    uneven = np.flatnonzero(np.arange(len(y)) % 20 < 4 + 2 * context.client)
    detector = Federated(model="dnn", rounds=6, strategy=Watching, client_dropout=0.3)
    detector.fit(X.iloc[uneven], y[uneven], context.take(uneven))
    assert list(seen[0].content["arrays"]) == list(detector.weights_[0])
    assert {reply.content["metrics"]["num-examples"] - 2 * reply.metadata.src_node_id for reply in seen} == {0}
    assert seen[0].content["metrics"]["train_loss"] == pytest.approx(np.log(2), abs=0.15)  # of an untrained model
    watched = Federated(model="dnn", rounds=3, strategy=Watching).fit(*whole)
    np.testing.assert_equal(watched.weights_, fit("fedavg").weights_)


def test_a_model_of_a_plug_ins_strategy_opens_without_it(small_dataset, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    detector = {"type": "fsfl", "shots": 5, "rounds": 2, "strategy": {"type": "first_clients", "count": 2}}
    trained = train(small_dataset, detector, tmp_path / "model", plugins=[plugin]).detector.detector_
    opened = Model.load(tmp_path / "model").detector.detector_
    assert opened.strategy == {"type": "FirstClients", "count": 2}
    np.testing.assert_equal(opened.weights_, trained.weights_)
    with pytest.raises(InputError, match="firstclients"):
        train(small_dataset, detector | {"strategy": "first_client"}, plugins=[plugin])


class Failing(flower.FedAvg):
    def aggregate_train(self, server_round, replies):
        return 1 / 0


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ("fedyogy", {}, "fedyogi"),
        ({"eta": 1}, {}, "a mapping with `type`"),
        (flower.FedAvg(), {}, "give a name, a class"),
        (dict, {}, "must subclass"),
        ({"type": "fedyogi", "etta": 1}, {}, "etta"),
        ({"type": "fedyogi", "eta": "large"}, {}, "eta"),
        ({"type": "trimmed_mean", "beta": 0.7}, {}, "cannot be built"),
        ({"type": "fedavg", "fraction_train": 2}, {}, "at most 1"),
        ({"type": "fedavg", "fraction_evaluate": 1}, {}, "no effect"),
        ({"type": "fedadam", "eta": 1}, {"server_learning_rate": 1}, "no effect beside"),
        ({"type": "fedavg", "min_train_nodes": 7}, {}, "merged nothing"),
        ({"type": "bulyan", "num_malicious_nodes": 1}, {}, "more than the 6 clients"),
        (Failing, {}, "Failing failed in round 1: ZeroDivisionError"),
    ],
)
def test_bad_strategies_are_refused(strategy, options, message):
    with pytest.raises(InputError, match=message):
        fit(strategy, **options)
