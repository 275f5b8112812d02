"""The Tune and Diagnose tabs."""
