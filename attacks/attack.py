"""The base class of all attacks."""

from typing import ClassVar

from .behaviour import Behaviour

Ranges = dict[str, tuple[float, float]]


class Attack(Behaviour):
    """One attacker's behaviour. Its `run` and its hooks take effect only while the attack is on."""

    search_space: ClassVar[Ranges] = {}
    """The lowest and highest value of each setting that `evade` may try."""
    least_attackers: ClassVar[int] = 1
    """A scenario that gives it fewer is refused."""
