"""Comparing from start to finish."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from quantscope.quant.comparison.compare import compare
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.model import Model, Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

SYNTHETIC_SAMPLES = 32  # for each signature, when the user has no data


def compare_models(
    original: Model,
    quantized: Model,
    samples: Samples | None,
    worker: Worker,
    *,
    layers: bool = True,
    tensor_map: Mapping[Tensor, Tensor] | None = None,
    calibration: Calibration | None = None,
) -> Comparison:
    """Without samples, on seeded synthetic ones. `calibration` is the one that made `quantized`."""
    samples = samples or synthetic_samples(original, SYNTHETIC_SAMPLES)
    overlap: tuple[str, ...] = ()
    if calibration:
        unseen, overlap = calibration.unseen(samples, worker.progress)
        samples = unseen or samples
    found = compare(original, quantized, samples, worker, layers=layers, tensor_map=tensor_map)
    return replace(found, warnings=(*overlap, *found.warnings))
