"""The dialog that adds samples."""
