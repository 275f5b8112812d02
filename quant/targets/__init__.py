"""What each runtime computes correctly."""
