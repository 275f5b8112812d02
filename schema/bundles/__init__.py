"""Files that hold models among other parts: LiteRT-LM's `.litertlm` and MediaPipe's `.task`."""
