"""Turns the backend's plans, costs and comparisons into the marks and overlays that a graph view takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from quantscope.gui.graph.cards import is_setting
from quantscope.gui.graph.marks import (
    Badge,
    Item,
    Marks,
    NumericOverlay,
    PrecisionOverlay,
    ProcessorOverlay,
    Summary,
)
from quantscope.gui.state.block_figures import Totals, WorstLayer
from quantscope.quant.analysis.cost import stored_constant, weight_bytes
from quantscope.quant.analysis.fake_quant import read_fake_quant
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.numerics.fake_quant import fake_quant_encoding
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import mode_of
from quantscope.quant.runtime.work import Work, macs_in
from quantscope.quant.targets.accelerator import Accelerator
from quantscope.quant.targets.placement import CPU, Placement
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_KERNELS = {"hybrid": ("hybrid", DType.INT8), "int8": ("i8", DType.INT8), "int16": ("i16", DType.INT16)}
_FLOATS = (DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
_RUNS_ON = "Runs on"
_NEEDS_COMPARISON = "Run a comparison to see it."


def plan_marks(preview: Preview) -> Marks:
    plan = preview.plan
    problems = {finding.operator: finding.text for finding in preview.findings if finding.operator}
    placement = _placement(preview)

    def badge(item: Item) -> Badge | None:
        if isinstance(item, Operator):
            return _operator_badge(plan, item)
        planned = _tensor_badge(plan, item)
        if not (placement and (crossing := _crossing(preview, placement, item))):
            return planned
        reason = f"the {placement.processor}'s part {'begins' if crossing.startswith(CPU) else 'ends'} here"
        return Badge(crossing, plan.dtype_of(item), f"{reason}; {planned.reason}" if planned else reason)

    def warning(item: Item) -> str | None:
        """Judges an operator as it will be written."""
        if isinstance(item, Operator):
            written = preview.result.operators.get(item)
            return problems.get(written) if written else None
        decision = plan.of_tensor(item)
        return (
            decision.annotation if decision.lacks_annotation else _conversion_problem(preview, problems, item)
        )

    return Marks(badge, warning)


def _added_conversions(preview: Preview, tensor: Tensor) -> list[Operator]:
    """The conversions that the rewrite adds have no card, so the tensor that they convert speaks for them."""
    written = preview.result.tensors.get(tensor)
    around = (written.producer, *written.consumers) if written else ()
    own = {preview.result.operators.get(op) for op in (tensor.producer, *tensor.consumers) if op}
    return [op for op in around if op and op.kind in ("QUANTIZE", "DEQUANTIZE") and op not in own]


def _conversion_problem(preview: Preview, problems: Mapping[Operator, str], tensor: Tensor) -> str | None:
    added = _added_conversions(preview, tensor) if problems else []
    return next((problems[op] for op in added if op in problems), None)


def _crossing(preview: Preview, placement: Placement, tensor: Tensor) -> str | None:
    forms = [preview.result.tensors.get(tensor)]
    forms += [form for op in _added_conversions(preview, tensor) for form in (*op.inputs, *op.outputs)]
    return next(filter(None, map(placement.crossing, filter(None, forms))), None)


def _placement(preview: Preview) -> Placement | None:
    target = parse_target(preview.plan.recipe.target)
    return (
        Placement(preview.result.model, target, preview.findings) if isinstance(target, Accelerator) else None
    )


def processor_overlay(preview: Preview | None) -> ProcessorOverlay:
    if not preview or not (placement := _placement(preview)):
        return ProcessorOverlay(_RUNS_ON, {}, "Choose Ethos-U or LiteRT GPU as the target to see it.")
    values = {old: placement.of(new) for old, new in preview.result.operators.items()}
    return ProcessorOverlay(_RUNS_ON, values, "Where each operator of the result runs.")


def _tensor_badge(plan: Plan, tensor: Tensor) -> Badge | None:
    decision = plan.tensors.get(tensor)
    if not decision:
        return None
    annotation = "" if decision.lacks_annotation else decision.annotation
    reason = f"{decision.reason}. Annotated as {annotation}" if annotation else decision.reason
    if decision.encoding or decision.is_weight:
        return Badge.change(tensor.dtype, plan.dtype_of(tensor), reason)
    if decision.read_as and not tensor.data:
        return Badge.change(tensor.dtype, decision.read_as.dtype, reason)
    if annotation:
        width = decision.annotated_width
        return Badge(f"{width}-bit", DType.INT8 if width == 8 else DType.INT16, annotation)
    return None


def _operator_badge(plan: Plan, operator: Operator) -> Badge | None:
    decision = plan.of_operator(operator)
    if trained := _trained_range(operator):
        return replace(trained, reason=f"{trained.reason}. In the result: {decision.reason}")
    if decision.kernel in _KERNELS:
        return Badge(*_KERNELS[decision.kernel], decision.reason)
    if decision.kernel == "bypassed":
        return Badge("removed", DType.UNKNOWN, decision.reason)
    if decision.kernel == "float" and mode_of(plan.recipe).is_integer:  # elsewhere float is no news
        return Badge("f32", DType.FLOAT32, decision.reason)
    return None


def _trained_range(operator: Operator) -> Badge | None:
    """A FakeQuant's range, in the colour of its width."""
    fields: Any = read_fake_quant(operator)
    if operator.kind == "FAKE_QUANT":
        fields = [operator.option(name, 0) for name in ("min", "max", "num_bits", "narrow_range")]
    if not fields or not (grid := fake_quant_encoding(*fields)):
        return None
    low, high, bits = float(grid.limits[0].min()), float(grid.limits[1].max()), fields[2]
    brief = "…".join(text.number(float(f"{end:.2g}")) for end in (low, high))
    whole = f"{bits} bits, {text.number(low)} to {text.number(high)}"
    return Badge(brief, DType.INT8 if bits <= 8 else DType.INT16, whole)


