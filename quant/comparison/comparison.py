"""What a comparison found, as plain data for the window, the terminal and the report."""

import math
from dataclasses import dataclass
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.metrics.accuracy import Accuracy
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.metrics.verdict import Verdict
from quantscope.quant.numerics.error import json_decibels
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.runtime.latency import Latency
from quantscope.schema.errors import QuantscopeError

NEEDS_LABELS = "A limit on accuracy needs labelled samples. Give --labels, or an .npz with an array y."


@dataclass(frozen=True, slots=True)
class FileFigures:
    name: str
    size: int
    bytes_by_kind: tuple[tuple[str, int], ...]
    latency: Latency  # on one thread; summed over the signatures that ran


@dataclass(frozen=True, slots=True)
class OutputFigures:
    name: str
    signature: str | None
    sqnr_db: float | None  # inf if exact; None if the original gave nothing finite
    largest_error: float


@dataclass(frozen=True, slots=True, eq=False)
class LayerFigures:
    name: str  # of its output in the original
    kind: str
    operator: tuple[int, int]  # subgraph and operator index in the original
    quantized_operator: tuple[int, int]
    sqnr_db: float | None  # accumulated: with the error of every layer before it
    own_sqnr_db: float | None  # what it adds by itself; None if it cannot be run alone
    largest_error: float
    before: Histogram | None  # of its output; the two share their bins
    after: Histogram | None


@dataclass(frozen=True, slots=True, eq=False)
class ChangedSample:
    name: str
    sqnr_db: float  # of its worst output
    label: str | None  # classes are names where known, and otherwise indices
    original: str | None
    quantized: str | None


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    original: FileFigures
    quantized: FileFigures
    samples: int
    data: str  # what the samples are, in words
    synthetic: bool
    xnnpack: bool
    verdict: Verdict
    outputs: tuple[OutputFigures, ...]
    agreement: float | None
    accuracy: Accuracy | None
    changed: tuple[ChangedSample, ...]  # those with another prediction first
    layers: tuple[LayerFigures, ...] = ()  # in execution order: a loop's body comes before the loop's result
    layer_samples: int = 0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def sqnr_db(self) -> float | None:
        """Of the worst output."""
        return min((output.sqnr_db for output in self.outputs if output.sqnr_db is not None), default=None)

    @property
    def worst_layers(self) -> list[LayerFigures]:
        """Those that add any error, the most first."""
        adding = [layer for layer in self.layers if layer.own_sqnr_db not in (None, math.inf)]
        return sorted(adding, key=lambda layer: layer.own_sqnr_db or 0.0)

    def unmet_limits(
        self,
        min_sqnr: float | None = None,
        max_accuracy_drop: float | None = None,
        min_fidelity: float | None = None,
        require: str | None = None,
    ) -> list[str]:
        """A sentence for each limit that is missed. The drop is in percentage points."""
        unmet = []
        if min_sqnr is not None and self.sqnr_db is None:
            unmet.append("No output is finite, so there is no signal-to-noise ratio to hold to the limit.")
        elif min_sqnr is not None and self.sqnr_db is not None and self.sqnr_db < min_sqnr:
            unmet.append(f"The worst output has {self.sqnr_db:.2f} dB, below the limit of {min_sqnr:g} dB.")
        if max_accuracy_drop is not None:
            if self.accuracy is None:
                raise QuantscopeError(NEEDS_LABELS)
            if (points := round(100 * self.accuracy.drop, 9)) > max_accuracy_drop:
                unmet.append(
                    f"Accuracy drops by {text.number(points)} points, "
                    f"beyond the limit of {max_accuracy_drop:g}."
                )
        figure = self.verdict.figure
        if min_fidelity is not None and (not figure or figure.value is None):
            unmet.append("No sample has a case to judge by, so there is no figure to hold to the limit.")
        elif min_fidelity is not None and figure and figure.value is not None and figure.value < min_fidelity:
            unmet.append(
                f"The {figure.metric.label} is {figure_text(figure.value)}, below the limit of "
                f"{min_fidelity:g}."
            )
        if not self.verdict.meets(require):
            unmet.append(f"The verdict is {self.verdict.grade}, and {require} is required.")
        return unmet

    def to_json(self) -> dict[str, Any]:
        sides, accuracy = {"original": self.original, "quantized": self.quantized}, self.accuracy
        return {
            **self.verdict.to_json(),
            "samples": self.samples,
            "synthetic": self.synthetic,
            "xnnpack": self.xnnpack,
            "size": {side: {"total": file.size, **dict(file.bytes_by_kind)} for side, file in sides.items()},
            "latency_ms": {side: round(1000 * file.latency.median, 6) for side, file in sides.items()},
            "agreement": self.agreement,
            "accuracy": {side: accuracy and getattr(accuracy, side) for side in sides},
            "accuracy_interval": {
                **{side: accuracy and list(accuracy.interval(getattr(accuracy, side))) for side in sides},
                "drop": accuracy and list(accuracy.drop_interval),
            },
            "outputs": [
                {
                    "name": output.name,
                    "signature": output.signature,
                    "sqnr_db": json_decibels(output.sqnr_db),
                    "largest_error": output.largest_error,
                }
                for output in self.outputs
            ],
            "layer_samples": self.layer_samples,
            "layers": [
                {
                    "name": layer.name,
                    "kind": layer.kind,
                    "subgraph": layer.operator[0],
                    "operator": layer.operator[1],
                    "sqnr_db": json_decibels(layer.sqnr_db),
                    "own_sqnr_db": json_decibels(layer.own_sqnr_db),
                    "largest_error": layer.largest_error,
                }
                for layer in self.layers
            ],
            "most_changed": [
                {
                    "name": sample.name,
                    "sqnr_db": json_decibels(sample.sqnr_db),
                    "label": sample.label,
                    "original": sample.original,
                    "quantized": sample.quantized,
                }
                for sample in self.changed
            ],
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }
