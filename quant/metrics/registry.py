"""The tasks, and which output does which."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from quantscope.quant.analysis.outputs import OutputFacts
from quantscope.quant.base import text
from quantscope.quant.metrics.box_layouts import layout_of
from quantscope.quant.metrics.boxes import Boxes
from quantscope.quant.metrics.classes import Classes
from quantscope.quant.metrics.embedding import Embedding
from quantscope.quant.metrics.hidden_logits import logit_guards
from quantscope.quant.metrics.mask import Mask
from quantscope.quant.metrics.metric import Metric
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.request import BoxRequest, TaskError, TaskRequest
from quantscope.quant.metrics.scores import Scores
from quantscope.quant.metrics.signal import Signal
from quantscope.quant.metrics.tokens import Tokens
from quantscope.quant.metrics.values import Values
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.streams import find_port

# Each in turn takes the outputs that it recognises. The last takes any.
_IN_ORDER: tuple[type[Metric], ...] = (Tokens, Boxes, Mask, Signal, Scores, Classes, Embedding, Values)
METRICS = {metric.kind: metric for metric in _IN_ORDER}
AUTO = "auto"
Asked = dict[tuple[int, int] | None, str]  # by entry and place; None for all that fit


def resolve(request: TaskRequest, facts: Sequence[OutputFacts]) -> Asked:
    """Checks the request before any work is spent on it."""
    asked: Asked = {}
    for name, kind in request.kinds:
        if kind != AUTO and kind not in METRICS:
            known = [AUTO, *sorted(METRICS)]
            raise TaskError(
                f'"{text.elided(kind)}" is not a task; there are '
                f"{', '.join(known)}.{text.suggestion(kind, known)}"
            )
        for key in [None] if name is None else _outputs_called(name, facts):
            if asked.setdefault(key, kind) != kind:
                whose = "the model" if name is None else f'output "{text.elided(name)}"'
                raise TaskError(
                    f"Two tasks are given for {whose}. Name an output for each (--task OUTPUT=KIND)."
                )
    return asked


def _outputs_called(name: str, facts: Sequence[OutputFacts]) -> list[tuple[int, int]]:
    found, faults = [], []
    for entry in dict.fromkeys(fact.entry for fact in facts):
        try:
            found.append((entry, find_port([f.port for f in facts if f.entry == entry], name, "output")))
        except DataError as error:
            faults.append(error)
    if faults and not found:
        raise TaskError(str(faults[0]))
    return found


def recognise(outputs: Sequence[Observed], asked: Asked, request: TaskRequest) -> tuple[Metric, ...]:
    found = [
        metric
        for entry in dict.fromkeys(output.facts.entry for output in outputs)
        for metric in _of_entry(
            [output for output in outputs if output.facts.entry == entry], asked, request.boxes
        )
    ]
    if outputs and (kind := asked.get(None, AUTO)) != AUTO and all(metric.kind != kind for metric in found):
        raise TaskError(_misfit(outputs, kind))
    found = [metric.read_as(request.boxes) if isinstance(metric, Boxes) else metric for metric in found]
    return tuple(replace(metric, threshold=request.threshold or metric.threshold) for metric in found)


def _of_entry(outputs: list[Observed], asked: Asked, roles: BoxRequest) -> Iterator[Metric]:
    named = {o: asked[key] for o in outputs if (key := (o.facts.entry, o.facts.place)) in asked}
    free = list(outputs)

    def take(kind: str, offered: list[Observed], is_asked: bool) -> list[Metric]:
        metrics = list(METRICS[kind].recognise(offered, is_asked))
        free[:] = [o for o in free if all(o.facts.place not in metric.places for metric in metrics)]
        return metrics

    by_place = {output.facts.place: output for output in outputs}
    if roles.boxes in by_place and roles.scores in by_place:
        boxes, scores = by_place[roles.boxes], by_place[roles.scores]
        if not (found := layout_of(boxes, scores, outputs)):
            raise TaskError(_misfit([boxes, scores], Boxes.kind))
        free[:] = [output for output in free if output not in found.outputs]
        yield Boxes.of(found)
    for kind in dict.fromkeys(kind for kind in named.values() if kind != AUTO):
        wanted = [output for output in free if named.get(output) == kind]
        # A detector's boxes bring their scores along.
        yield from take(
            kind, [o for o in free if o in wanted or (kind == Boxes.kind and o not in named)], True
        )
        if left := [output for output in wanted if output in free]:
            raise TaskError(_misfit(left, kind))
    if (kind := asked.get(None, AUTO)) != AUTO:
        yield from take(kind, [output for output in free if output not in named], True)
    for kind in METRICS:
        yield from (inferred := take(kind, list(free), False))
        yield from logit_guards(inferred, outputs)


def _misfit(outputs: Sequence[Observed], kind: str) -> str:
    shapes = [f"{o.facts.port.name} ({'×'.join(map(str, o.values.shape[1:])) or 'scalar'})" for o in outputs]
    needs = (
        " A detector gives rows of four coordinates, with their scores after them or in another output."
        if kind == Boxes.kind
        else ""
    )
    return f"{text.listed(shapes)} cannot be read as {kind}.{needs} Choose another task (--task)."
