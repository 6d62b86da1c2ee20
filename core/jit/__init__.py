"""How the collectors and the network kernel are compiled with Numba, and where the result is kept."""
