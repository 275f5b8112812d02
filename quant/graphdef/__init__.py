"""Quantizes TensorFlow frozen graphs."""
