"""Quantizes MODEL to OUT with litert-quantizer at its fastest: its report would trace every allocation."""

import sys

from litert_quantizer import Quantizer, recipe

model, output = sys.argv[1:]
Quantizer(model, recipe.dynamic_wi8_afp32()).quantize(
    serialize_to_path=output, enable_progress_bar=False, enable_progress_report=False
)
