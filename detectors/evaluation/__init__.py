"""Splitting, fitting and scoring, the same for every detector."""
