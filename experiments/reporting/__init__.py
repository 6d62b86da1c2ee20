"""The report, with its figures and tables."""
