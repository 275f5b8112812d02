"""Quantizes with each recipe in litert-quantizer, and says which operations it supports for each config."""

import json
import sys

import numpy as np
from litert_quantizer import Quantizer, algorithm_manager, qtyping, recipe

request, answer = json.load(sys.stdin), {"supported": [], "named": {}}
sys.stdout, results = sys.stderr, sys.stdout
for job in request.get("jobs", ()):
    quantizer, ranges = Quantizer(job["model"], job["recipe"]), None
    if quantizer.need_calibration:
        samples = [{"image": sample} for sample in np.load(job["samples"])]
        ranges = quantizer.calibrate({"serving_default": samples})
    quantizer.quantize(
        ranges, serialize_to_path=job["output"], enable_progress_bar=False, enable_progress_report=False
    )
for rule in request.get("configs", ()):
    answer["supported"].append(supported := [])
    config = qtyping.OpQuantizationConfig.from_dict(rule["op_config"])
    for operation in qtyping.TFLOperationName:
        try:
            algorithm_manager.check_op_quantization_config(rule["algorithm_key"], operation, config)
        except ValueError:
            continue
        supported.append(operation.value)
for name in request.get("names", ()):
    answer["named"][name] = getattr(recipe, name)()
json.dump(answer, results)
