"""How a lookup reads a quantized table, so that the table never returns to float as a whole."""

from quantscope.quant.numerics.encoding import FLOAT32, Encoding, plain
from quantscope.quant.operators.table import facts_of
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_LOOKUP = "EMBEDDING_LOOKUP"


def is_row_lookup(operator: Operator) -> bool:
    """Whether it is an EMBEDDING_LOOKUP of a matrix, or a GATHER that one can stand in for."""
    if not facts_of(operator).is_lookup or len(operator.inputs) != 2 or len(operator.outputs) != 1:
        return False
    ids, table = operator.inputs if operator.kind == _LOOKUP else operator.inputs[::-1]
    if not ids or not table or len(table.shape) != 2:
        return False
    return operator.kind == _LOOKUP or (
        operator.option("axis", 0) in (0, -2)
        and not operator.option("batch_dims")
        and ids.dtype in (DType.INT32, DType.INT64)
        and len(operator.outputs[0].shape) == len(ids.shape) + 1
    )


def lookup_use(operator: Operator, table: Encoding) -> Use:
    """Rows with one int8 scale pass through as they are. Only EMBEDDING_LOOKUP decodes any others."""
    if _passes_through(operator, table):
        return Use.of(operator, {facts_of(operator).weights[0]: table}, [table])
    if operator.kind != _LOOKUP:
        operator = Operator(_LOOKUP, operator.inputs[::-1], operator.outputs)
    return Use(operator, [plain(DType.INT32), table], [FLOAT32])


def lookup_obstacle(draft: Draft, operator: Operator, table: Encoding) -> str | None:
    if len(operator.outputs) != 1:
        return "it has several outputs"
    if _passes_through(operator, table):
        return draft.violation(lookup_use(operator, table)) or draft.violation(Use.conversion(table, FLOAT32))
    if not is_row_lookup(operator) or table.axis not in (None, 0):
        return "only whole rows of a matrix can be looked up in this encoding"
    return draft.violation(lookup_use(operator, table))


def plan_lookup(draft: Draft, operator: Operator, slot: int, table: Encoding) -> None:
    use = lookup_use(operator, table)
    reason = f"looks up {table.dtype.label} rows, and only those are dequantized"
    if _passes_through(operator, table):
        draft.operators[operator] = OperatorDecision(reason, "int8", {slot: table}, operator_version(use))
        draft.tensors[operator.outputs[0]] = TensorDecision("rows of an int8 table, with its scale", table)
    else:
        kind = None if operator.kind == _LOOKUP else _LOOKUP
        reason += f"; it becomes {kind}, since GATHER takes only one int8 scale" if kind else ""
        draft.operators[operator] = OperatorDecision(
            reason, "hybrid", {slot: table}, operator_version(use), kind=kind
        )


def _passes_through(operator: Operator, table: Encoding) -> bool:
    """XNNPACK rewrites a dense weight's one scale as many, and EMBEDDING_LOOKUP then refuses to give int8."""
    source = operator.input(1) if operator.kind == _LOOKUP else None
    is_tied = source is not None and any(reader.kind == "FULLY_CONNECTED" for reader in source.consumers)
    return table.dtype is DType.INT8 and table.axis is None and not is_tied
