"""The Candidates tab: what was kept, side by side."""
