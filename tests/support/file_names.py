"""Markup for the names of files, which the window must show as text. Windows allows no < or > in a name."""

from support.processes import IS_WINDOWS

BOLD, ITALIC = ("[b]", "[i]") if IS_WINDOWS else ("<b>", "<i>")
