"""Figures that describe a model as it stands."""
