"""The controls that edit the recipe."""
