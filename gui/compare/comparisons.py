"""The document's full comparison: what it is against, its result, and the work that makes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from quantscope.gui.compare.question import Question
from quantscope.gui.document import Document
from quantscope.gui.graph.figures import error_overlays
from quantscope.gui.graph.marks import NumericOverlay
from quantscope.quant.measure.comparison import Comparison
from quantscope.quant.measure.worker import Worker
from quantscope.quant.progress import Progress
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.output import write_text


@dataclass(frozen=True, eq=False)
class Result:
    question: Question
    comparison: Comparison
    operators: list[Operator]  # of the original, one for each of the comparison's layers
    places: dict[Operator, int]
    ranking: list[int]  # places, from the layer that adds the most error
    overlays: list[NumericOverlay]

    def place_of(self, item: Tensor | Operator | None) -> int | None:
        """An activation belongs to the layer that makes it, and a weight to the first that reads it."""
        if isinstance(item, Tensor):
            around = [item.producer, *item.consumers]
            around += [then for reader in item.consumers for t in reader.outputs for then in t.consumers]
            item = next((operator for operator in around if operator in self.places), None)
        return self.places.get(item) if item else None


class Comparisons(QObject):
    changed = Signal()

    @staticmethod
    def of(document: Document) -> "Comparisons":
        return document.findChild(Comparisons) or Comparisons(document)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.other = document.other  # None compares with the recipe's result
        self.result: Result | None = None
        self.failure: str | None = None
        self.asked: Question | None = None  # last, whatever came of it
        self._awaits_preview = False
        self.job, self._saving = document.jobs.add("Comparing"), document.jobs.add("Saving the report")
        self.job.cancelled.connect(self.changed)
        document.model_changed.connect(self._forget)
        document.other_changed.connect(self._follow_other)
        for signal in (document.preview_changed, document.samples_changed):
            signal.connect(self._follow_question)

    @property
    def question(self) -> Question | None:
        return Question.of(self._document, self.other)

    @property
    def is_running(self) -> bool:
        return self._awaits_preview or self.job.is_running

    @property
    def staleness(self) -> str:
        """Why the result is stale; empty if it is not."""
        question = self.question
        return question.change_since(self.result.question) if question and self.result else ""

    @property
    def obstacle(self) -> tuple[str, str] | None:
        """Why no comparison can be made, as a title and a sentence."""
        question = self.question
        if question is None:
            return "No model is open", "Open a model to compare it with its quantized form."
        if not question.can_run:
            return "LiteRT does not run frozen graphs", "The two graphs can still be seen side by side."
        if not self.other and self._document.preview_error:
            return "The recipe has no result yet", self._document.preview_error
        return None

    def compare_with(self, other: Model | None) -> None:
        if other is not self.other:
            self.other = other
            self._forget()

    def run(self) -> None:
        """With the recipe's result, it starts as soon as that is there."""
        self.failure, self._awaits_preview = None, False
        question = self.question
        if question and not self.obstacle:
            self.asked, preview = question, self._document.current_preview
            if self.other:
                self.job.start(partial(_measure, question, self.other, {}), self._take, self._fail)
            elif preview:
                work = partial(_measure, question, preview.result.model, preview.result.tensors)
                self.job.start(work, self._take, self._fail)
            else:
                self.job.drop()
                self._awaits_preview = True
        self.changed.emit()

    def cancel(self) -> None:
        self._awaits_preview = False
        self.job.drop()
        self.changed.emit()

    def save_report(self, path: Path) -> None:
        if self.result:
            work = partial(_save, self.result, path)
            self._saving.start(work, lambda _: self._document.tell("done", f"Saved the report as {path}."))

    def _forget(self) -> None:
        self._document.jobs.free_later(self.result)
        self.result = self.failure = self.asked = None
        self.cancel()

    def _follow_other(self) -> None:
        self.compare_with(self._document.other)
        self.changed.emit()

    def _follow_question(self) -> None:
        if self._awaits_preview:
            return self.run()
        if self.asked != self.question:
            self.failure = None
        self.changed.emit()

    def _take(self, result: Result) -> None:
        self.result = result
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.failure = message
        self.changed.emit()


def _measure(question: Question, other: Model, known: Mapping[Tensor, Tensor], progress: Progress) -> Result:
    from quantscope.quant.measure.compare import SYNTHETIC_SAMPLES, compare  # kept out of the launch

    model = question.model
    samples = question.samples or synthetic_samples(model, SYNTHETIC_SAMPLES)
    with Worker(progress) as worker:
        comparison = compare(model, other, samples, worker, tensor_map=known)
    layers = comparison.layers
    operators = [model.subgraphs[layer.operator[0]].operators[layer.operator[1]] for layer in layers]
    rank = {layer: number for number, layer in enumerate(comparison.worst_layers)}
    return Result(
        question,
        comparison,
        operators,
        {operator: place for place, operator in enumerate(operators)},
        sorted(range(len(layers)), key=lambda place: rank.get(layers[place], len(rank))),
        error_overlays(model, comparison),
    )


def _save(result: Result, path: Path, _progress: Progress) -> None:
    from quantscope.quant.measure.report import html_report

    for model in (result.question.model, result.question.other):
        if model and model.file and path.resolve() == model.file.path.resolve():
            raise QuantscopeError(f"{path} is one of the models, which are never replaced.")
    write_text(path, html_report(result.comparison))
