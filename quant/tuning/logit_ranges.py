"""The part of a logit's range in which decisions are made."""

from collections.abc import Iterator

from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.outputs import RESHAPING
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.metrics.scorer import Tasks
from quantscope.quant.metrics.softening import LOGIT_REACH, logit
from quantscope.quant.numerics.ranges import Range
from quantscope.schema.model import Model, Tensor

_REARRANGING, _JOINING = (*RESHAPING, "TRANSPOSE"), ("CONCATENATION", "PACK")
_WORTH_CUTTING = 2  # times the width that is left


def logit_ranges(model: Model, tasks: Tasks, calibration: Calibration) -> dict[Tensor, Range]:
    """For outputs that are thresholded logits, inputs of LOGISTIC, and all that is moved into them."""
    entries, extremes = entry_points(model), calibration.extremes()
    centres = {
        model.subgraphs[entry.subgraph].tensors[entry.outputs[place].index]: logit(metric.threshold)
        for metric in tasks.metrics
        for entry in [entries[metric.entry]]
        for place in metric.logit_places()
    }
    for operator in model.operators():
        source = operator.input(0) if operator.kind == "LOGISTIC" else None
        if source and len(source.consumers) == 1 and source not in source.subgraph.outputs:
            centres.setdefault(source, 0.0)
    ranges: dict[Tensor, Range] = {}
    for end, centre in centres.items():
        if (found := extremes.get(end)) and found.high - found.low > _WORTH_CUTTING * 2 * LOGIT_REACH:
            ranges |= dict.fromkeys(_moved_into(end), (centre - LOGIT_REACH, centre + LOGIT_REACH))
    return ranges


def _moved_into(tensor: Tensor) -> Iterator[Tensor]:
    """Those that have a scale of their own. One that something else reads too has to keep its range."""
    operator = tensor.producer
    sources = [
        source
        for source in (operator.inputs if operator and operator.kind in _REARRANGING + _JOINING else ())
        if source and source.producer and source.dtype is tensor.dtype
        if len(source.consumers) == 1 and source not in source.subgraph.outputs
    ]
    if not (sources and operator and operator.kind in _REARRANGING):
        yield tensor
    for source in sources:
        yield from _moved_into(source)
