"""The `simpy` engine's 802.11b and AODV, compiled with Numba.

`core` comes first, then `wifi`, then `aodv`; `loop` runs them, and `network` drives it from Python.
Where ns-3 departs from the RFC the kernel does too, and a comment says so.
"""
