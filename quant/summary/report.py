"""A model's description as plain data: what `quantscope inspect` prints."""

from collections import Counter
from typing import Any

from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.summary.cost import macs, weight_bytes
from quantscope.quant.summary.size import bytes_by_kind, model_size
from quantscope.schema.model import Model, Operator, Subgraph, Tensor


def describe_model(model: Model) -> dict[str, Any]:
    subgraphs = [_subgraph(subgraph) for subgraph in model.subgraphs]
    return {
        "format": model.format,
        "description": model.description,
        "size": model_size(model),
        "bytes_by_kind": bytes_by_kind(model),
        "macs": sum(operator["macs"] for subgraph in subgraphs for operator in subgraph["operators"]),
        "min_runtime_version": needed_runtime(model),
        "operator_counts": dict(Counter(operator.label for operator in model.operators()).most_common()),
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
        "packed_files": [{"name": file.name, "bytes": len(file.content)} for file in model.packed_files],
        "subgraphs": subgraphs,
        "warnings": list(model.warnings),
    }


def _subgraph(subgraph: Subgraph) -> dict[str, Any]:
    return {
        "name": subgraph.name,
        "inputs": [tensor.index for tensor in subgraph.inputs],
        "outputs": [tensor.index for tensor in subgraph.outputs],
        "operators": [_operator(operator) for operator in subgraph.operators],
        "tensors": [_tensor(tensor) for tensor in subgraph.tensors],
    }


def _operator(operator: Operator) -> dict[str, Any]:
    return {
        "index": operator.index,
        "kind": operator.label,
        "version": operator.version,
        "inputs": [tensor.index if tensor else None for tensor in operator.inputs],
        "outputs": [tensor.index for tensor in operator.outputs],
        "macs": macs(operator),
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
