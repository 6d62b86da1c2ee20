"""`sentinel`, our own detector."""

from .lookback import Lookback


class Sentinel(Lookback):
    """Gradient boosting on each node's last windows, and on what it saw of its neighbours in them."""
