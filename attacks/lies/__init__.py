"""What attackers report to the detectors, in place of what they saw."""
