"""The document, which owns all of the window's state, and the jobs that change it. No widgets."""
