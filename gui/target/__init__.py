"""The Target tab."""
