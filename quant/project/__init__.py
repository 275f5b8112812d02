"""An afternoon's work in one file: the model, the data, the candidates and their figures."""
