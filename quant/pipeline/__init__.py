"""The steps joined up, once for the window, Python and the terminal."""
