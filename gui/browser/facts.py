"""What the inspector lists about each kind of subject. Free of Qt, and run in the background."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quantscope.gui.state.document import Subject
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.analysis.cost import stored_constant, weight_bytes
from quantscope.quant.analysis.distribution import Distribution
from quantscope.quant.analysis.size import bytes_by_kind, model_size
from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.operators.table import input_name
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.provenance import METADATA_NAME as PROVENANCE
from quantscope.quant.report.provenance import describe_provenance, provenance_facts
from quantscope.quant.runtime.work import Work, macs_in
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.schema.dtypes import Array
from quantscope.schema.model import (
    MODEL_METADATA,
    MODEL_PART,
    NODE_ATTRIBUTES,
    Metadata,
    Model,
    Operator,
    PackedFile,
    Part,
    Signature,
    Subgraph,
    Tensor,
)
from quantscope.schema.tflite.model_metadata import read_model_metadata
from quantscope.schema.tflite.options import option_text

Fact = tuple[str, str]
_MOST_FACTS, _MOST_TEXT_BYTES, _MOST_HEX_BYTES = 60, 2**15, 512


class Facts(NamedTuple):
    rows: list[Fact]
    content: str = ""  # of a metadata entry or a packed file


def kind_of(subject: Subject) -> str:
    if isinstance(subject, Tensor):
        held = (
            text.size(subject.data.nbytes)
            if subject.data
            else "state"
            if subject.is_variable
            else "activation"
        )
        return f"{text.shape(subject)}  ·  {subject.dtype.label}  ·  {held}"
    if isinstance(subject, Operator):
        return f"{text.operator(subject)}  ·  version {subject.version}"
    if isinstance(subject, Block):
        return f"Block of {text.counted(len(subject.operators), 'operator')}"
    if isinstance(subject, Part):
        return "Model in the bundle" if subject.kind == MODEL_PART else "Part of the bundle"
    if isinstance(subject, Model) and subject.bundle:
        return f"{subject.bundle.label}  ·  {text.elided(subject.bundle.opened.name)}"
    if isinstance(subject, Model):
        return "TensorFlow frozen graph" if subject.format == "graphdef" else "TensorFlow Lite model"
    return "Packed file" if isinstance(subject, PackedFile) else type(subject).__name__


def facts_about(
    subject: Subject, model: Model, plan: Plan | None, found: Distribution | None, work: Work | None
) -> Facts:
    if isinstance(subject, Metadata):
        size = subject.data.nbytes if subject.data else 0
        if subject.name == PROVENANCE:
            shown = json.dumps(describe_provenance(model), indent=2)[:_MOST_TEXT_BYTES]
            return Facts([("Size", text.size(size)), *_provenance(model)], shown)
        described = read_model_metadata(model) if subject.name == MODEL_METADATA else None
        head = subject.data.read(0, min(size, _MOST_TEXT_BYTES)).tobytes() if subject.data else b""
        return Facts([("Size", text.size(size))], described.as_text() if described else _readable(head, size))
    if isinstance(subject, PackedFile):
        size = len(subject.content)
        return Facts([("Size", text.size(size))], _readable(subject.content[:_MOST_TEXT_BYTES], size))
    if isinstance(subject, Tensor):
        rows = list(_tensor(subject, plan, found))
    elif isinstance(subject, Operator):
        rows = list(_operator(subject, work))
    elif isinstance(subject, Block):
        rows = list(_block(subject))
    elif isinstance(subject, Part):
        rows = list(_part(subject, model))
    elif isinstance(subject, Signature):
        rows = [("Subgraph", subject.subgraph.label), *_ends(subject.inputs, subject.outputs)]
    else:
        rows = list(_graph(subject, work))
    if len(rows) > _MOST_FACTS:
        rows[_MOST_FACTS:] = [("", f"and {len(rows) - _MOST_FACTS:,} more")]
    return Facts([(text.plain(title), text.elided(value, 300)) for title, value in rows if value])


def span(values: Array) -> str:
    low, high = values.min(), values.max()
    shown = [f"{end:,}" if values.dtype.kind == "i" else text.number(end) for end in (low, high)]
    return shown[0] if low == high else " to ".join(shown)


def _encoding(encoding: Encoding) -> Iterator[Fact]:
    if encoding.is_quantized:
        low, high = encoding.limits
        many = len(encoding.scale) > 1
        yield f"{len(encoding.scale):,} scales" if many else "Scale", span(encoding.scale)
        yield "Zero point", span(encoding.zero_point)
        yield "Can hold", f"{text.number(low.min())} to {text.number(high.max())}"


def _tensor(tensor: Tensor, plan: Plan | None, found: Distribution | None) -> Iterator[Fact]:
    decision, own = plan.of_tensor(tensor) if plan else None, stored_encoding(tensor)
    if planned := decision and (decision.encoding or decision.read_as):
        yield "Becomes" if decision and decision.encoding else "Read as", planned.label
        yield from _encoding(planned)
    if own.is_quantized:
        yield "Stored as", own.label
        yield from _encoding(own)
    if found:
        values = found.before
        if found.sqnr_db is not None:
            yield "Signal to noise", ("≈ " if found.is_estimate else "") + text.decibels(found.sqnr_db)
        yield "Values", f"{text.number(found.extent[0])} to {text.number(found.extent[1])}"
        yield "Mean ± s.d.", f"{text.number(found.mean)} ± {text.number(found.deviation)}"
        yield "Zeros", text.share(values.zeros / found.count) if values.zeros else ""
        yield "NaN", f"{values.nan:,}" if values.nan else ""
        yield "Infinite", f"{values.infinite:,}" if values.infinite else ""
    stored = tensor.quantization
    if (
        stored
        and stored.minimum is not None
        and stored.maximum is not None
        and len(stored.minimum) * len(stored.maximum)
    ):
        yield "Stored range", f"{text.number(stored.minimum.min())} to {text.number(stored.maximum.max())}"
    yield (
        "Elements",
        f"{tensor.size:,}" + (f" ({tensor.stored_size:,} stored, sparse)" if tensor.sparsity else ""),
    )
    yield "Index", f"{tensor.index} in {text.elided(tensor.subgraph.label, 18)}"
    yield "Made by", text.operator(tensor.producer) if tensor.producer else ""
    yield "Read by", text.listed([text.operator(reader) for reader in tensor.consumers])


def _port(tensor: Tensor) -> str:
    return f"{text.shape(tensor)}  {tensor.dtype.label}"


def _option_title(operator: Operator, name: str) -> str:
    if operator.options and operator.options.table == NODE_ATTRIBUTES:
        return name
    if operator.composite_name:
        name = name.removeprefix("composite_").removesuffix("_subgraph_index")
    return name.replace("fused_activation_function", "activation").replace("_", " ").capitalize()


def _operator(operator: Operator, work: Work | None) -> Iterator[Fact]:
    for name, value in operator.options.fields if operator.options else ():
        yield (
            _option_title(operator, name),
            option_text(name, value),
        )
    yield "Custom options", text.size(operator.custom_options.nbytes) if operator.custom_options else ""
    for slot, tensor in enumerate(operator.inputs):
        yield input_name(operator, slot).capitalize(), _port(tensor) if tensor else ""
    for tensor in operator.outputs:
        yield "Output", _port(tensor)
    yield "MACs", _macs([operator], work)
    yield "Constants", text.size(count) if (count := weight_bytes(operator)) else ""


def _block(block: Block) -> Iterator[Fact]:
    inside, subgraph = set(block.operators), block.subgraph
    for tensor in dict.fromkeys(t for operator in block.operators for t in operator.inputs if t):
        if tensor.producer not in inside and not stored_constant(tensor):
            yield "Input", _port(tensor)
    for tensor in (t for operator in block.operators for t in operator.outputs):
        if tensor in subgraph.outputs or not inside.issuperset(tensor.consumers):
            yield "Output", _port(tensor)
    yield from _kinds(block.operators)


def _part(part: Part, model: Model) -> Iterator[Fact]:
    yield "Kind", part.kind
    yield "Size", f"{part.data.nbytes:,} bytes"
    yield from part.items
    if bundle := model.bundle:
        is_changed = bundle.opened in part.walk()
        yield (
            "On export",
            "quantized" if part is bundle.opened else "" if is_changed else "kept byte for byte",
        )


def _macs(operators: Sequence[Operator], work: Work | None) -> str:
    count = sum(macs_in(work, operator) for operator in operators)
    return "at least " * bool(work and work.basis == "unknown") + text.amount(count) if count else ""


def _kinds(operators: Sequence[Operator]) -> Iterator[Fact]:
    yield "Operators", f"{len(operators):,}"
    for kind, count in Counter(operator.label for operator in operators).most_common():
        yield f"   {count:,} ×", kind


def _ends(inputs: Sequence[tuple[str, Tensor]], outputs: Sequence[tuple[str, Tensor]]) -> Iterator[Fact]:
    for title, ports in (("Input", inputs), ("Output", outputs)):
        for name, tensor in ports:
            yield title, f"{text.elided(name, 22)}  {_port(tensor)}"


def _graph(graph: Model | Subgraph, work: Work | None) -> Iterator[Fact]:
    subgraphs = graph.own_subgraphs() if isinstance(graph, Model) else [graph]
    operators = [operator for subgraph in subgraphs for operator in subgraph.operators]
    if isinstance(graph, Model):
        yield "Description", graph.description
        yield "Size", f"{model_size(graph):,} bytes"
        for kind, count in bytes_by_kind(graph).items():
            yield f"   {kind}", text.size(count)
        yield "Needs", oldest_runtime(graph) or ""
        yield from _provenance(graph)
        yield "Subgraphs", f"{len(subgraphs):,}"
        yield "Decompositions", f"{count:,}" if (count := len(graph.subgraphs) - len(subgraphs)) else ""
    for main in subgraphs[:1]:
        yield from _ends([(t.label, t) for t in main.inputs], [(t.label, t) for t in main.outputs])
    yield "MACs", _macs(list(graph.operators()) if isinstance(graph, Model) else operators, work)
    yield "Tensors", f"{sum(len(subgraph.tensors) for subgraph in subgraphs):,}"
    yield from _kinds(operators)


def _provenance(model: Model) -> Iterator[Fact]:
    """A hash comes in groups, between which the line can break."""
    for title, fact in provenance_facts(model):
        yield title, re.sub(r"[0-9a-f]{16}(?=[0-9a-f])", r"\g<0> ", fact)


def _readable(head: bytes, size: int) -> str:
    content = head.rstrip(b"\0").decode("utf-8-sig", errors="replace")
    if "\0" in content:
        head = head[:_MOST_HEX_BYTES]
        content = "\n".join(head[start : start + 8].hex(" ") for start in range(0, len(head), 8))
    shown = "\n".join(map(text.plain, content.expandtabs().splitlines()))
    return shown + (f"\n… and {text.size(size - len(head))} more" if size > len(head) else "")
