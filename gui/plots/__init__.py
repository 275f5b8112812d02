"""Plots of the selected tensor. Importing any of them imports pyqtgraph, which is slow."""
