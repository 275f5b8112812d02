"""Results as JSON, text and HTML."""
