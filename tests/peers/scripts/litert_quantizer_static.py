"""Quantizes MODEL to OUT with litert-quantizer's full-integer recipe, calibrated on the array in SAMPLES."""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from litert_quantizer import Quantizer, recipe

model, samples, output = sys.argv[1:]
((key, ports),) = Interpreter(model).get_signature_list().items()
quantizer = Quantizer(model, recipe.static_wi8_ai8())
ranges = quantizer.calibrate({key: [{ports["inputs"][0]: sample} for sample in np.load(samples)]})
quantizer.quantize(ranges, serialize_to_path=output, enable_progress_bar=False, enable_progress_report=False)
