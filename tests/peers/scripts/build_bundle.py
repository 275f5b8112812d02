"""Builds a `.litertlm` with Google's builder, or unpacks one with it."""

import json
import sys

from litert_lm_builder import litertlm_builder as lm

request = json.load(sys.stdin)
if "folder" in request:
    lm.unpack(request["bundle"], request["folder"])
else:
    builder = lm.LitertLmFileBuilder()
    builder.add_system_metadata(lm.Metadata("version", 7, lm.DType.INT32))
    builder.add_tflite_model(request["model"], lm.TfLiteModelType.PREFILL_DECODE, backend_constraint="cpu")
    builder.add_hf_tokenizer(request["tokenizer"])
    builder.add_tflite_model(request["model"], lm.TfLiteModelType.EMBEDDER)
    with open(request["bundle"], "wb") as stream:  # noqa: PTH123
        builder.build(stream)
