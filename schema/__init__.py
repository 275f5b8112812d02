"""Model files in and out. Private: the public API is `quantscope.quant`."""
