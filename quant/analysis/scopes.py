"""Reads an operator's place in its author's code from the names that converters leave on tensors."""

import re
from functools import lru_cache

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.operators.table import facts_of
from quantscope.schema.model import Operator

Path = tuple[str, ...]

_DEEPEST, _MOST_FUSED, _LONGEST = 16, 12, 200
# Converters add these scopes, prefixes and suffixes, and they say nothing about the model.
_WRAPPER = re.compile(r"(Stateful)?PartitionedCall(_\d+)?(:\d+)?|p?jit\(.*\)|")
_AFFIX = re.compile(r"^onnx_tf_prefix_|^(?:[a-z_]\w*\.)+(?=[A-Z])|__xeno_compat__\d+$|:\d+$")
# Keras has no scopes within a model, so authors write `block_3_expand`. The 2d of `conv2d` is no number.
_NUMBER = re.compile(r"(?<=[A-Za-z])[_.]?(?![123][dD])\d+[a-z]?(?=[_.].*[A-Za-z])")
_CONTAINER = re.compile(r"(model|sequential|functional)(_\d+)?")
_RESULT = re.compile(r"Identity(_\d+)?")  # what the converter calls a model's outputs
_FOLDED_IN = re.compile(r"batch_?norm|BiasAdd", re.IGNORECASE)


def scope_path(operator: Operator) -> Path:
    """From the outermost scope to the operator's own name. Empty if it has no name."""
    fused = _fused_names(operator.outputs[0].name) if operator.outputs else []
    path = _path(next((name for name in fused if "/" in name), fused[0])) if fused else ()
    if len(path) == 1 and _RESULT.fullmatch(path[0]) and operator.kind != "Identity":
        path = ()
    # A fused layer's output is named for its last step, such as a ReLU, but its weight for the layer itself.
    names = _weight_names(operator)
    if name := next((name for name in names if not _FOLDED_IN.search(name)), None):
        own = _path(name)
        is_sibling = name.split("/")[:-2] == fused[0].split("/")[:-2] if fused else True
        if name in fused or (len(own) > 1 and (len(path) < 2 or is_sibling)):
            return own
    return path


def short_name(path: Path, is_alone: bool) -> str:
    """`path` starts below the operator's block. An operator that is alone in its scope takes that name."""
    while len(path) > 2 and _CONTAINER.fullmatch(path[0]):
        path = path[1:]
    while len(path) > 1 and path[0] in _steps(path[1]):
        path, is_alone = path[1:], True
    return "/".join(path[: 1 if is_alone else 2])


def _fused_names(name: str) -> list[str]:
    """The converter joins the names of the operators that it fuses with semicolons."""
    return name.split(";", _MOST_FUSED)[:_MOST_FUSED]


def _weight_names(operator: Operator) -> list[str]:
    """Empty for a shared weight, which is named for only one of its readers."""
    slots = facts_of(operator).weights
    tensor = operator.input(min(slots)) if slots else None
    weight = stored_constant(tensor) if tensor and len(tensor.consumers) == 1 else None
    return _fused_names(weight.name) if weight else []


def _path(name: str) -> Path:
    path: list[str] = []
    for scope in name.split("/", _DEEPEST):
        for step in _steps(scope[:_LONGEST]):
            if not path or step != path[-1]:
                path.append(step)
    return tuple(path)


@lru_cache(maxsize=4096)
def _steps(scope: str) -> Path:
    """`block_3_expand` is two steps: `block_3`, and itself within that."""
    if _WRAPPER.fullmatch(scope) or not (scope := _AFFIX.sub("", scope)):
        return ()
    return (*[scope[: number.end()] for number in _NUMBER.finditer(scope)][:2], scope)
