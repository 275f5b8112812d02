"""What the graph and the metadata say about each output: the clues to its task."""

from dataclasses import dataclass

import numpy as np

from quantscope.quant.analysis.entries import Entry, Port, entry_points
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.tflite.model_metadata import class_names, port_metadata

POST_PROCESS = "TFLite_Detection_PostProcess"
RESHAPING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "CAST", "FAKE_QUANT")
_SELECTING = ("TOPK_V2", "WHERE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", POST_PROCESS)
_MOST_TRACED = 2**22
_DEEPEST = 16


@dataclass(frozen=True, eq=False)
class OutputFacts:
    entry: int
    place: int
    port: Port
    inputs: tuple[Port, ...]
    last: str  # the operator that computes its values; later ones only rearrange them
    slot: int  # which of that operator's outputs it is
    is_quantized: bool  # that operator gives integers
    is_selected: bool  # sorted or picked by value, so a small error may change its order or its length
    content: str  # as the metadata has it
    words: str  # its names and description, in lower case
    class_names: tuple[str, ...]
    parts: Array | None  # for each element, which of the joined tensors it comes from


def output_facts(model: Model) -> tuple[OutputFacts, ...]:
    return tuple(
        _facts(model, number, entry, place)
        for number, entry in enumerate(entry_points(model))
        for place in range(len(entry.outputs))
    )


def _facts(model: Model, number: int, entry: Entry, place: int) -> OutputFacts:
    port = entry.outputs[place]
    tensor = model.subgraphs[entry.subgraph].tensors[port.index]
    source, described = origin(tensor), port_metadata(model, tensor)
    names = [port.name, port.tensor_name.rpartition("/")[2]]
    names += [described.name, described.description] if described else []
    parts = _parts(tensor, 0) if 0 < tensor.size <= _MOST_TRACED else None
    return OutputFacts(
        number,
        place,
        port,
        entry.inputs,
        _name(source.producer) if source.producer else "",
        source.producer.outputs.index(source) if source.producer else 0,
        source.is_quantized,
        _is_selected(tensor),
        described.content if described else "",
        " ".join(names).lower(),
        class_names(model, tensor),
        parts if parts is not None and np.ptp(parts) else None,
    )


def origin(tensor: Tensor) -> Tensor:
    """The tensor whose values this one holds, in another shape, order or type."""
    while (operator := tensor.producer) and operator.kind in (*RESHAPING, "TRANSPOSE"):
        source = operator.input(0)
        if source is None or (source.producer and source.producer.index >= operator.index):
            break
        tensor = source
    return tensor


def _name(operator: Operator) -> str:
    return str(operator.custom_code) if operator.kind == "CUSTOM" else operator.kind


def _is_selected(tensor: Tensor) -> bool:
    """A layer with weights ends the search: what it gives has a fixed layout again."""
    seen, waiting = {tensor}, [tensor]
    while waiting:
        operator = waiting.pop().producer
        if operator and _name(operator) in _SELECTING:
            return True
        if operator and not operator.kind.endswith(("CONV_2D", "FULLY_CONNECTED", "MATMUL")):
            earlier = {source for source in operator.inputs if source} - seen
            seen |= earlier
            waiting += earlier
    return False


def _parts(tensor: Tensor, depth: int) -> Array:
    """Runs the operators that only rearrange values, on the indices of the tensors that they start from."""
    operator = tensor.producer if depth < _DEEPEST else None
    sources = [source for source in operator.inputs if source] if operator else []
    try:
        if operator and operator.kind in RESHAPING and sources[0].size == tensor.size:
            return _parts(sources[0], depth + 1).reshape(tensor.shape)
        if operator and operator.kind == "TRANSPOSE" and sources[0].size == tensor.size:
            order = sources[1].data
            if order and sources[1].dtype is DType.INT32:
                axes = np.frombuffer(order.read(0, order.nbytes), np.int32)
                return _parts(sources[0], depth + 1).transpose(axes).reshape(tensor.shape)
        if operator and operator.kind == "CONCATENATION" and sum(s.size for s in sources) == tensor.size:
            joined = [_parts(source, depth + 1) for source in sources]
            return np.concatenate(joined, operator.option("axis", 0)).reshape(tensor.shape)
    except (ValueError, IndexError):  # Stored shapes may be placeholders that do not fit one another.
        pass
    return np.full([max(0, length) for length in tensor.shape], tensor.index, np.int32)
