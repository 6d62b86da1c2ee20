"""The swarm as a Gymnasium environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from support import SMALL

from fanetlab.attacks import Attack, InputError
from fanetlab.experiments import SwarmEnv
from fanetlab.sim import Simulation

SWARM = SMALL | {"topologies": 2, "duration": 60, "attacks": "blackhole", "attacker_ratios": 0.25}
ATTACKED = {"run": "t0000-blackhole-0.25"}


def episode(env, policy, **reset):
    steps, is_over = [env.reset(**reset)], False
    while not is_over:
        steps.append(env.step(policy(env)))
        is_over = steps[-1][3]
    return steps


def nobody(env):
    return np.zeros(env.action_space.n, np.int8)


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_check_with_swarms_of_several_sizes():
    changes = {"vary": {"uavs": {"between": [12, 20]}}, "collectors": "radio", "faults": {"reboots_per_hour": 30}}
    check_env(SwarmEnv(SWARM, changes=changes), skip_render_check=True)


def test_it_repeats_under_a_seed():
    def flown(env, seed):
        env.action_space.seed(0)
        return episode(env, lambda env: env.action_space.sample(), seed=seed)

    used = SwarmEnv(SWARM)
    first = flown(used, 3)
    assert len(first) == 12
    assert not data_equivalence(first, flown(used, 1), exact=True)
    assert data_equivalence(first, flown(used, 3), exact=True)
    assert data_equivalence(first, flown(SwarmEnv(SWARM), 3), exact=True)


def test_isolating_the_attackers_is_rewarded():
    env = SwarmEnv(SWARM)

    def attackers(env):
        return np.isin(range(17), list(env.simulation.attackers))

    idle, wise = (np.mean([step[1] for step in episode(env, p, options=ATTACKED)[1:]]) for p in (nobody, attackers))
    assert wise > idle + 0.3
    with Simulation.of(SWARM, attack="blackhole") as plain:
        assert idle == pytest.approx(plain.run().delivery_ratio, abs=0.05)


def test_attackers_that_do_nothing_cannot_be_told_from_a_clean_run():
    class Idle(Attack):
        pass

    env = SwarmEnv(SWARM, changes={"attacks": Idle})
    clean, placebo = (episode(env, nobody, options={"run": run}) for run in ("t0000-clean", "t0000-idle-0.25"))
    assert len(env.simulation.attackers) == 4
    assert data_equivalence(clean, placebo, exact=True)


def test_isolating_somebody_does_not_show_who_disobeys():
    env = SwarmEnv(SWARM, changes={"attacks.blackhole.start": 30})
    runs = ({"run": "t0000-clean"}, ATTACKED)
    clean, attacked = (episode(env, lambda env: np.arange(17) % 4 == 1, options=run) for run in runs)
    assert data_equivalence(clean[:6], attacked[:6], exact=True)
    assert not data_equivalence(clean[6:], attacked[6:], exact=True)
    assert attacked[0][0]["links"][:, 1::4].any()
    assert not any(observation["links"][:, 1::4].any() for observation, *_ in attacked[1:])


def test_attackers_report_their_twins_counters():
    env = SwarmEnv(SWARM)
    clean, attacked = (episode(env, nobody, options=run)[-1][0] for run in ({"run": "t0000-clean"}, ATTACKED))
    differs = (clean["windows"] != attacked["windows"]).any(axis=1)
    assert differs.any()
    assert not differs[list(env.simulation.attackers)].any()
    assert env.simulation.windows.query("node in @env.simulation.attackers").data_dropped.sum() > 0


def test_mistakes_are_named():
    env = SwarmEnv(SWARM)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(nobody(env))
    with pytest.raises(InputError, match="t0000-clean"):
        env.reset(options={"run": "t0000-claen"})
    env.reset(seed=0)
    with pytest.raises(InputError, match="17 flags"):
        env.step([3, 5])
