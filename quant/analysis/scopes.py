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
_AFFIX = re.compile(r"^onnx_tf_prefix_|__xeno_compat__\d+$|:\d+$")
# PyTorch's converter names an operator for the modules around it, each as `package.Class_attribute`.
_MODULE = re.compile(r"(?:[a-z_]\w*\.)+(?P<whole>_?[A-Z][^_]*(?:_(?P<attribute>.*))?)")
_LAYER = re.compile(r"[^_]*Linear|Conv(Transpose)?[123][dD]")
# Keras has no scopes within a model, so authors write `block_3_expand`. The 2d of `conv2d` is no number.
_NUMBER = re.compile(r"(?<=[A-Za-z])[_.]?(?![123][dD])\d+[a-z]?(?=[_.].*[A-Za-z])")
_CONTAINER = re.compile(r"(model|sequential|functional)(_\d+)?")
_RESULT = re.compile(r"Identity(_\d+)?")  # what the converter calls a model's outputs
_FOLDED_IN = re.compile(r"batch_?norm|BiasAdd", re.IGNORECASE)


def scope_path(operator: Operator) -> Path:
    """From the outermost scope to the operator's own name. Empty if it has no name."""
    if module := _own_module(operator):
        return _path(module, operator)
    fused = _fused_names(operator.outputs[0].name) if operator.outputs else []
    path = _path(next((name for name in fused if "/" in name), fused[0]), operator) if fused else ()
    if len(path) == 1 and _RESULT.fullmatch(path[0]) and operator.kind != "Identity":
        path = ()
    # A fused layer's output is named for its last step, such as a ReLU, but its weight for the layer itself.
    names = _weight_names(operator)
    if name := next((name for name in names if not _FOLDED_IN.search(name)), None):
        own = _path(name, operator)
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


def _own_module(operator: Operator) -> str | None:
    """A PyTorch layer's name also lists the norm before it, and the layers that share its input."""
    if not (named := _layer_modules(operator)) or not (data := operator.input(0)):
        return None
    earlier = [reader for reader in data.consumers[:_MOST_FUSED] if reader.index < operator.index]
    taken = {name for reader in earlier for name in _layer_modules(reader)}
    return next((name for name in named if name not in taken), named[0])


def _layer_modules(operator: Operator) -> list[str]:
    if not operator.outputs or not facts_of(operator).weights:
        return []
    return [
        name
        for name in _fused_names(operator.outputs[0].name)
        if (module := _MODULE.fullmatch(name.rpartition("/")[2][:_LONGEST])) and _LAYER.match(module["whole"])
    ]


def _weight_names(operator: Operator) -> list[str]:
    """Empty for a shared weight, which is named for only one of its readers."""
    slots = facts_of(operator).weights
    tensor = operator.input(min(slots)) if slots else None
    weight = stored_constant(tensor) if tensor and len(tensor.consumers) == 1 else None
    return _fused_names(weight.name) if weight else []


def _path(name: str, operator: Operator) -> Path:
    path: list[str] = []
    scopes = name.split("/", _DEEPEST)
    for scope in scopes:
        for step in _steps(scope[:_LONGEST]):
            if not path or step != path[-1]:
                path.append(step)
    # A module is a scope, even where the name ends with it.
    return (*path, operator.label) if _MODULE.fullmatch(scopes[-1][:_LONGEST]) else tuple(path)


@lru_cache(maxsize=4096)
def _steps(scope: str) -> Path:
    """`block_3_expand` is two steps: `block_3`, and itself within that."""
    if module := _MODULE.fullmatch(scope):  # An item of a list has only a number, so it keeps its class.
        return (module["whole"] if (module["attribute"] or "0")[0].isdigit() else module["attribute"],)
    if _WRAPPER.fullmatch(scope) or not (scope := _AFFIX.sub("", scope)):
        return ()
    return (*[scope[: number.end()] for number in _NUMBER.finditer(scope)][:2], scope)
