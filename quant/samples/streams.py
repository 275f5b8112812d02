"""Models that keep a state from frame to frame: which outputs feed which inputs."""

import math
import re
from collections import deque
from collections.abc import Sequence

from quantscope.quant.analysis.entries import Entry, Port
from quantscope.quant.base import text
from quantscope.quant.operators.table import facts_of
from quantscope.quant.samples.request import DataError, Remarks
from quantscope.quant.samples.shapes import picture_axes
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

Loops = tuple[tuple[int, int], ...]  # the places of an output and of the input that it feeds

_STATE_WORDS = {"state", "states", "hidden", "cell", "cache", "memory", "carry", "h", "c", "hx", "cx"}
_DIRECTIONS = {"in", "out", "input", "output", "new", "next", "old", "prev", "initial", "final"}
_MOVES_VALUES = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "PACK", "UNPACK", "CONCATENATION"),
    *("SLICE", "STRIDED_SLICE", "QUANTIZE", "DEQUANTIZE"),
)


def find_port(ports: Sequence[Port], name: str, noun: str = "input or output") -> int:
    """The place of the port with this signature name, tensor name or position from 0."""
    for names in ([port.name for port in ports], [port.tensor_name for port in ports]):
        if name and names.count(name) == 1:
            return names.index(name)
        if name and name in names:
            raise DataError(
                f'More than one {noun} is called "{text.elided(name)}". Give its position from 0.'
            )
    if name.isdecimal() and int(name) < len(ports):
        return int(name)
    known = [port.name for port in ports]
    raise DataError(
        f'The model has no {noun} "{text.elided(name)}"; it has {text.listed(known, 10) or "none"}.'
        + (text.suggestion(name, known) or " Give a name, or a position from 0.")
    )


def find_loops(entries: Sequence[Entry], states: Sequence[tuple[str, str]]) -> dict[int, Loops]:
    """By entry. Each OUTPUT=INPUT holds in every entry that has such a pair."""
    loops: dict[int, Loops] = {}
    for output, fed in states:
        faults = []
        for number, entry in enumerate(entries):
            try:
                loops[number] = _with_loop(entry, loops.get(number, ()), output, fed)
            except DataError as error:
                faults.append(error)
        if len(faults) == len(entries):
            raise faults[0]
    return loops


def _with_loop(entry: Entry, loops: Loops, output: str, fed: str) -> Loops:
    loop = find_port(entry.outputs, output, "output"), find_port(entry.inputs, fed, "input")
    if loop in loops:
        return loops
    source, sink = entry.outputs[loop[0]], entry.inputs[loop[1]]
    # A converter stores placeholders for the sizes of a dynamic output.
    sizes_differ = math.prod(source.shape) != math.prod(sink.shape) and -1 not in source.shape_signature[1:]
    if sizes_differ or source.dtype is not sink.dtype:
        raise DataError(
            f'Output "{text.elided(source.name)}" is {source.shape_text} {source.dtype.label}, so it cannot '
            f'feed input "{text.elided(sink.name)}", which is {sink.shape_text} {sink.dtype.label}.'
        )
    if any(place == loop[1] for _, place in loops):
        raise DataError(f'Two outputs feed input "{text.elided(sink.name)}". Keep one of them.')
    if len(loops) + 1 == len(entry.inputs):
        raise DataError(f'With "{text.elided(sink.name)}" as a state, no input is left for the samples.')
    return (*loops, loop)


def likely_states(model: Model, entry: Entry) -> Loops:
    """Pairs of one shape and type that are named like a state, or wired like one."""
    if len(entry.inputs) < 2:
        return ()
    tensors = model.subgraphs[entry.subgraph].tensors
    outputs = [tensors[port.index] for port in entry.outputs]
    ranked = []
    for fed, sink in enumerate(entry.inputs):
        alike = [
            n for n, port in enumerate(entry.outputs) if (port.shape, port.dtype) == (sink.shape, sink.dtype)
        ]
        steps = _steps_from([tensors[sink.index]]) if alike else {}
        is_named = bool(_STATE_WORDS.intersection(_words(sink.name)))
        for place in alike:
            output = outputs[place]
            is_namesake = is_named and _words(sink.name) == _words(entry.outputs[place].name)
            is_wired = not picture_axes(sink.shape) and _serves_others(output, outputs)
            if is_namesake or (output in steps and (is_wired or (is_named and len(outputs) > 1))):
                rank = not is_namesake, not is_named, not is_wired, steps.get(output, 0)
                ranked.append((*rank, fed == 0, place, fed))  # the frame usually comes first
    # Among states of one shape, such as an LSTM's two, each is nearest to its own successor.
    loops: dict[int, int] = {}
    for *_, place, fed in sorted(ranked):
        if place not in loops and fed not in loops.values() and len(loops) + 1 < len(entry.inputs):
            loops[place] = fed
    return tuple(sorted(loops.items()))


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+|\d+", name.casefold()) if word not in _DIRECTIONS]


