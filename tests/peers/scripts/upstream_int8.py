"""Quantizes MODEL to OUT with TFLite's own full-integer quantizer, calibrated on the array in SAMPLES."""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert._pywrap_tensorflow_lite_calibration_wrapper import CalibrationWrapper

model, samples, output = sys.argv[1:]
content = Path(model).read_bytes()  # the wrapper does not keep it alive
wrapper = CalibrationWrapper(content, [], [])
wrapper.Prepare()
for sample in np.load(samples):
    wrapper.FeedTensor([sample])
float32, int8, int32 = (np.dtype(name).num for name in ("float32", "int8", "int32"))
Path(output).write_bytes(wrapper.QuantizeModel(float32, float32, True, int8, int32, False, False))
