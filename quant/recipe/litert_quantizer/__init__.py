"""The recipes of litert-quantizer 0.11."""
