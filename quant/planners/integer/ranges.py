"""Where each activation's range comes from: a rule, an annotation, the samples, or the file."""

from typing import NamedTuple

import numpy as np

from quantscope.quant.numerics.formats import Format
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import METHOD_LABELS, METHODS, Range
from quantscope.quant.operators.table import Scale, facts_of
from quantscope.quant.plan.draft import Draft
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Tensor

# Beyond these inputs the output no longer changes, at 8 bits and at 16.
_FLAT_BEYOND = {
    "LOGISTIC": ((-6.5, 6.5), (-12.0, 12.0)),
    "TANH": ((-3.5, 3.5), (-6.0, 6.0)),
    "RELU": ((0.0, np.inf),) * 2,
    "RELU6": ((0.0, 6.0),) * 2,
    "RELU_0_TO_1": ((0.0, 1.0),) * 2,
    "HARD_SWISH": ((-3.0, np.inf),) * 2,
    "GELU": ((-4.0, np.inf), (-6.0, np.inf)),
}
_INHERITING = (Scale.OF_INPUT, Scale.SHARED)


class Choice(NamedTuple):
    range: Range
    method: str | None  # a key of METHOD_LABELS; None if no method chose it
    origin: str


class ActivationRanges:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.histograms = draft.histograms()
        self._settled: dict[Tensor, Choice] = {}  # those that no range method has a say in
        for tensor in draft.model.tensors():
            if tensor.dtype is DType.FLOAT32 and (choice := self._settle(tensor)):
                self._settled[tensor] = choice
        if draft.calibration is None:
            self._inherit()

    def span(self, tensor: Tensor) -> Range | None:
        """All the values that it is known to take, or has to keep."""
        if constant := self._draft.constants.get(tensor):
            extent = self._draft.statistics.extent(constant.values)
            return float(extent.low[0]), float(extent.high[0])
        if choice := self._settled.get(tensor):
            return choice.range
        histogram = self.histograms.get(tensor)
        return (histogram.low, histogram.high) if histogram else None

    def choose(self, tensor: Tensor, number_format: Format) -> Choice:
        if choice := self._settled.get(tensor):
            return choice
        histogram = self.histograms[tensor]
        method = str(self._draft.rule(tensor).range or self._draft.recipe.activation_range)
        if method == "auto" or not histogram.total:
            method = "minmax"
        limits = (self._draft.calibration or self._draft.statistics).remember(
            (Histogram, histogram, number_format, method), lambda: METHODS[method](histogram, number_format)
        )
        origin = f"{METHOD_LABELS[method]} of the samples"
        if method == "mse" and (heeded := _heeded(tensor, number_format, limits)) != limits:
            return Choice(heeded, method, f"{origin}, as far as its reader tells values apart")
        return Choice(limits, method, origin)

    def _settle(self, tensor: Tensor) -> Choice | None:
        draft = self._draft
        asked, mark = draft.rule(tensor).range, draft.qat.marks.get(tensor)
        if isinstance(asked, tuple):
            return Choice(asked, "custom", "set by a rule")
        if mark and mark.range and not mark.is_shared:
            return Choice(mark.range, None, f"from {mark.source.label}")
        stored = tensor.quantization
        if draft.calibration or stored is None or stored.minimum is None or stored.maximum is None:
            return None
        low, high = float(stored.minimum.min(initial=np.inf)), float(stored.maximum.max(initial=-np.inf))
        return Choice((low, high), None, "stored in the file") if -np.inf < low <= high < np.inf else None

    def _inherit(self) -> None:
        """Without data, an operator that does no arithmetic needs no range of its own."""
        for operator in self._draft.model.operators():
            integer = facts_of(operator).integer
            if integer is None or all(tensor in self._settled for tensor in operator.outputs):
                continue
            sources = [self.span(t) for slot in integer.slots(operator) if (t := operator.inputs[slot])]
            if integer.scale is Scale.FIXED:
                scale, zero_point = integer.fixed
                limits = ((-128 - zero_point) * scale, (127 - zero_point) * scale)
            elif integer.scale in _INHERITING and sources and all(sources):
                limits = (min(s[0] for s in sources if s), max(s[1] for s in sources if s))
            else:
                continue
            for tensor in integer.results(operator):
                self._settled.setdefault(tensor, Choice(limits, None, f"following from {operator.kind}"))


def _heeded(tensor: Tensor, number_format: Format, limits: Range) -> Range:
    if not tensor.consumers or tensor in tensor.subgraph.outputs:
        return limits
    if tensor.producer and facts_of(tensor.producer).states:  # An LSTM reads its own output too.
        return limits
    if not all(reader.kind in _FLAT_BEYOND for reader in tensor.consumers):
        return limits
    lows, highs = zip(
        *(_FLAT_BEYOND[r.kind][number_format.dtype.bits > 8] for r in tensor.consumers), strict=True
    )
    low, high = np.clip(limits, min(lows), max(highs))
    return (float(low), float(high)) if low < high else limits
