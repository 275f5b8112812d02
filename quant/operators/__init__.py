"""What we know about each operator."""
