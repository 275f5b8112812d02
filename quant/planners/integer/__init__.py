"""The planner of the full-integer modes."""
