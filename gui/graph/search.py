"""Finds operators by kind and tensors by name, in every subgraph."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLabel

from quantscope.gui.graph import families
from quantscope.gui.graph.marks import Item
from quantscope.gui.graph.toolbar import SearchField
from quantscope.gui.state.jobs import Job
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.schema.model import Model, Tensor


def find(model: Model, query: str, progress: Progress = SILENT) -> list[Item]:
    """What holds every word of the query, in any case, in execution order. No character is special."""
    words = query.casefold().split()
    if not words:
        return []

    def holds(name: str) -> bool:
        folded = name.casefold()
        return all(word in folded for word in words)

    found: list[Item] = []
    seen: set[Tensor | None] = {None}
    kinds: dict[str, bool] = {}

    def look_at(tensors: list[Tensor] | list[Tensor | None]) -> None:
        for tensor in tensors:
            if tensor and tensor not in seen:
                seen.add(tensor)
                if holds(text.plain(tensor.label)) or holds(signed.get(tensor, "")):
                    found.append(tensor)

    signed = {tensor: name for s in model.signatures for name, tensor in (*s.inputs, *s.outputs)}
    for subgraph in model.own_subgraphs():
        look_at(subgraph.inputs)
        for operator in subgraph.operators:
            progress.check()
            if operator.label not in kinds:
                kinds[operator.label] = holds(f"{operator.label} {families.title(operator)}")
            if kinds[operator.label]:
                found.append(operator)
            look_at([*operator.inputs, *operator.outputs])
        look_at(subgraph.outputs)
    return found


class Finder(QObject):
    """Searches as the user types, and steps through the matches."""

    changed = Signal()
    reached = Signal(object)

    def __init__(self, field: SearchField, count: QLabel, job: Job) -> None:
        super().__init__(field)
        self.found: list[Item] = []
        self._field, self._count = field, count
        self._model: Model | None = None
        self._current: int | None = None
        self._steps_owed = 0  # asked for before the search had ended
        self._job = job
        field.textChanged.connect(self._search)
        field.stepped.connect(self._step)

    def set_model(self, model: Model | None) -> None:
        self._model = model
        self._field.setEnabled(model is not None)
        self._field.clear()
        self._search("")

    def _search(self, query: str) -> None:
        self._steps_owed = 0
        if self._model and query.strip():
            self._job.start(partial(find, self._model, query), self._take)
        else:
            self._job.drop()
            self._take([])

    def _take(self, found: list[Item]) -> None:
        self.found, self._current = found, None
        self._count.setText(f"{len(found):,} found" if self._field.text().strip() else "")
        self.changed.emit()
        steps, self._steps_owed = self._steps_owed, 0
        self._advance(steps)

    def _step(self, steps: int) -> None:
        if self._job.is_running:
            self._steps_owed += steps
        else:
            self._advance(steps)

    def _advance(self, steps: int) -> None:
        if steps and self.found:
            start = self._current if self._current is not None else -1 if steps > 0 else 0
            self._current = (start + steps) % len(self.found)
            self._count.setText(f"{self._current + 1:,} of {len(self.found):,}")
            self.reached.emit(self.found[self._current])
