"""The layers of an audio front end: fixed transforms on the way to a logarithm."""

from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.schema.model import Model, Operator

# What comes out of these no longer follows the loudness of what goes in.
_LEVELLING = ("SOFTMAX", "LOGISTIC", "TANH", "EXP")


def find_filter_banks(model: Model) -> frozenset[Operator]:
    """To a logarithm a quiet band matters as much as a loud one, so one scale cannot serve their inputs."""
    waiting = [operator for operator in model.operators() if operator.kind == "LOG"]
    reached = set(waiting)
    while waiting:
        for tensor in waiting.pop().inputs:
            source = tensor.producer if tensor else None
            if source and source not in reached and source.kind not in _LEVELLING and not _is_trained(source):
                reached.add(source)
                waiting.append(source)
    return frozenset(operator for operator in reached if facts_of(operator).weights)


def _is_trained(operator: Operator) -> bool:
    return bool(
        facts_of(operator).weights and (bias_of(operator) or operator.option("fused_activation_function", 0))
    )