def _steps_from(starts: Sequence[Tensor]) -> dict[Tensor, int]:
    """Each tensor that is computed from these, and through how few operators."""
    steps, waiting = dict.fromkeys(starts, 0), deque(starts)
    while waiting:
        tensor = waiting.popleft()
        for result in (result for reader in tensor.consumers for result in reader.outputs):
            if result not in steps:
                steps[result] = steps[tensor] + 1
                waiting.append(result)
    return steps


def _serves_others(output: Tensor, outputs: Sequence[Tensor]) -> bool:
    """A new state also goes into the model's answer. A reconstruction does not, and a mask is a gate."""
    sources, waiting = {output}, [output]
    while waiting:
        operator = waiting.pop().producer
        if operator and operator.kind in ("LOGISTIC", "SOFTMAX"):
            return False
        if operator and operator.kind in _MOVES_VALUES:
            moved = {tensor for tensor in operator.inputs if tensor and tensor.dtype is output.dtype}
            waiting += moved - sources
            sources |= moved
    reached = _steps_from([tensor for tensor in sources if tensor.producer])
    return any(other in reached for other in outputs if other is not output)


def typed_states(entry: Entry, loops: Loops) -> list[str]:
    """Each as OUTPUT=INPUT."""

    def typed(ports: Sequence[Port], place: int) -> str:
        name = ports[place].name
        is_plain = re.fullmatch(r"\w[\w./:-]*", name)
        return name if is_plain and [port.name for port in ports].count(name) == 1 else str(place)

    return [f"{typed(entry.outputs, a)}={typed(entry.inputs, b)}" for a, b in loops]


def state_flags(entry: Entry, loops: Loops) -> str:
    return " ".join(f"--state {pair}" for pair in typed_states(entry, loops))


def unfed_states(model: Model, entry: Entry, loops: Loops) -> str:
    """A sentence about the likely states beyond `loops`; empty if there are none."""
    unfed = tuple(
        (output, fed)
        for output, fed in likely_states(model, entry)
        if not any(output == given[0] or fed == given[1] for given in loops)
    )
    if not unfed:
        return ""
    names = text.listed([entry.inputs[fed].name for _, fed in unfed])
    return (
        f"The model seems to take back its own state through {names}, so rounding errors can pile up from "
        f"frame to frame. Give consecutive frames, and feed the state back ({state_flags(entry, unfed)})."
    )


def remark_on_state(model: Model, entry: Entry, loops: Loops, is_stream: bool, remarks: Remarks) -> None:
    """Says so if the model has a state that these samples leave out of account."""
    if unfed := unfed_states(model, entry, loops):
        remarks.doubt("state-not-fed", unfed)
    if is_stream:
        return
    subgraphs = _subgraphs_run(model, entry)
    advice = "If the samples are consecutive frames, run them as a stream (--stream)."
    operators = [operator for graph in subgraphs for operator in graph.operators]
    if any(map(_reads_state, operators)) and any(op.kind == "ASSIGN_VARIABLE" for op in operators):
        remarks.doubt(
            "state-not-fed", f"The model keeps a state in variables, but each sample starts afresh. {advice}"
        )
    elif any(tensor.is_variable for graph in subgraphs for tensor in graph.tensors):
        remarks.notes.append(f"The model's recurrent layers start afresh for each sample. {advice}")


def _reads_state(operator: Operator) -> bool:
    """A variable that serves as a layer's weight or bias changes by training, not from frame to frame."""
    return operator.kind == "READ_VARIABLE" and not any(
        facts_of(reader).weights and tensor is not reader.input(0)
        for tensor in operator.outputs
        for reader in tensor.consumers
    )


def _subgraphs_run(model: Model, entry: Entry) -> list[Subgraph]:
    """For every sample, so not the one that gives the variables their first values."""
    found = [entry.subgraph]
    for index in found:
        for operator in model.subgraphs[index].operators:
            called = set() if operator.kind == "CALL_ONCE" else set(operator.called_subgraphs.values())
            found += [n for n in called if n not in found and 0 <= n < len(model.subgraphs)]
    return [model.subgraphs[index] for index in found]
