"""Applies a plan. Composes lazy sources, and decides nothing."""
