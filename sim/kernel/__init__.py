"""The `simpy` engine's 802.11b and AODV, compiled with Numba.

Each module imports only those before it: state, pools, events, packets, flight, radio, mac,
route_table, sending, errors, neighbours, discovery, forwarding, loop, commands, network. Section numbers refer to
RFC 3561. Where ns-3 departs from the RFC the kernel does too, and a comment says so.
"""
