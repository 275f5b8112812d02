"""Quantizes MODEL to OUT with litert-quantizer's best int4 for language models: OCTAV, in blocks of 32."""

import sys

from litert_quantizer import Quantizer, recipe

model, output = sys.argv[1:]
Quantizer(model, recipe.dynamic_wi4b32_afp32(algorithm_key=recipe.AlgorithmName.OCTAV)).quantize(
    serialize_to_path=output, enable_progress_bar=False, enable_progress_report=False
)
