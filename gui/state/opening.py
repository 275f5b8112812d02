"""Reading a model for the window, off the interface thread."""

from pathlib import Path
from typing import NamedTuple

from quantscope.quant.analysis.blocks import Grouping
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, Subgraph, Tensor


class Opened(NamedTuple):
    statistics: Statistics
    groupings: dict[Subgraph, Grouping]
    first_subject: Tensor | Model  # its largest weight, if it has any


def open_model(path: Path, part: str | None, progress: Progress) -> Opened:
    model = read_model(path, part)
    constants = [tensor for tensor in model.tensors() if tensor.stored_size]
    weights = [tensor for tensor in constants if tensor.is_quantized or "float" in tensor.dtype.label]
    first: Tensor | Model = max(weights or constants, key=lambda tensor: tensor.stored_size, default=model)
    return Opened(Statistics(model), {each: Grouping(each, progress) for each in model.subgraphs}, first)


def inputs_of(model: Model) -> list[object]:
    """Samples that fit one model fit another for which this is equal."""
    ends = [[(t.name, t.dtype, t.shape) for t in subgraph.inputs] for subgraph in model.subgraphs]
    return [ends, [(signature.key, signature.subgraph.index) for signature in model.signatures]]
