"""The part of the migration from format 1 that concerns neural detectors."""

from typing import Any

from .names import DETECTORS


def migrate_neural(
    name: str, options: dict[str, Any], attributes: dict[str, Any]
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Today's name, options and learnt attributes for those of format 1. An unfitted detector has no attributes."""
    if "states_" not in attributes:
        return name, options, attributes
    from ..networks.torch_runtime import named_weights, repeatable

    # Format 1 had one flat vector for each member, in the order of the network's parameters and then its buffers.
    # If a built-in network's order ever changes, its old order must be written down here.
    kind: Any = DETECTORS[name]
    detector = kind.__new__(kind)  # a plug-in's subclass may have further options
    vars(detector).update(options | attributes)
    with repeatable(0, 1):  # building draws first weights, which must not use up the caller's random numbers
        network = detector.new_network()
    kept = {key: value for key, value in attributes.items() if key != "states_"}
    return name, options, kept | {"weights_": [named_weights(network, state) for state in attributes["states_"]]}
