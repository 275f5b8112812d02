"""The parts of the window. Each takes the document, and talks to nothing else."""
