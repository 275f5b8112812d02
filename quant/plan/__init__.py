"""The plan, the draft that it grows from, and what all planners share."""
