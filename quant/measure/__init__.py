"""Runs models in LiteRT, always in a child process, and measures what they compute."""
