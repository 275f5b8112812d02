"""The first tab: what the model is, where its bytes and time go, its health, and every mode."""
