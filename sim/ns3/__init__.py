"""Stock ns-3 behind the `Network` interface. Importing this package does not load ns-3."""

from .loader import Ns3Unavailable, load_bridge
from .network import Ns3Network

__all__ = ["Ns3Network", "Ns3Unavailable", "load_bridge"]
