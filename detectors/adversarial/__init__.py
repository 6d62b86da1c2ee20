"""Changing rows to fool a detector, and ranking the features worth changing."""
