"""802.11b: the radio, and access to the medium."""
