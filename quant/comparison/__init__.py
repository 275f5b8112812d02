"""Two files on the same samples, by output and by layer; verification."""
