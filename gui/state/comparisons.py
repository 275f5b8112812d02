"""The document's full comparison: what it is against, its result, and the work that makes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from quantscope.gui.graph.figures import error_overlays
from quantscope.gui.graph.marks import NumericOverlay
from quantscope.gui.state.document import Document
from quantscope.gui.state.measurement import Inquiry
from quantscope.gui.state.request import Question
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.synthetic import synthetic_samples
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


class Comparisons(Inquiry[Result]):
    @staticmethod
    def of(document: Document) -> "Comparisons":
        return document.findChild(Comparisons) or Comparisons(document)

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Comparing")
        self.other = document.other  # None compares with the recipe's result
        self._saving = document.jobs.add("Saving the report")
        document.other_changed.connect(self._follow_other)

    @property
    def question(self) -> Question | None:
        return Question.of(self._document, self.other)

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

    def save_report(self, path: Path) -> None:
        if self.result:
            work = partial(_save, self.result, path)
            self._saving.start(work, lambda _: self._document.tell("done", f"Saved the report as {path}."))

    def _work(self, question: Question) -> Callable[[Progress], Result]:
        if question.other:
            return partial(_measure, question, question.other, {})
        assert self._document.preview
        result = self._document.preview.result
        return partial(_measure, question, result.model, result.tensors)

    def _follow_other(self) -> None:
        self.compare_with(self._document.other)
        self.changed.emit()


def _measure(question: Question, other: Model, known: Mapping[Tensor, Tensor], progress: Progress) -> Result:
    from quantscope.quant.comparison.compare import compare
    from quantscope.quant.pipeline.compare import SYNTHETIC_SAMPLES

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
    from quantscope.quant.report.html import html_report

    model, other = result.question.model, result.question.other
    # The dialog has asked about replacing it.
    check_output(model, path, force=True, other_inputs=[other.file.path] if other and other.file else [])
    write_text(path, html_report(result.comparison))
