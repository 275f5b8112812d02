"""What the user wants, as plain data."""
