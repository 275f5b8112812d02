"""TensorFlow frozen graphs, read and written without TensorFlow."""
