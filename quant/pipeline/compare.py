"""Comparing from start to finish."""

from collections.abc import Mapping

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.compare import compare
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.evidence import NO_EVIDENCE, Evidence
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.model import Model, Tensor

SYNTHETIC_SAMPLES = 32  # for each signature, when the user has no data


def compare_models(
    statistics: Statistics,
    quantized: Model,
    worker: Worker,
    evidence: Evidence = NO_EVIDENCE,
    *,
    layers: bool = True,
    tensor_map: Mapping[Tensor, Tensor] | None = None,
    most: int | None = None,
) -> Comparison:
    """Without samples, on seeded synthetic ones.

    The evidence's calibration is the one that made `quantized`.
    """
    samples = evidence.samples or synthetic_samples(statistics.model, most or SYNTHETIC_SAMPLES)
    return compare(
        statistics,
        quantized,
        samples,
        worker,
        layers=layers,
        tensor_map=tensor_map,
        task=evidence.task,
        calibration=evidence.calibration,
        most=most,
    )
