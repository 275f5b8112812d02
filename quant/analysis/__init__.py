"""What a model is, as it stands: its statistics, cost, size and entry points."""
