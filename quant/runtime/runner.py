"""Runs a model in LiteRT, with real values in and out. Only the Worker's child may make a Runner."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from quantscope.quant.analysis.entries import Port, encode
from quantscope.quant.base import text
from quantscope.quant.runtime.runnable import BRANCHES, LOOPS, Call, Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, tick
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.streams import Loops
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array
from quantscope.schema.system import for_litert

_LITERT_ERRORS = (RuntimeError, ValueError)


def _refusal(error: Exception) -> RuntimeFailure:
    said = " ".join(str(error).split()).partition(" See instructions:")[0].rstrip(".")
    return RuntimeFailure(f"LiteRT says: {text.elided(said, 400) or 'it failed, without a reason'}")


def _stored(values: Array, port: Port) -> Array:
    """Samples leave a cache empty, since it is large and starts at zero."""
    is_left_out = not values.size and min(port.shape_signature, default=1) > 0
    return encode(np.zeros(port.shape, values.dtype) if is_left_out else values, port)


class Graph:
    """One subgraph of a loaded interpreter, in stored values."""

    def __init__(self, interpreter: Any, subgraph: int) -> None:
        # The public class reaches only subgraphs that have a signature, and costs more for each call.
        self._owner, self._litert = interpreter, interpreter._interpreter
        self.subgraph = subgraph
        self.seconds = 0.0  # of the last bare inference
        self._shapes: list[tuple[int, ...]] | None = None
        self._parameters: dict[int, tuple[Array, Array] | None] = {}

    def invoke(self, indices: Sequence[int], inputs: Sequence[Array]) -> None:
        litert, subgraph = self._litert, self.subgraph
        shapes = [values.shape for values in inputs]
        try:
            if shapes != self._shapes:
                self._shapes = None
                for index, shape in zip(indices, shapes, strict=True):
                    if shape != tuple(litert.TensorSize(index, subgraph)):
                        litert.ResizeInputTensor(index, np.array(shape, np.int32), False, subgraph)
                litert.AllocateTensors(subgraph)
                self._shapes = shapes
            for index, values in zip(indices, inputs, strict=True):
                if values.size:
                    litert.SetTensor(index, values, subgraph)
            started = time.perf_counter()
            litert.Invoke(subgraph)
            self.seconds = time.perf_counter() - started
        except _LITERT_ERRORS as error:
            raise _refusal(error) from error
        tick()

    def reset_variables(self) -> None:
        if self._shapes is not None:
            self._litert.ResetVariableTensors()

    def shape(self, index: int) -> tuple[int, ...]:
        return tuple(map(int, self._litert.TensorSize(index, self.subgraph)))

    def stored(self, index: int) -> Array:
        try:
            values: Array = self._litert.GetTensor(index, self.subgraph)
        except _LITERT_ERRORS as error:
            shape = self._litert.TensorSize(index, self.subgraph)
            dtype = self._litert.TensorType(index, self.subgraph)
            if 0 not in shape and dtype is not np.bytes_:  # LiteRT will not hand over a tensor of no bytes
                raise _refusal(error) from error
            return np.zeros(shape, dtype)
        return np.asarray(values)

    def real(self, index: int) -> Array:
        values = self.stored(index)
        if values.dtype.kind not in "iu":
            return values.astype(np.float32) if values.dtype == np.float16 else values
        if index not in self._parameters:
            scale, zero_point, axis = self._litert.TensorQuantizationParameters(index, self.subgraph)[:3]
            shape = [-1 if n == axis else 1 for n in range(values.ndim)] if len(scale) > 1 else []
            usable = len(scale) and scale.any()
            pair = (scale.reshape(shape), zero_point.astype(np.float32).reshape(shape)) if usable else None
            self._parameters[index] = pair
        if (pair := self._parameters[index]) is None:
            return values
        return np.asarray((values.astype(np.float32) - pair[1]) * pair[0])


@dataclass(frozen=True, slots=True)
class Frame:
    """One run of one subgraph. Its tensors can be read until the trace moves on."""

    graph: Graph
    path: tuple[tuple[int, int, int], ...]  # for each enclosing call: operator, pass, place among its callees
    unread: frozenset[int]
    gains: Mapping[int, Array]
    step: int = 0  # A passage takes several runs of a KV-cache model.

    @property
    def subgraph(self) -> int:
        return self.graph.subgraph

    def tensor(self, index: int) -> Array:
        """A copy of an activation's real values. It is empty for a loop's result that nothing reads."""
        if index in self.unread:
            return np.zeros(0, np.float32)
        values = self.graph.real(index)
        return values / self.gains[index] if index in self.gains else values


class Runner:
    """`keep_tensors` makes every activation readable; XNNPACK then runs each operator by itself.

    Each sample starts from fresh state, unless it continues a stream or `carries_state` makes one of all.
    `loops` says, by entry, which outputs are fed back to which inputs. A passage for a KV-cache model is
    prefilled and then decoded a token at a time.
    """

    def __init__(
        self,
        runnable: Runnable,
        *,
        xnnpack: bool,
        keep_tensors: bool = False,
        carries_state: bool = False,
        loops: Mapping[int, Loops] | None = None,
    ) -> None:
        self.runnable = runnable
        self.seconds = 0.0  # of the bare inference in the last `run`
        self.untraced: set[int] = set()  # subgraphs that ran, but that `trace` could not look into
        self._xnnpack, self._keep_tensors, self._resets = xnnpack, keep_tensors, not carries_state
        self._loops = loops or {}
        self._states: dict[int, dict[int, Array]] = {}  # by entry and input
        self._caches: dict[str, Array] = {}
        try:
            self._file = runnable.file if isinstance(runnable.file, bytes) else for_litert(runnable.file)
        except OSError as error:
            raise RuntimeFailure(f"LiteRT cannot read {error.filename}: {error.strerror}") from error
        self._interpreter = self._load()
        self._graphs: dict[int, Graph] = {}
        self._replays: dict[int, Graph] = {}
        outlines = runnable.outlines
        # LiteRT resets neither resource variables nor variable tensors beyond the first subgraph.
        self._must_reload = runnable.assigns_variables or any(o.has_variables for o in outlines[1:])

    def allocate(self) -> None:
        """Has every entry's kernels prepare themselves, which is when they refuse a type or a shape."""
        try:
            for entry in self.runnable.entries:
                self._interpreter._interpreter.AllocateTensors(entry.subgraph)
        except _LITERT_ERRORS as error:
            raise _refusal(error) from error

    def _load(self, may_delegate: bool = True) -> Any:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        file, kernels = self._file, OpResolverType
        tick()
        try:
            return Interpreter(
                model_path=None if isinstance(file, bytes) else os.fsencode(file),
                model_content=file if isinstance(file, bytes) else None,
                num_threads=1,
                experimental_op_resolver_type=kernels.AUTO
                if self._xnnpack and may_delegate
                else kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=self._keep_tensors,
                experimental_disable_delegate_node_fusion=self._keep_tensors,
            )
        except _LITERT_ERRORS as error:
            raise _refusal(error) from error

    def invoke(self, sample: Sample) -> Graph:
        """Runs one sample, and leaves the reading to the caller."""
        *_, last = self._steps(sample)
        return last

    def _steps(self, sample: Sample) -> Iterator[Graph]:
        if (passage := sample.passage) and passage.decoder:
            yield from (self.feed(*step) for step in passage.steps())
            return
        continues = sample.continues
        for earlier in sample.lead_in:
            self._step(earlier, continues)
            continues = True
        yield self._step(sample, continues)

    def feed(self, ports: TextPorts, ids: Array, start: int = 0) -> Graph:
        """Runs tokens that stand from position `start` on. The caches hold those before them."""
        inputs = ports.fill(ids, start)
        for cache in ports.caches if start else ():
            inputs[cache.input] = self._caches[cache.name]
        graph = self._step(Sample(ports.entry, tuple(inputs), None, ""), start > 0)
        outputs = self.runnable.entries[ports.entry].outputs
        self._caches |= {cache.name: graph.real(outputs[cache.output].index) for cache in ports.caches}
        return graph

    def logits(self, ports: TextPorts, ids: Array, start: int = 0) -> Array:
        """A row for each of `ids`, with scores for the token after it."""
        assert ports.logits is not None
        port = self.runnable.entries[ports.entry].outputs[ports.logits]
        scores = self.feed(ports, ids, start).real(port.index)
        return scores.reshape(-1, scores.shape[-1])[: len(ids)]

    def _step(self, sample: Sample, continues: bool) -> Graph:
        entry, resets = self.runnable.entries[sample.entry], self._resets and not continues
        if resets and self._must_reload and self._graphs:
            self._interpreter, self._graphs, self._replays = self._load(), {}, {}
        graph = self._graphs.get(entry.subgraph)
        if graph is None:
            graph = self._graphs[entry.subgraph] = Graph(self._interpreter, entry.subgraph)
        if resets and entry.subgraph == 0 and self.runnable.outlines[0].has_variables:
            graph.reset_variables()
        inputs = list(sample.inputs)
        for place, state in self._states.get(sample.entry, {}).items() if continues else ():
            inputs[place] = state.reshape(inputs[place].shape) if state.size == inputs[place].size else state
        stored = [_stored(values, port) for values, port in zip(inputs, entry.inputs, strict=True)]
        graph.invoke([port.index for port in entry.inputs], stored)
        if loops := self._loops.get(sample.entry):
            self._states[sample.entry] = {fed: graph.real(entry.outputs[place].index) for place, fed in loops}
        return graph

    def play(self, sample: Sample) -> list[Array]:
        """For a passage that is decoded: the logits of all its steps, and nothing for the caches."""
        outputs = self.runnable.entries[sample.entry].outputs
        if not (sample.passage and (decoder := sample.passage.decoder)):
            graph = self.invoke(sample)
            self.seconds = graph.seconds
            return [graph.real(port.index) for port in outputs]
        rows = []
        for ports, ids, start in sample.passage.steps():
            if ports.entry == sample.entry:
                rows.append(self.logits(ports, ids, start))
            else:
                self.feed(ports, ids, start)
        self.seconds = self._graphs[self.runnable.entries[sample.entry].subgraph].seconds
        found = np.concatenate(rows)[None]
        return [found if n == decoder.decode.logits else np.zeros(0, np.float32) for n in range(len(outputs))]

    def run(self, entry_index: int, inputs: Sequence[Array]) -> list[Array]:
        return self.play(Sample(entry_index, tuple(inputs), None, ""))

    def tensor(self, subgraph: int, index: int) -> Array:
        """Real values of an activation in the entry that last ran. Use `trace` for called subgraphs."""
        return self._graphs[subgraph].real(index)

    def trace(self, sample: Sample, into_calls: bool = True) -> Iterator[Frame]:
        """Runs one sample. Yields the entry's frame, then one for each run of each subgraph it called.

        LiteRT keeps nothing of a loop's passes, so each call is replayed from the inputs that it had.
        Frames come in ascending order of their steps and paths.
        """
        assert self._keep_tensors or not into_calls
        for step, graph in enumerate(self._steps(sample)):
            frames = islice(self._visit(self._frame(graph, ())), None if into_calls else 1)
            yield from (replace(frame, step=step) for frame in frames) if step else frames

    def _frame(self, graph: Graph, path: tuple[tuple[int, int, int], ...]) -> Frame:
        runnable, subgraph = self.runnable, graph.subgraph
        return Frame(graph, path, runnable.outlines[subgraph].unread, runnable.gains.get(subgraph, {}))

    def _visit(self, frame: Frame) -> Iterator[Frame]:
        yield frame
        for call in self.runnable.outlines[frame.subgraph].calls:
            called = self._reachable(call)
            if all(self.runnable.outlines[subgraph].stands_alone for subgraph in called):
                yield from self._replay(call, frame)
            else:
                self.untraced |= called

    def _reachable(self, call: Call) -> set[int]:
        found, waiting = set(), list(call.subgraphs)
        while waiting:
            if (subgraph := waiting.pop()) not in found:
                found.add(subgraph)
                waiting += [s for inner in self.runnable.outlines[subgraph].calls for s in inner.subgraphs]
        return found

    def _replay(self, call: Call, caller: Frame) -> Iterator[Frame]:
        values = [caller.graph.stored(index) for index in call.inputs]

        def enter(place: int, number: int = 0) -> Frame:
            subgraph = call.subgraphs[place]
            # An interpreter of its own: a calling operator rewires the inputs of the subgraphs it prepares.
            if subgraph not in self._replays:  # XNNPACK would pack all weights again for each composite.
                self._replays[subgraph] = Graph(self._load(call.kind in (*LOOPS, *BRANCHES)), subgraph)
            graph, outline = self._replays[subgraph], self.runnable.outlines[subgraph]
            graph.invoke(outline.inputs, values)
            return self._frame(graph, (*caller.path, (call.operator, number, place)))

        def results(frame: Frame) -> list[Array]:
            return [frame.graph.stored(index) for index in self.runnable.outlines[frame.subgraph].outputs]

        if call.kind in LOOPS:
            number = 0
            while True:
                goes_on = results(condition := enter(0, number))[0].all()
                yield from self._visit(condition)
                if not goes_on:
                    return
                values = results(body := enter(1, number))
                yield from self._visit(body)
                number += 1
        elif call.kind in BRANCHES:
            choice, last = int(values.pop(0).flat[0]), len(call.subgraphs) - 1
            place = int(not choice) if call.kind == "IF" else choice if 0 <= choice < last else last
            yield from self._visit(enter(place))
        else:
            yield from self._visit(enter(0))
