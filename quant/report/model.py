"""A model's description as plain data: what `quantscope inspect` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from quantscope.quant.analysis.cost import parameter_count, weight_bytes
from quantscope.quant.analysis.size import bytes_by_kind, model_size
from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.report.bundle import describe_bundle
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import Finding, check_target
from quantscope.quant.targets.resolver import resolver_lines
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

if TYPE_CHECKING:
    from quantscope.quant.runtime.work import Work


def describe_model(model: Model, target: Target | None = None) -> dict[str, Any]:
    # Quantizing needs only `describe_target`, and starts sooner without these.
    from quantscope.quant.report.health import default_health, health_to_json
    from quantscope.quant.report.provenance import describe_provenance
    from quantscope.quant.runtime.work import count_work

    work = count_work(model)
    return {
        "format": model.format,
        "bundle": describe_bundle(model.bundle),
        "description": model.description,
        "size": model_size(model),
        "bytes_by_kind": bytes_by_kind(model),
        "parameters": parameter_count(model),
        "macs": work.total,
        "macs_basis": {"shapes": work.basis, "note": work.note},
        "health": health_to_json(default_health(model)),
        "min_runtime_version": needed_runtime(model),
        "operator_counts": dict(Counter(operator.code for operator in model.operators()).most_common()),
        "composite_counts": dict(Counter(filter(None, (op.composite_name for op in model.operators())))),
        "signatures": [
            {
                "key": signature.key,
                "subgraph": signature.subgraph.index,
                "inputs": {name: tensor.index for name, tensor in signature.inputs},
                "outputs": {name: tensor.index for name, tensor in signature.outputs},
            }
            for signature in model.signatures
        ],
        "metadata": [{"name": m.name, "bytes": m.data.nbytes if m.data else 0} for m in model.metadata],
        "provenance": describe_provenance(model),
        "packed_files": [{"name": file.name, "bytes": len(file.content)} for file in model.packed_files],
        "subgraphs": [_subgraph(subgraph, work) for subgraph in model.subgraphs],
        "warnings": list(model.warnings),
        **({"target": describe_target(model, target, check_target(model, target))} if target else {}),
    }


def describe_target(model: Model, target: Target, findings: Sequence[Finding]) -> dict[str, Any]:
    """`resolver` and `arena_bytes` are null except for Micro."""
    is_for_micro = target.has_arena and model.format == "tflite"
    return {
        "name": target.name,
        "findings": [
            {
                "subgraph": finding.operator.subgraph.index if finding.operator else None,
                "operator": finding.operator.index if finding.operator else None,
                "kind": finding.operator.code if finding.operator else None,
                "effect": finding.effect,
                "reason": finding.text,
            }
            for finding in findings
        ],
        "resolver": resolver_lines(model) if is_for_micro else None,
        "arena_bytes": estimate_arena(model).total if is_for_micro else None,
    }


def _subgraph(subgraph: Subgraph, work: Work) -> dict[str, Any]:
    return {
        "name": subgraph.name,
        "inputs": [tensor.index for tensor in subgraph.inputs],
        "outputs": [tensor.index for tensor in subgraph.outputs],
        "operators": [_operator(operator, work) for operator in subgraph.operators],
        "tensors": [_tensor(tensor) for tensor in subgraph.tensors],
    }


def _operator(operator: Operator, work: Work) -> dict[str, Any]:
    return {
        "index": operator.index,
        "kind": operator.code,
        "composite": operator.composite_name or None,
        "version": operator.version,
        "inputs": [tensor.index if tensor else None for tensor in operator.inputs],
        "outputs": [tensor.index for tensor in operator.outputs],
        "macs": work.macs.get(operator, 0),
        "weight_bytes": weight_bytes(operator),
    }


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {
        "index": tensor.index,
        "name": tensor.name,
        "type": tensor.dtype.label,
        "shape": list(tensor.shape_signature or tensor.shape),
        "bytes": tensor.data.nbytes if tensor.data else 0,
        "scales": len(stored_encoding(tensor).scale),
    }
