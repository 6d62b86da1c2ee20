"""One run: the SimPy processes, and the two networks under them."""

from .fly import fly
from .network import Network
from .simulation import Simulation

__all__ = ["Network", "Simulation", "fly"]
