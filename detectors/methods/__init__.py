"""The detectors that a file can name."""
