"""The C++ that registers a model's kernels with TFLite Micro."""

from quantscope.quant.targets.micro import CUSTOM_METHODS, TYPES
from quantscope.schema.model import Model, Operator

_IRREGULAR_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}


def resolver_method(operator: Operator) -> str | None:
    """The `MicroMutableOpResolver` method that registers its kernel; None if Micro has none."""
    if operator.kind == "CUSTOM":
        name = CUSTOM_METHODS.get(operator.custom_code)
    elif operator.kind in TYPES:
        name = _IRREGULAR_METHODS.get(operator.kind) or operator.kind.title().replace("_", "")
    else:
        name = None
    return name and f"Add{name}"


def resolver_lines(model: Model) -> list[str]:
    """C++ that registers just the kernels that the model needs."""
    kernels = {(operator.kind, operator.label): operator for operator in model.operators()}
    lines = []
    for operator in kernels.values():
        if method := resolver_method(operator):
            lines.append(f"resolver.{method}();")
        elif operator.kind == "CUSTOM":
            lines.append(f"resolver.AddCustom({c_string(operator.custom_code)}, /* your kernel */);")
        else:
            lines.append(f"// TFLite Micro has no {operator.kind}.")
    return [f"tflite::MicroMutableOpResolver<{len(lines)}> resolver;", *sorted(lines)]


def c_string(name: str) -> str:
    """A literal that can end neither itself nor a comment around it, and that holds no trigraph."""
    safe = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?*' else f"\\{byte:03o}"
        for byte in name.encode(errors="surrogateescape")
    )
    return f'"{"".join(safe)}"'
