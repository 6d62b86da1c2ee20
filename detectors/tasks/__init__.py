"""The questions that detectors answer, and the rows and labels of each."""
