"""What is needed to run a model, as small plain data that can be sent to the child."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from quantscope.quant.analysis.channel_gains import read_gains
from quantscope.quant.analysis.entries import Entry, entry_points
from quantscope.quant.runtime.budget import slow_seconds
from quantscope.quant.runtime.narrow_range import narrow_operators, widened
from quantscope.quant.runtime.unbundling import unbundled
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import ModelError
from quantscope.schema.model import COMPOSITE, Model, Subgraph
from quantscope.schema.sources import read_all

LOOPS = ("WHILE", "STABLEHLO_WHILE")
BRANCHES = ("IF", "STABLEHLO_CASE")
_CALLS = (*LOOPS, *BRANCHES, COMPOSITE)
_SLOW_SECONDS = 1.0
_ROLES: tuple[str, ...] = ("cond", "body", "then", "else")
_USES_RESOURCES = ("VAR_HANDLE", "HASHTABLE")


@dataclass(frozen=True, slots=True)
class Call:
    """An operator that runs other subgraphs: cond and body, the branches, or a decomposition."""

    operator: int
    kind: str
    inputs: tuple[int, ...]
    subgraphs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Outline:
    """As much of a subgraph as it takes to follow its control flow."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    calls: tuple[Call, ...]
    unread: frozenset[int]  # results of calls that nothing reads: LiteRT may not store them
    has_variables: bool
    stands_alone: bool  # it shares no resource with its caller, so it can be run by itself

    @staticmethod
    def of(subgraph: Subgraph) -> Outline:
        calls = []
        for operator in subgraph.operators:
            if operator.kind in _CALLS:
                called = operator.called_subgraphs
                roles = [role for role in _ROLES if role in called] or list(called)
                inputs = tuple(tensor.index for tensor in operator.inputs if tensor)
                calls.append(Call(operator.index, operator.kind, inputs, tuple(called[r] for r in roles)))
        return Outline(
            tuple(tensor.index for tensor in subgraph.inputs),
            tuple(tensor.index for tensor in subgraph.outputs),
            tuple(calls),
            frozenset(
                tensor.index
                for call in calls
                for tensor in subgraph.operators[call.operator].outputs
                if not tensor.consumers and tensor not in subgraph.outputs
            ),
            any(tensor.is_variable for tensor in subgraph.tensors),
            not any(tensor.dtype in (DType.RESOURCE, DType.VARIANT) for tensor in subgraph.inputs)
            and not any(operator.kind in _USES_RESOURCES for operator in subgraph.operators),
        )


@dataclass(frozen=True, slots=True)
class Runnable:
    entries: tuple[Entry, ...]
    file: Path | bytes = field(repr=False)
    outlines: tuple[Outline, ...] = field(repr=False)
    assigns_variables: bool
    step_seconds: float | None  # a shorter time limit if it can loop for ever; other models end in their time
    slow_seconds: float  # an estimate for its blockwise layers without XNNPACK
    # By subgraph and tensor: what equalization multiplied the channels by. Real values are without it.
    gains: dict[int, dict[int, Array]] = field(repr=False, compare=False)

    @property
    def size(self) -> int:
        return len(self.file) if isinstance(self.file, bytes) else self.file.stat().st_size

    @property
    def needs_xnnpack(self) -> bool:
        """Whether it is too slow to look into with LiteRT's own kernels."""
        return self.slow_seconds > _SLOW_SECONDS

    def with_whole_composites(self) -> Runnable:
        """A trace of it does not enter the decompositions of composite operators."""
        outlines = (
            replace(outline, calls=tuple(call for call in outline.calls if call.kind != COMPOSITE))
            for outline in self.outlines
        )
        return replace(self, outlines=tuple(outlines))

    def ways_to_run(self, is_stream: bool) -> tuple[bool, ...]:
        """Values of `carries_state`.

        Unless the user has said, a model with state may be used in both ways.
        """
        has_state = self.assigns_variables or any(outline.has_variables for outline in self.outlines)
        return (False, True) if has_state and not is_stream else (False,)

    @staticmethod
    def of(model: Model, file: Path | bytes | None = None) -> Runnable:
        """`file` holds the model as written. By default it is the model's own file, or else its bytes."""
        if model.format != "tflite":
            raise ModelError("LiteRT runs only .tflite models, and this is a frozen GraphDef.")
        if file is None and model.file is None:
            file = _model_bytes(model)
        elif file is None:
            assert model.file
            if not model.file.is_still_at_path():
                raise ModelError(f"{model.file.path} changed on disk after it was opened. Open it again.")
            if narrow_operators(model):
                file = _model_bytes(widened(model))
            else:
                file = unbundled(model.bundle) if model.bundle else model.file.path
        kinds = {operator.kind for operator in model.operators()}
        size = len(file) if isinstance(file, bytes) else file.stat().st_size
        gains: dict[int, dict[int, Array]] = {}
        for tensor, factors in read_gains(model).items():
            gains.setdefault(tensor.subgraph.index, {})[tensor.index] = factors
        return Runnable(
            entry_points(model),
            file,
            tuple(Outline.of(subgraph) for subgraph in model.subgraphs),
            "ASSIGN_VARIABLE" in kinds,
            None if kinds.isdisjoint(LOOPS) else 10 + size / 1e6,
            slow_seconds(model),
            gains,
        )


def _model_bytes(model: Model) -> bytes:
    from quantscope.schema.files import lay_out  # the child has no use for the writer, and starts sooner

    return b"".join(read_all(piece) for piece in lay_out(model))
