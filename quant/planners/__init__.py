"""Fill in a draft: one planner for each family of modes, and for frozen graphs."""
