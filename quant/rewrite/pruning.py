"""Takes the pruned channels out of a subgraph that has just been rewritten."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from quantscope.quant.numerics.sliced import Sliced
from quantscope.quant.operators.channels import whole_numbers
from quantscope.quant.plan.pruning import Cuts, Masks, Pruning
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, ScaleTensors, Subgraph, Tensor
from quantscope.schema.sources import InMemory


class SubgraphPruner:
    """Nobody else has the subgraph yet, so its tensors change in place, and stay the partners of the old."""

    def __init__(
        self,
        subgraph: Subgraph,
        pruning: Pruning,
        tensors: Mapping[Tensor, Tensor],
        operators: Mapping[Operator, Operator],
    ) -> None:
        self._uses = Counter([*subgraph.outputs, *(t for op in subgraph.operators for t in op.inputs)])
        self._copies: list[Tensor] = []
        self._names = Counter[str]()
        self._twins: dict[Operator, list[Operator]] = defaultdict(list)
        self.kept: dict[Tensor, Array] = {
            new: pruning.kept[old] for old, new in tensors.items() if old in pruning.kept
        }
        origins = {new: old for old, new in operators.items()}
        for operator in subgraph.operators:
            if operator not in origins:
                self._follow(operator)
            elif cuts := pruning.cuts.get(origins[operator]):
                self._cut_operands(operator, cuts)
        for tensor, mask in self.kept.items():
            _cut(tensor, {len(tensor.shape) - 1: mask})
        sequence = [each for operator in subgraph.operators for each in (operator, *self._twins[operator])]
        self.subgraph = replace(subgraph, tensors=subgraph.tensors + self._copies, operators=sequence)

    def _follow(self, added: Operator) -> None:
        """A conversion, or a MUL by a gain for each channel, has the channels of its input."""
        if (source := added.input(0)) in self.kept and source:
            self.kept[added.outputs[0]] = mask = self.kept[source]
            self._cut_operands(added, Cuts({1: {0: mask}}, None))

    def _cut_operands(self, operator: Operator, cuts: Cuts) -> None:
        for slot, masks in cuts.constants.items():
            for tensor in self._own(operator, slot):
                _cut(tensor, masks)
        if (mask := self.kept.get(operator.outputs[0])) is None:
            return
        if operator.options and (shape := operator.option("new_shape")) and shape[-1] > 0:
            operator.options = operator.options.replace(new_shape=(*shape[:-1], int(mask.sum())))
        for tensor in () if cuts.shape_slot is None else self._own(operator, cuts.shape_slot):
            if (sizes := whole_numbers(tensor)) is not None and sizes[-1] > 0:
                sizes = sizes.copy()
                sizes[-1] = mask.sum()
                tensor.data = InMemory(sizes.tobytes())

    def _own(self, operator: Operator, slot: int) -> list[Tensor]:
        """A constant operand and what it is unpacked from. Whatever others read too is copied first."""
        if (tensor := operator.input(slot)) is None:
            return []
        maker = tensor.producer
        if self._uses[tensor] > 1:
            self._uses[tensor] -= 1
            self._names[tensor.name] += 1
            name = tensor.name and f"{tensor.name}_pruned_{self._names[tensor.name]}"
            operator.inputs[slot] = tensor = replace(tensor, name=name)
            self._copies.append(tensor)
            if maker:
                self._twins[maker].append(
                    maker := replace(maker, inputs=list(maker.inputs), outputs=[tensor])
                )
                self._uses.update(maker.inputs)
        return [tensor, *(self._own(maker, 0) if maker else ())]


def _cut(tensor: Tensor, masks: Masks) -> None:
    def shortened(shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(masks[axis].sum()) if axis in masks else length for axis, length in enumerate(shape))

    if tensor.data:
        tensor.data = Sliced(tensor.data, tensor.dtype, tensor.shape, masks)
    if parameters := tensor.quantization:
        if isinstance(details := parameters.details, ScaleTensors) and details.scales:
            last = len(tensor.shape) - 1
            _cut(details.scales, {n: m[:: details.block_size if n == last else 1] for n, m in masks.items()})
        # Converters leave a depthwise filter's axis on its one-dimensional bias.
        if (mask := masks.get(parameters.axis if len(tensor.shape) > 1 else 0)) is not None:
            vectors = {
                name: getattr(parameters, name) for name in ("scale", "zero_point", "minimum", "maximum")
            }
            cut = {name: v[mask] for name, v in vectors.items() if v is not None and len(v) == len(mask)}
            tensor.quantization = replace(parameters, **cut)
    tensor.shape_signature = tensor.shape_signature and shortened(tensor.shape_signature)
    tensor.shape = shortened(tensor.shape)
