"""The inputs that a model is calibrated and measured on: the files of the user, or synthetic values."""
