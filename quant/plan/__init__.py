"""Decides what happens to each tensor and operator, and says why. Changes nothing."""
