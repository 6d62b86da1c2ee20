"""Fitted trees as plain arrays, which can be saved and are quick to ask."""
