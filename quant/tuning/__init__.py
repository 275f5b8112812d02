"""Choices made by measuring: `auto`, each layer's harm, and the search under a budget."""
