"""What a runtime would refuse, or silently get wrong, in any file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.faults import FAULTS
from quantscope.quant.targets.hazards import objection, version_objection
from quantscope.quant.targets.micro import resolver_method
from quantscope.quant.targets.objections import Objection, before, doubt, miscalculation, refusal
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.sources import FileSpan, read_elements
from quantscope.schema.tflite import tables
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.options import operator_kind

_STOCK_CUSTOM_OPERATORS = ("AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess")


class Finding(NamedTuple):
    operator: Operator | None  # None for the file as a whole
    is_silent: bool  # wrong numbers rather than an error
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"

    @property
    def effect(self) -> str:
        return "wrong" if self.is_silent else "refused"

    @property
    def place(self) -> str:
        return text.operator(self.operator) if self.operator else "the file"


def check_target(model: Model, target: Target) -> list[Finding]:
    """Those about the whole file, then at most one for each operator, in execution order."""
    if model.format != "tflite":
        return [Finding(None, False, f"{target.label} does not run frozen graphs; convert it to .tflite")]
    findings = [Finding(None, *found) for found in _file_objections(model, target)]
    for subgraph in model.subgraphs:
        ready = set(subgraph.inputs)
        for operator in subgraph.operators:
            if found := _operator_objection(operator, target, ready):
                findings.append(Finding(operator, *found))
            ready.update(operator.outputs)
    return findings


def summarized(findings: Sequence[Finding]) -> list[str]:
    """One clause for each cause, naming the operators that it concerns."""
    places: dict[str, list[str]] = {}
    for finding in findings:
        places.setdefault(finding.text, []).extend([finding.place] if finding.operator else [])
    return [f"{cause} ({text.listed(names)})" if names else cause for cause, names in places.items()]


def _operator_objection(operator: Operator, target: Target, ready: set[Tensor]) -> Objection | None:
    if operator.kind == "CUSTOM":
        if not (
            resolver_method(operator) if target.is_micro else operator.custom_code in _STOCK_CUSTOM_OPERATORS
        ):
            return refusal(target, "a custom operator unless the application registers its kernel")
    elif operator.kind.startswith("BUILTIN_"):
        return refusal(target, "an operator that no known release has")
    use = Use.of(operator)
    if found := objection(target, use, operator.version) or FAULTS.objection(target, use):
        return found
    for tensor in filter(None, operator.inputs):
        if tensor.producer and tensor not in ready and not tensor.is_variable:
            return miscalculation(target, "an operator that is listed before the one that makes its input")
        if found := _buffer_objection(tensor, target):
            return found
    return None


def _buffer_objection(tensor: Tensor, target: Target) -> Objection | None:
    if tensor.external_buffer and (target.is_micro or target.release):
        return refusal(target, "weights in another file")
    if tensor.sparsity and target.is_micro:
        return miscalculation(target, "sparse weights")
    if not tensor.data or tensor.sparsity or not tensor.dtype.bits:
        return None
    spare = tensor.data.nbytes - tensor.dtype.nbytes(tensor.size)
    if spare < 0:
        return (miscalculation if target.is_micro else refusal)(target, "a buffer shorter than its tensor")
    return refusal(target, "a buffer longer than its tensor") if spare and target.release else None


def _file_objections(model: Model, target: Target) -> Iterator[Objection]:
    if model.version != 3 and not target.is_micro:
        yield refusal(target, f"schema version {model.version}")
    if target.is_micro and (plan := model.metadata_named("OfflineMemoryAllocation")):
        counts = read_elements(plan, DType.INT32, 2, 3).tolist() if plan.nbytes >= 12 else []
        if counts != [sum(len(subgraph.tensors) for subgraph in model.subgraphs)]:
            yield refusal(target, "an offline memory plan for another number of tensors")
    if not model.file:  # our writer keeps no unused code, and uses offsets only beyond 2 GB
        return
    # How the file is laid out is no part of a Model.
    decoder = Decoder(FileSpan(model.file, 0, model.file.size))
    _, codes, graphs, _, buffer_list, *_ = decoder.table(decoder.root(), tables.MODEL)
    buffers = list(decoder.tables(buffer_list, tables.BUFFER))
    empty = {
        n for n, (data, offset, _) in enumerate(buffers) if n and data and not offset + decoder.count(data)
    }
    if empty and not target.is_micro and _names_a_buffer(model, decoder, graphs, empty):
        yield refusal(target, "a tensor whose buffer is present but empty")
    if any(offset > 1 and size for _, offset, size in buffers):
        if target.is_micro:
            yield miscalculation(target, "buffers stored by offset, after the flatbuffer")
        elif before(2, 14)(target):
            yield doubt(target, "buffers stored by offset, after the flatbuffer")
    used = {(operator.kind, operator.version) for operator in model.operators()}
    for old_code, _, version, code in decoder.tables(codes, tables.OPERATOR_CODE):
        kind = operator_kind(max(old_code, code))
        if (kind, version) not in used and (found := version_objection(target, kind, version)):
            yield Objection(False, f"{found.text}, although the file only lists it")


def _names_a_buffer(model: Model, decoder: Decoder, graphs: int, buffers: set[int]) -> bool:
    """Whether a tensor that needs bytes names one of `buffers`."""
    return any(
        buffer in buffers and tensor.size and tensor.dtype.bits
        for subgraph, (listed, *_) in zip(
            model.subgraphs, decoder.tables(graphs, tables.SUBGRAPH), strict=True
        )
        for tensor, (_, _, buffer, *_) in zip(
            subgraph.tensors, decoder.tables(listed, tables.TENSOR), strict=True
        )
    )
