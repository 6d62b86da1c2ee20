"""Clients that have seen different attacks (non-IID data)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core import InputError
from ..context import Rows
from ..tasks.problem import Mask, Problem, Trial

NO_ATTACK = -1


def attacks_of(problem: Problem, trials: Sequence[Trial], rows: Rows) -> NDArray[np.intp]:
    """For each row, a number for the attack in its run. In a table, that is its class."""
    attacked = {trial.runs[1]: trial.cell["attack"] for trial in trials if len(set(trial.runs)) == 2}
    if not attacked:
        return problem.y[rows].astype(np.intp) - 1
    by_run = np.full(len(problem.run_names), NO_ATTACK)
    by_run[list(attacked)] = np.unique(list(attacked.values()), return_inverse=True)[1]
    return by_run[problem.run[rows]]


def seen_rows(attack: NDArray[np.intp], client: NDArray[np.int32], skew: float, seed: int) -> Mask:
    """The attacks are dealt out to the clients. Each loses the share `skew` of its rows of the other attacks."""
    attacks, rng = np.unique(attack[attack != NO_ATTACK]), np.random.default_rng([seed, 2])
    if len(attacks) < 2:
        raise InputError(
            "attack_skew needs two or more attacks to deal out; in a table, only the task `classify` tells them apart"
        )
    clients, owner = np.unique(client, return_inverse=True)
    turns = np.arange(max(len(clients), len(attacks)))  # every client gets an attack, and every attack a client
    is_dealt = np.zeros((len(clients), attacks.max() + 1), bool)
    is_dealt[rng.permutation(len(clients))[turns % len(clients)], rng.permutation(attacks)[turns % len(attacks)]] = True
    return (attack == NO_ATTACK) | is_dealt[owner, attack] | (rng.random(len(attack)) >= skew)
