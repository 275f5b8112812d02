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
    return prepared(read_model(path, part), progress)


def prepared(model: Model, progress: Progress) -> Opened:
    constants = [tensor for tensor in model.tensors() if tensor.stored_size]
    weights = [tensor for tensor in constants if tensor.is_quantized or "float" in tensor.dtype.label]
    first: Tensor | Model = max(weights or constants, key=lambda tensor: tensor.stored_size, default=model)
    return Opened(Statistics(model), {each: Grouping(each, progress) for each in model.subgraphs}, first)
