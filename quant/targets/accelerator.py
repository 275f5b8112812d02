"""A target that takes what it can of a graph, and leaves the rest to a runtime on the CPU."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.numerics.encoding import FLOAT32, Encoding
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.targets.constraints import ANY, Violation, lacks, shuns
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType
from quantscope.schema.model import COMPOSITE, Model, Operator, Subgraph


@dataclass(frozen=True, kw_only=True, eq=False)
class Accelerator(Target):
    processor: str  # "NPU"
    host: Target  # runs what it leaves
    last_versions: Mapping[str, int]  # of the kinds whose versions it minds
    takes_one_part: bool  # only the largest stretch of what it could run
    fixes_shapes: bool  # It goes by the stored shapes, and drops what only works them out.
    has_float: bool

    @property
    def wants_integers(self) -> bool:
        return not self.has_float

    def judge(self, use: Use) -> Violation | None:
        own = self._own(use, use.operator.version)
        if own is None:
            return self.first_broken(use, malformed=True)
        there = self.host.judge(use) if own.effect == "cpu" else None
        if there is None or there.effect == "caveat":
            return own
        return there._replace(text=f"{own.text}, and {there.text}", is_left=True)

    def violation(self, use: Use, version: int | None = None) -> Violation | None:
        """For planners. What goes to the CPU in any encoding has only to run there."""
        own = self._own(use, version or operator_version(use))
        for found in (own, *(self._unreachable(e) for e in use.outputs[:1] if e.is_quantized)):
            if found and found.is_avoidable:
                return found
        # Every file is also verified in LiteRT.
        return (own and self.host.violation(use, version)) or LITERT.violation(use, version)

    def _unreachable(self, encoding: Encoding) -> Violation | None:
        """It may have kernels for a type that it cannot convert."""
        return self.first_broken(Use.conversion(encoding, FLOAT32))

    def _own(self, use: Use, version: int) -> Violation | None:
        assert self.kernels is not None
        found = self.first_broken(use)
        if found and found.effect == "refused":
            return found
        if use.kind == "CUSTOM" and use.operator.custom_code in self.custom_kernels:
            return None
        if use.kind not in self.kernels:
            return lacks(ANY, "this custom operator" if use.kind == "CUSTOM" else use.kind).violation(
                self.label
            )
        if found and found.effect == "cpu":
            return found
        if use.activation is not None and (types := self.kernels[use.kind]) and use.activation not in types:
            rule = lacks if use.activation is DType.FLOAT32 else shuns
            return rule(ANY, f"{use.activation.label} {use.kind}").violation(self.label)
        if version > self.last_versions.get(use.kind, version):
            return shuns(ANY, f"{use.kind} version {version}").violation(self.label)
        return found

    def with_neighbours(self, model: Model, judged: dict[Operator, Violation]) -> dict[Operator, Violation]:
        """Other operators may make one needless, or cut it off."""
        # With kernels for composites, it takes or leaves each one whole.
        fused = model.decompositions() if COMPOSITE in (self.kernels or ()) else {}
        judged = {operator: found for operator, found in judged.items() if operator.subgraph not in fused}
        if self.fixes_shapes:
            dropped = _only_for_reshaping(model, judged)
            judged = {operator: found for operator, found in judged.items() if operator not in dropped}
        if not self.takes_one_part:
            return judged
        cut_off = lacks(ANY, "operators that others cut off from its largest part").violation(self.label)
        on_cpu = {operator for operator, found in judged.items() if found.is_left}
        smaller = (
            part
            for graph in model.subgraphs
            for part in sorted(parts(graph, on_cpu), key=len, reverse=True)[1:]
        )
        fatal = {operator: found for operator, found in judged.items() if found.effect == "refused"}
        return judged | {operator: cut_off for part in smaller for operator in part} | fatal


def _only_for_reshaping(model: Model, left: Collection[Operator]) -> set[Operator]:
    """The operators that do nothing but compute the new shapes for RESHAPEs that the accelerator takes."""
    found: set[Operator] = set()
    for operator in reversed([*model.operators()]):
        reads = [(reader, tensor) for tensor in operator.outputs for reader in tensor.consumers]
        if (
            reads
            and not any(tensor in tensor.subgraph.outputs for tensor in operator.outputs)
            and all(
                reader in found
                or (reader.kind == "RESHAPE" and reader not in left and reader.input(0) is not tensor)
                for reader, tensor in reads
            )
        ):
            found.add(operator)
    return found


def parts(subgraph: Subgraph, on_cpu: Collection[Operator]) -> list[list[Operator]]:
    """The stretches that run on an accelerator without the CPU in between, as LiteRT forms them."""
    turns: dict[Operator | None, int] = {}
    found = defaultdict(list)
    operators = [operator for operator in subgraph.operators if not _widens_float16(operator)]
    for operator in operators:
        # The two processors take turns, and each does all that is ready.
        turn = max((turns.get(tensor.producer, 0) for tensor in operator.inputs if tensor), default=0)
        is_with_first = (operator in on_cpu) == (operators[0] in on_cpu)
        turns[operator] = turn + (turn % 2 == is_with_first)
        if operator not in on_cpu:
            found[turns[operator]].append(operator)
    return [found[turn] for turn in sorted(found)]


def _widens_float16(operator: Operator) -> bool:
    """Whoever reads such a weight widens it for itself."""
    stored = operator.kind == "DEQUANTIZE" and operator.outputs and stored_constant(operator.outputs[0])
    return bool(stored and stored.dtype is DType.FLOAT16)
