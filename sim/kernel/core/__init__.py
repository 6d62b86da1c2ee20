"""The kernel's state, pools, events, packets and positions."""
