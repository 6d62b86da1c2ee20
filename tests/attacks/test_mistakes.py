"""Mistakes in a plug-in that would otherwise hang a run, or leave it quietly unattacked."""

import sys

import cloudpickle
import pytest
from drawn import CHAIN

from fanetlab.attacks import Attack, InputError, Verdict

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the ns-3 worker cannot import this file


class Waits(Attack):
    seconds: float = 0

    def run(self, node):
        for _ in range(200_000):  # as good as endless, but a test must end
            yield node.wait(self.seconds)


class Rearms(Attack):
    def run(self, node, left=200_000):
        if left:
            node.after(0, self.run, node, left - 1)


class UsesSimPy(Attack):
    def run(self, node):
        for _ in range(200_000):
            yield node.env.timeout(0)


class ForgetsToYield(Attack):
    def run(self, node):
        for _ in range(200_000):
            node.wait(1)


class WaitsForThePast(Attack):
    def run(self, node):
        pause = node.wait(1)
        for _ in range(200_000):
            yield pause


@pytest.mark.parametrize(
    "attack", [Waits(), Waits(seconds=1e-7), Rearms(), UsesSimPy(), ForgetsToYield(), WaitsForThePast()]
)
def test_loop_that_stops_the_clock_is_refused(fly, attack):
    failure = fly.attempt(CHAIN, attackers={1: attack})
    assert "time stands still" in failure.cause
    assert attack.name in failure.cause
    assert not failure.traceback


def test_busy_attack_is_not_refused(fly):
    assert fly(CHAIN, duration=6, attackers={1: Waits(seconds=1e-4)}).counts["neighbours"][0, 1] == 2


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("on_route_requests", "did you mean 'on_route_request'"),
        ("onRouteRequest", "did you mean 'on_route_request'"),
        ("onData", "did you mean 'on_data'"),
        ("Run", "did you mean 'run'"),
        ("on_rreq", "the hooks are"),
        ("on_hello", "the hooks are"),
    ],
)
def test_misspelt_hook_is_refused(name, hint):
    mixin = type("Mixin", (), {name: lambda *_: Verdict.DROP})
    with pytest.raises(InputError, match=f"Typo.{name} would never be called.*{hint}"):
        type("Typo", (mixin, Attack), {})()


def test_helpers_and_attacks_without_hooks_are_legal():
    class Idle(Attack):
        pass

    class Helped(Attack):
        def run(self, node):
            node.after(1, self.on_timer, node)

        def on_timer(self, node): ...

        def run_burst(self, node): ...

        def _on_data(self, node): ...

    assert not Idle().defines("run")
    assert Helped().defines("run")
