"""The base class of all defences."""

from ..behaviour import Behaviour


class Defence(Behaviour):
    """What every honest node does, the ground station included. An attacker does it too, until its attack starts."""
