"""What samples reveal about a model: its activations' ranges and its layers' input statistics."""
