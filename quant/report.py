"""The outcome of quantizing, as the command line's `--json` and the Python API give it."""

from typing import Any

from quantscope.quant.export import Export
from quantscope.quant.plan.plan import Plan
from quantscope.quant.preview import Preview
from quantscope.quant.recipe.file import recipe_to_json
from quantscope.schema.model import Tensor


def describe_outcome(preview: Preview, export: Export | None) -> dict[str, Any]:
    """Without an export, as after a dry run, `output` and `verification` are null."""
    plan = preview.plan
    quantized, weights = plan.weight_counts
    return {
        "output": str(export.path) if export else None,
        "mode": plan.recipe.mode,
        "original_size": preview.original_size,
        "size": preview.size,
        "weights": weights,
        "quantized_weights": quantized,
        "min_runtime_version": preview.runtime,
        "verification": export.verification.to_json() if export else None,
        "warnings": [*plan.model.warnings, *(export.warnings if export else preview.warnings)],
        "recipe": recipe_to_json(plan.recipe),
        "tensors": [_tensor(plan, tensor) for tensor in decided_tensors(plan)],
        "operators": [
            {
                "subgraph": operator.subgraph.index,
                "index": operator.index,
                "kind": operator.label,
                "kernel": decision.kernel,
                "reason": decision.reason,
            }
            for operator in plan.model.operators()
            if (decision := plan.operators.get(operator))
        ],
    }


def decided_tensors(plan: Plan) -> list[Tensor]:
    """The constants, and the activations that the plan has something to say about."""
    return [tensor for tensor in plan.model.tensors() if tensor.data or tensor in plan.tensors]


def _tensor(plan: Plan, tensor: Tensor) -> dict[str, Any]:
    return {
        "subgraph": tensor.subgraph.index,
        "index": tensor.index,
        "name": tensor.name,
        "shape": list(tensor.shape),
        "original_type": tensor.dtype.label,
        "type": plan.dtype_of(tensor).label,
        "reason": plan.of_tensor(tensor).reason,
    }
