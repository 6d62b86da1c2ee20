"""Whom to isolate, and for how long."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import logit

from ...core.section import Section
from ...detectors import Judgement

SUREST = 1 - 1e-6


class Policy(Section):
    """When the ground station acts on a model's word. It does so only while the swarm alarms, after the warm-up."""

    suspicion: Annotated[float, Field(gt=0, le=1)] = 0.5
    """A window counts against a UAV if its suspicion is above this, and for it if below. 1 isolates nobody."""
    evidence: Annotated[float, Field(ge=0)] = 6.5
    """It is isolated once the windows add up to more than this, in log-odds. So a grave suspicion acts sooner."""
    seconds: Annotated[float, Field(ge=0.1, le=86_400)] = 300.0
    """How long its first isolation lasts. After that any evidence is enough, and each isolation is twice as long."""


class Prosecutor:
    """Applies a policy during one run."""

    def __init__(self, policy: Policy, nodes: int) -> None:
        self._policy, self._evidence, self._next_term = policy, np.zeros(nodes), np.full(nodes, policy.seconds)

    def sentences(
        self, judgement: Judgement, is_free: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The UAVs to isolate now, and for how many seconds each."""
        if judgement.suspicion is not None:
            weight = logit(judgement.suspicion.clip(1 - SUREST, SUREST)) - logit(self._policy.suspicion)
            self._evidence = np.where(is_free, np.maximum(self._evidence + weight, 0), 0)
        needed = np.where(self._next_term > self._policy.seconds, 0, self._policy.evidence)
        guilty = np.flatnonzero((self._evidence > needed)[1:] & judgement.alarm) + 1
        terms = self._next_term[guilty]
        self._next_term[guilty] *= 2
        return guilty, terms
