"""The part of the migration from format 1 that concerns neural detectors."""

from typing import Any


def migrate_neural(
    name: str, options: dict[str, Any], attributes: dict[str, Any]
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Today's name, options and learnt attributes for those of format 1. An unfitted detector has no attributes."""
    return name, options, attributes
