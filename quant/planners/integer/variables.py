"""Resource variables, in which streaming models keep their state. All reads and assignments share a scale."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from quantscope.quant.base import text
from quantscope.quant.operators.table import Scale, facts_of
from quantscope.schema.model import Model, Operator, Tensor

ACCESSES = ("READ_VARIABLE", "ASSIGN_VARIABLE")


@dataclass(eq=False)
class Variable:
    name: str
    users: list[Operator]  # of its handles, in all subgraphs

    @property
    def label(self) -> str:
        return f'the variable "{text.elided(self.name, 40)}"'

    @cached_property
    def reads(self) -> list[Tensor]:
        return [tensor for op in self.users if op.kind == "READ_VARIABLE" for tensor in op.outputs]

    @cached_property
    def assigned(self) -> list[Tensor]:
        return [tensor for op in self.users if op.kind == "ASSIGN_VARIABLE" and (tensor := op.input(1))]

    @cached_property
    def neighbours(self) -> list[Operator]:
        """The operators that make its values or use them."""
        makers = [tensor.producer for tensor in self.assigned if tensor.producer]
        return makers + [reader for tensor in self.reads for reader in tensor.consumers]

    @cached_property
    def tensors(self) -> list[Tensor]:
        """Its values, and those that are only cut or reshaped into them.

        With one scale for all, a frame that waits in a ring buffer is rounded once and not at every step.
        """
        found = list(self.assigned)
        for tensor in found:  # It grows.
            maker = tensor.producer
            if maker and (integer := facts_of(maker).integer) and integer.scale is Scale.OF_INPUT:
                found += [t for slot in integer.slots(maker) if (t := maker.inputs[slot]) and t not in found]
        return [*self.reads, *found]


def find_variables(model: Model) -> list[Variable]:
    users: dict[tuple[str, str], list[Operator]] = defaultdict(list)
    for operator in model.operators():
        if operator.kind == "VAR_HANDLE":
            key = (operator.option("container") or "", operator.option("shared_name") or "")
            for handle in operator.outputs:
                # A handle that leaves its subgraph may be used anywhere.
                users[key] += handle.consumers + [operator] * (handle in handle.subgraph.outputs)
    return [Variable(name, operators) for (_, name), operators in users.items()]