def precision_overlay(
    model: Model, plan: Plan | None = None, progress: Progress = SILENT
) -> PrecisionOverlay:
    """As the plan leaves each operator or, without one, as the file has it."""

    def dtype_of(tensor: Tensor) -> DType:
        return plan.dtype_of(tensor) if plan else tensor.dtype

    values = {}
    for operator in model.operators():
        progress.check()
        ends = (*operator.outputs, *operator.inputs)
        real = next((t for t in ends if t and (t.dtype in _FLOATS or t.is_quantized)), None)
        if real:
            weight, computed = main_weight(operator), dtype_of(real)
            by_weight = weight and (computed is DType.FLOAT32 or dtype_of(weight).bits < 8)
            values[operator] = dtype_of(weight) if weight and by_weight else computed
    return PrecisionOverlay(
        "Precision", values, "The type that a layer computes in, or else that of its weights."
    )


def main_weight(operator: Operator) -> Tensor | None:
    """The largest constant that it reads, as stored."""
    constants = [c for t in operator.inputs if t and (c := stored_constant(t)) and not is_setting(c)]
    return max(constants, key=lambda tensor: tensor.size, default=None)


def cost_overlays(
    model: Model, progress: Progress = SILENT, counted: Work | None = None
) -> list[NumericOverlay]:
    sizes, work = {}, {}
    for operator in model.operators():
        progress.check()
        if count := weight_bytes(operator):
            sizes[operator] = count
        if count := macs_in(counted, operator):
            work[operator] = count
    return [
        NumericOverlay("Bytes", sizes, text.size, "The constants that each layer reads, in the opened file."),
        NumericOverlay("MACs", work, text.amount, "Multiply-accumulates of the weighted layers in one run."),
    ]


def error_overlays(model: Model, comparison: Comparison | None) -> list[NumericOverlay]:
    """`model` is the comparison's original."""
    own, accumulated = {}, {}
    for layer in comparison.layers if comparison else ():
        operator = model.subgraphs[layer.operator[0]].operators[layer.operator[1]]
        if layer.own_sqnr_db is not None:
            own[operator] = layer.own_sqnr_db
        if layer.sqnr_db is not None:
            accumulated[operator] = layer.sqnr_db
    return [
        NumericOverlay(
            title, values, text.decibels, hint if values else _NEEDS_COMPARISON, low_stands_out=True
        )
        for title, values, hint in (
            ("Own error", own, "Signal-to-noise ratio of each layer by itself; lower is worse."),
            ("Total error", accumulated, "Signal-to-noise ratio with every layer before it; lower is worse."),
        )
    ]


def block_summary(totals: Totals | None, worst: WorstLayer | None, facts: list[tuple[str, str]]) -> Summary:
    return Summary(
        totals.size_text if totals else "",
        f"{text.amount(totals.macs)} MACs" if totals and totals.macs else "",
        text.decibels(worst.sqnr_db) if worst else "",
        facts,
    )
