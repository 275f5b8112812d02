"""Rebuilds one subgraph as planned, putting a conversion wherever a reader wants another encoding."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.numerics.encoded import Encoded
from quantscope.quant.numerics.encoding import FLOAT32, Encoding, stored_encoding
from quantscope.quant.numerics.values import float_constant
from quantscope.quant.operators import lstm
from quantscope.quant.operators.table import TABLE, facts_of
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.plan import OperatorDecision, Plan
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.quant.rewrite.lookup import as_embedding_lookup
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import UNNAMED, Operator, Options, Quantization, ScaleTensors, Subgraph, Tensor
from quantscope.schema.sources import InMemory, Source
from quantscope.schema.tflite.options import default_options


class SubgraphRewriter:
    """Makes only the tensors that something uses, so unused ones fall away."""

    def __init__(
        self, plan: Plan, source: Subgraph, duplicates: Mapping[Source, Source], progress: Progress
    ) -> None:
        self._plan, self._source, self._duplicates = plan, source, duplicates
        self._names = {tensor.name for tensor in source.tensors}
        self._numbers: Counter[str] = Counter()  # the last one added to each name
        self._aliases: dict[Tensor, Tensor] = {}  # a bypassed operator's output stands for its input
        self._conversions: dict[tuple[Tensor, Encoding], Tensor] = {}
        self._added: list[Tensor] = []
        self._sequence: list[Operator] = []
        self._stored: dict[Tensor, Tensor] = {}
        self._rescaled: dict[tuple[Tensor, Encoding], Tensor] = {}
        self.operators: dict[Operator, Operator] = {}
        self.gains: dict[Tensor, Array] = {}  # of the amplified copies that it adds

        self.inputs = {tensor: self.stored(tensor) for tensor in source.inputs}
        for operator in source.operators:
            progress.check()
            self._rewrite(operator, plan.of_operator(operator))
        self.outputs = {tensor: self._read(tensor, plan.outputs.get(tensor)) for tensor in source.outputs}

    @property
    def tensors(self) -> dict[Tensor, Tensor]:
        """Where each old tensor's values now are."""
        return self._stored | {
            old: self._stored[to] for old, to in self._aliases.items() if to in self._stored
        }

    def finish(self, keeps_inner_names: bool) -> Subgraph:
        source = self._source
        tensors = [self._stored[tensor] for tensor in source.tensors if tensor in self._stored] + self._added
        self._name_outputs()
        if not keeps_inner_names:
            ends = {*self.inputs.values(), *self.outputs.values()}
            for tensor in set(tensors) - ends:
                tensor.name = UNNAMED
        inputs, outputs = [self.inputs[t] for t in source.inputs], [self.outputs[t] for t in source.outputs]
        return Subgraph(source.name, tensors, self._sequence, inputs, outputs, source.debug_index)

    def stored(self, old: Tensor) -> Tensor:
        """The tensor in the encoding that its own decision gives it."""
        new = self._stored.get(old)
        if new is None:
            decision = self._plan.tensors.get(old)
            if decision and decision.encoding:
                new = self._encoded(old, old.name, decision.encoding, decision.values or old, decision.codes)
                self._stored[old] = new
            else:
                new = self._stored[old] = self._copy(old)
                self._keep_scale_tensors(new)
        return new

    def _rewrite(self, operator: Operator, decision: OperatorDecision) -> None:
        if decision.kernel == "bypassed":
            source = operator.inputs[0]
            assert source is not None
            self._aliases[operator.outputs[0]] = self._aliases.get(source, source)
            return
        inputs: list[Tensor | None] = []
        for slot in range(max(len(operator.inputs), max(decision.constants, default=-1) + 1)):
            old, wanted = operator.input(slot), decision.reads.get(slot)
            if values := decision.constants.get(slot):
                inputs.append(self._replacement(values, wanted or FLOAT32))
            elif old and self._plan.has_gains(old, operator) != self._plan.has_gains(old, old.producer):
                inputs.append(self._read_rescaled(old, wanted or FLOAT32))
            else:
                inputs.append(self._read(old, wanted) if old else None)
        if decision.intermediates:  # Micro looks into every slot of an LSTM, even those that it cannot use.
            inputs += [None] * (lstm.SLOTS - len(inputs))
        if decision.kind == "EMBEDDING_LOOKUP":
            return self._look_up(operator, inputs, decision.version or 1)
        self.operators[operator] = new = Operator(
            decision.kind or operator.kind,
            inputs,
            [self.stored(tensor) for tensor in operator.outputs],
            _options(operator, decision),
            decision.version or operator.version,
            operator.custom_code,
            operator.custom_options,
            operator.custom_options_format,
            self._intermediates(operator, decision),
            operator.mutating_inputs,
            operator.debug_index,
        )
        self._sequence.append(new)

    def _intermediates(self, operator: Operator, decision: OperatorDecision) -> tuple[Tensor, ...]:
        if not decision.intermediates:
            return tuple(map(self.stored, operator.intermediates))
        empty, stem = Tensor(UNNAMED, DType.FLOAT32, (0,)), operator.outputs[0].name
        added = [self._encoded(empty, self._unique(stem, "inner"), e) for e in decision.intermediates]
        self._added += added
        return tuple(added)

    def _look_up(self, gather: Operator, inputs: list[Tensor | None], version: int) -> None:
        (table, ids), (result,) = filter(None, inputs), gather.outputs
        name = partial(self._unique, result.name)
        operators, added = as_embedding_lookup(table, ids, self.stored(result), version, name)
        self.operators[gather] = next(new for new in operators if table in new.inputs)
        self._sequence += operators
        self._added += added

    def _read(self, seen: Tensor, wanted: Encoding | None) -> Tensor:
        """What was `seen`, in the encoding wanted or else in the one that it had."""
        old = self._aliases.get(seen, seen)
        decision = self._plan.tensors.get(old)
        planned = decision.encoding if decision else None
        if wanted is None and planned is None and old is seen:
            return self.stored(old)
        held, wanted = planned or stored_encoding(old), wanted or stored_encoding(seen)
        if held == wanted:
            return self.stored(old)
        if (old, wanted) not in self._conversions:
            # A constant is encoded again rather than converted at run time.
            if old.data and wanted.is_quantized and not (decision and decision.is_only_copy):
                name = self._unique(old.name, wanted.dtype.label)
                new = self._encoded(old, name, wanted, (decision and decision.values) or old)
                self._added.append(new)
            else:
                new = self._convert(old, self.stored(old), held, wanted)
            self._conversions[old, wanted] = new
        return self._conversions[old, wanted]

    def _read_rescaled(self, old: Tensor, wanted: Encoding) -> Tensor:
        """With its gains if it was made without them, and the other way round. The MUL is always float."""
        if (old, wanted) in self._rescaled:
            return self._rescaled[old, wanted]
        if wanted != FLOAT32:
            new = self._convert(old, self._read_rescaled(old, FLOAT32), FLOAT32, wanted)
        else:
            gains, restores = self._plan.gains[old], self._plan.has_gains(old, old.producer)
            factors = float_constant(self._unique(old.name, "gains"), 1 / gains if restores else gains)
            new = self._encoded(old, self._unique(old.name, "restored" if restores else "smoothed"), FLOAT32)
            operands: list[Tensor | None] = [self._read(old, FLOAT32), factors]
            self._sequence.append(Operator("MUL", operands, [new], default_options("MulOptions")))
            self._added += [factors, new]
            self.gains |= {} if restores else {new: gains}
        self._rescaled[old, wanted] = new
        return new

    def _convert(self, old: Tensor, source: Tensor, held: Encoding, wanted: Encoding) -> Tensor:
        recipe, use = self._plan.recipe, Use.conversion(held, wanted)
        if (
            held.is_quantized
            and wanted.is_quantized
            and (refusal := parse_target(recipe.target).violation(use))
        ):
            if recipe.integer_only:
                name = text.elided(old.label)
                raise RecipeError(f'"{name}" cannot be integer only (--integer-only): {refusal.text}.')
            return self._convert(old, self._convert(old, source, held, FLOAT32), FLOAT32, wanted)
        suffix = "requantized" if held.is_quantized else wanted.dtype.label
        new = self._encoded(
            old, self._unique(old.name, suffix if wanted.is_quantized else "dequantize"), wanted
        )
        self._sequence.append(Operator(use.kind, [source], [new], None, operator_version(use)))
        self._added.append(new)
        return new

    def _replacement(self, values: Tensor, encoding: Encoding) -> Tensor:
        if (values, encoding) not in self._conversions:
            name = self._unique(values.name, encoding.dtype.label)
            self._added.append(new := self._encoded(values, name, encoding, values))
            self._conversions[values, encoding] = new
        return self._conversions[values, encoding]

    def _copy(self, old: Tensor) -> Tensor:
        return Tensor(
            old.name,
            old.dtype,
            old.shape,
            self._duplicates.get(old.data, old.data) if old.data else None,
            old.quantization,
            old.shape_signature,
            old.is_variable,
            old.has_rank,
            old.sparsity,
            old.variants,
            old.external_buffer,
        )

    def _encoded(
        self,
        old: Tensor,
        name: str,
        encoding: Encoding,
        values: Tensor | None = None,
        codes: Source | None = None,
    ) -> Tensor:
        if codes is None and values and values.data:
            codes = Encoded(self._copy(values) if values.data in self._duplicates else values, encoding)
        parameters = None
        if encoding.block:
            half = InMemory(encoding.scale.astype(np.float16).tobytes())
            shape = (*old.shape[:-1], old.shape[-1] // encoding.block)
            self._added.append(scales := Tensor(self._unique(name, "scales"), DType.FLOAT16, shape, half))
            parameters = Quantization(details=ScaleTensors("blockwise", scales, None, encoding.block))
        elif encoding.is_quantized:
            parameters = Quantization(encoding.scale, encoding.zero_point, encoding.axis or 0)
        return Tensor(
            name,
            encoding.dtype,
            old.shape,
            codes,
            parameters,
            old.shape_signature,
            old.is_variable and not codes,
            old.has_rank,
        )

    def _keep_scale_tensors(self, new: Tensor) -> None:
        if new.quantization and isinstance(details := new.quantization.details, ScaleTensors):
            scales, zero_points = (t and self.stored(t) for t in (details.scales, details.zero_points))
            details = replace(details, scales=scales, zero_points=zero_points)
            new.quantization = replace(new.quantization, details=details)

    def _name_outputs(self) -> None:
        """Callers find an output by name, so the outermost tensor gets it."""
        inputs = set(self.inputs.values())
        for old, outer in self.outputs.items():
            inner = self._stored.get(old)
            if inner is not outer and old not in self.inputs and outer not in inputs:
                outer.name = old.name
                if inner:
                    inner.name = self._unique(old.name, inner.dtype.label)

    def _unique(self, base: str, suffix: str) -> str:
        if not base:
            return UNNAMED
        name = stem = f"{base}_{suffix}"
        while name in self._names:
            self._numbers[stem] += 1
            name = f"{stem}_{self._numbers[stem]}"
        self._names.add(name)
        return name


def _options(operator: Operator, decision: OperatorDecision) -> Options | None:
    if decision.kind:
        table = TABLE[decision.kind].options_table if decision.kind in TABLE else ""
        return default_options(table) if table else None
    if not decision.options:
        return operator.options
    return (operator.options or default_options(facts_of(operator).options_table)).replace(**decision.options)
