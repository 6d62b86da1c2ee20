"""From an experiment to trained and scored models."""
