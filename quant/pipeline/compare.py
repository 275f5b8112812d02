"""Comparing from start to finish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.compare import compare
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.comparison.layers import LayerDetail, compare_layers
from quantscope.quant.comparison.ports import pair_models
from quantscope.quant.pipeline.destinations import check_distinct, check_output
from quantscope.quant.pipeline.evidence import NO_EVIDENCE, Evidence
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.seeking import OneSample, with_lead_in
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.errors import QuantscopeError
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


@dataclass(frozen=True)
class ComparisonFiles:
    """What a comparison is to write."""

    html: Path | None = None
    node_data: Path | None = None
    force: bool = False

    @property
    def paths(self) -> list[Path]:
        return list(filter(None, (self.html, self.node_data)))

    def check(self, original: Model, inputs: Sequence[Path], has_layers: bool) -> None:
        if self.node_data and not has_layers:
            raise QuantscopeError("--node-data holds the layers' figures, and --no-layers skips them.")
        for path in self.paths:
            check_output(original, path, self.force, inputs)
        check_distinct(self.paths)


def compare_layers_on(
    sample: Sample,
    samples: Samples,
    original: Model,
    quantized: Model,
    tensor_map: Mapping[Tensor, Tensor],
    worker: Worker,
) -> LayerDetail:
    """For one sample. A frame of a stream gets its state from the frames before it in `samples`."""
    with placing(worker.progress) as place:
        pair = pair_models(place(original), place(quantized), [])
        alone = OneSample(samples, with_lead_in(sample, samples))
        return compare_layers(original, quantized, pair, alone, tensor_map, place, worker)
