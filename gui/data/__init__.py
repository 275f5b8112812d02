"""Samples in the window: what is in use, and the dialog that adds them."""
