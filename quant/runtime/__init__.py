"""Runs a model in LiteRT, always in a child process."""
