"""Before and after on the real runtime: the Compare tab and the status bar's quality figure."""
