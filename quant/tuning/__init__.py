"""Choices made by measuring: `auto`, each layer's sensitivity, and the search under a budget."""
