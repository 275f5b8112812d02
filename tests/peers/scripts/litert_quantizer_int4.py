"""Quantizes MODEL to OUT with litert-quantizer's dynamic int4 recipe and the ALGORITHM named."""

import sys

from litert_quantizer import Quantizer, recipe

model, algorithm, output = sys.argv[1:]
Quantizer(model, recipe.dynamic_wi4_afp32(recipe.AlgorithmName[algorithm])).quantize(
    serialize_to_path=output, enable_progress_bar=False, enable_progress_report=False
)
