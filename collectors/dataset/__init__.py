"""A dataset's folder: reading, growing and describing it."""
