"""The Compare tab: before and after on the real runtime."""
