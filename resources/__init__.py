"""Icons and the sample model."""
