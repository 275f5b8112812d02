"""The card that says what the model is: its task, its inputs and outputs, and its size in three ways."""

from collections.abc import Sequence

from PySide6.QtWidgets import QSizePolicy, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import ElidedLabel, Label, tip
from quantscope.gui.widgets.cards import Card
from quantscope.gui.widgets.layouts import grid_of, hbox, vbox
from quantscope.quant.analysis.entries import Entry, Port, entry_points
from quantscope.quant.analysis.size import model_size
from quantscope.quant.base import text
from quantscope.quant.metrics.request import INFERRED
from quantscope.quant.report.provenance import provenance_facts

_TASKS = {
    "classes": "Classifier",
    "scores": "Scores with a threshold",
    "boxes": "Detector",
    "mask": "Segmenter",
    "values": "Regression",
    "embedding": "Embedding",
    "signal": "Picture, sound or spectrum",
    "tokens": "Language model",
}
_MOST_PORTS, _MOST_IN_LINE = 12, 3


class Figure(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.value, self.title = Label(bold=True, scale=1.25), Label(title, "muted", scale=0.92)
        vbox(None, self.value, self.title, None, on=self)

    def say(self, value: str, more: str = "") -> None:
        self.value.setText(value)
        self.setToolTip(tip(more))


class SummaryCard(Card):
    def __init__(self, document: Document) -> None:
        super().__init__(margin=10)
        self._document = document
        self.task = ElidedLabel(bold=True, scale=1.1)
        self.inputs, self.outputs = ElidedLabel(), ElidedLabel()
        self.parameters, self.work, self.bytes = Figure("parameters"), Figure("MACs"), Figure("on disk")
        facts = grid_of(grows=1, spacing=(8, 1))
        facts.addWidget(self.task, 0, 0, 1, 2)
        for row, (title, ports) in enumerate((("In", self.inputs), ("Out", self.outputs)), 1):
            facts.addWidget(Label(title, "muted"), row, 0)
            facts.addWidget(ports, row, 1)
        self._origin_title, self.origin = Label("By", "muted"), ElidedLabel()
        facts.addWidget(self._origin_title, 3, 0)
        facts.addWidget(self.origin, 3, 1)
        for label in (self.task, self.inputs, self.outputs, self.origin):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        figures = hbox(self.parameters, self.work, self.bytes, spacing=20)
        self.row = hbox(facts, figures, grows=facts, spacing=10)
        self.column.addLayout(self.row)

        document.overview.work_changed.connect(self._show_model)
        document.quality.changed.connect(self._show_task)
        self._show_model()

    def _show_model(self) -> None:
        model, overview = self._document.model, self._document.overview
        if not model:
            return
        entries, work = entry_points(model), overview.work
        self.inputs.show_text(*_ports(entries, [entry.inputs for entry in entries]))
        self.outputs.show_text(*_ports(entries, [entry.outputs for entry in entries]))
        origin = list(provenance_facts(model))
        self.origin.show_text(
            "  ·  ".join(fact for _, fact in origin[:3:2]), "\n".join(map(": ".join, origin))
        )
        for label in (self._origin_title, self.origin):
            label.setVisible(bool(origin))
        self.bytes.say(text.size(model_size(model)), f"{model_size(model):,} bytes")
        self.parameters.say(text.amount(overview.parameters) if work else "…", f"{overview.parameters:,}")
        counted = "Multiply-accumulates for a batch of one. A loop's body counts once."
        self.work.say(work.text if work else "…", f"{counted}\n{work.note if work else ''}".strip())
        self.work.title.setText(
            "MACs, for one size" if work and work.basis == "litert" and work.note else "MACs"
        )
        self._show_task()

    def _show_task(self) -> None:
        """The task is that of the status bar's verdict, so the two cannot disagree."""
        model, quality = self._document.model, self._document.quality
        if not model:
            return
        figures = quality.result.verdict.figures if quality.result else ()
        metrics = [figure.metric for figure in figures if not figure.metric.is_guard]
        tasks = " and ".join(dict.fromkeys(_TASKS.get(metric.kind, metric.kind) for metric in metrics))
        reasons = [f'"{text.elided(m.output, 40)}" is taken for {m.kind}, since {m.why}.' for m in metrics]
        operators = text.counted(sum(len(each.operators) for each in model.own_subgraphs()), "operator")
        what = tasks.capitalize() or ("Frozen graph" if model.format == "graphdef" else "Model")
        if quality.result and quality.result.synthetic and self._document.task == INFERRED:
            # These two go by little more than the shape, and noise hides what the values would show.
            guesses = {_TASKS["values"]: "Task unclear without data", _TASKS["signal"]: f"{what}, at a guess"}
            what = guesses.get(tasks, what)
            reasons.insert(0, "Inferred from the file and from synthetic inputs. Real samples tell more.")
        unknown = quality.failure_text or "The task is known once the model has been run."
        self.task.show_text(f"{what}  ·  {operators}", "\n".join(reasons[:_MOST_PORTS]) or unknown)


def _ports(entries: Sequence[Entry], ports: Sequence[Sequence[Port]]) -> tuple[str, str]:
    """A line for the first signature, and a list of all for its tooltip."""
    first = ports[0]
    if len(first) == 1:
        line = f"{first[0].shape_text} {first[0].dtype.label}  ·  {text.elided(first[0].name)}"
    else:
        # Some files store no shapes for their outputs.
        named = [
            f"{port.shape_text} {port.dtype.label}" if port.shape else text.elided(port.name, 24)
            for port in first
        ]
        line = (
            text.counted(len(first), "tensor") if len(first) > _MOST_IN_LINE else ", ".join(named) or "none"
        )
    lines = [
        f"{text.elided(entry.key or '') + ': ' if len(entries) > 1 else ''}"
        f"{text.elided(port.name)}  {port.shape_text} {port.dtype.label}"
        for entry, some in zip(entries, ports, strict=True)
        for port in some
    ]
    lines[_MOST_PORTS:] = [f"and {len(lines) - _MOST_PORTS:,} more"] * (len(lines) > _MOST_PORTS)
    return line + (f"  (first of {len(entries)} signatures)" if len(entries) > 1 else ""), "\n".join(lines)
