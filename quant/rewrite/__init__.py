"""Applies a plan. Composes lazy sources, and inserts the conversions that the plan implies."""
