"""Scores a model's outputs against the original's."""
