"""The outputs of two models side by side, and the browser of their samples."""
