"""The verdict, the viewer of the task, and the browser of samples."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.outputs.browser import SampleStrip
from quantscope.gui.outputs.controls import Controls
from quantscope.gui.outputs.prompt import PromptPanel
from quantscope.gui.outputs.stage import Stage
from quantscope.gui.state.document import Document
from quantscope.gui.state.outputs import Answer
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import (
    Choice,
    ElidedLabel,
    EmptyState,
    Label,
    for_the_window,
    rule,
    set_obstacle,
    tip,
)
from quantscope.gui.widgets.headline import Headline
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.gui.widgets.verdicts import level_of, verdict_lines, verdict_text
from quantscope.quant.base import text
from quantscope.quant.samples.folders import CLIP_SUFFIXES, IMAGE_SUFFIXES
from quantscope.quant.views.parts import View
from quantscope.quant.views.viewer import Note, Survey

_ORDERS = (("worst", "Worst first"), ("changed", "Only changed"), ("file", "In file order"))


class OutputsPage(QWidget):
    layers_wanted = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._outputs = document, document.outputs
        self._listed: tuple[object, ...] = ()  # what the strip was filled from
        self._offered: Survey | None = None  # whose classes can be chosen
        self.verdict, self.controls, self.stage = Headline(), Controls(document), Stage()
        self.summary, self.empty = Label(wraps=True), EmptyState()
        self.strip, self.count = SampleStrip(document.jobs.add()), ElidedLabel(tone="muted")
        self.order, self.of_class = Choice("Order of the samples", _ORDERS), Choice("Class")
        self.follow = QPushButton("Follow through the layers", flat=True)
        self.follow.setToolTip(tip("Shows each layer's error for this sample alone."))
        self.of_class.setMinimumContentsLength(11)
        self.order.setMinimumContentsLength(10)
        self._viewer, self._below = QWidget(), QWidget()
        self.prompt = PromptPanel(self._outputs.continuations)
        summary = hbox(self.summary, margins=(12, 2, 12, 2))
        vbox(summary, self.stage, self.prompt, on=self._viewer, grows=self.stage)
        self._stack = stack(self.empty, self._viewer)
        head = hbox(
            self.order,
            self.of_class,
            self.count,
            self.follow,
            grows=self.count,
            margins=(12, 4, 12, 2),
            spacing=8,
        )
        vbox(rule(), head, hbox(self.strip, margins=(10, 0, 10, 0)), on=self._below)
        vbox(self.verdict, self.controls, self._stack, self._below, on=self, grows=self._stack)
        self.setAcceptDrops(True)

        self.strip.picked.connect(self._outputs.pick)
        self.stage.sample_picked.connect(self._outputs.pick)
        self.stage.class_picked.connect(self._keep_to_class)
        self.controls.wipe.toggled.connect(self._show)
        self.follow.clicked.connect(self._follow_sample)
        for choice in (self.order, self.of_class):
            choice.activated.connect(self._show_first)
        for signal in (self._outputs.changed, document.quality.changed):
            signal.connect(self._show)
        self._outputs.surveying.changed.connect(self._show_count)

    def showEvent(self, _event: QShowEvent) -> None:
        self._outputs.watch(True)

    def hideEvent(self, _event: QHideEvent) -> None:
        self._outputs.watch(False)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """One picture or clip is run at once. Anything else goes on to the window, as data."""
        paths = dialogs.local_files(event.mimeData())
        if (
            self._outputs.answer
            and len(paths) == 1
            and paths[0].suffix.lower() in IMAGE_SUFFIXES + CLIP_SUFFIXES
        ):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self._outputs.drop(dialogs.local_files(event.mimeData())[0])
        event.acceptProposedAction()

    def _show(self) -> None:
        outputs, answer = self._outputs, self._outputs.answer
        if answer and not self.isVisible():
            return
        self._show_verdict()
        self.controls.setVisible(answer is not None)
        self._below.setVisible(answer is not None)
        self._list_samples(answer)
        obstacle = self._document.comparisons.obstacle
        if outputs.failure or obstacle or not answer:
            failed = ("The outputs cannot be shown", text.plain(outputs.failure)) if outputs.failure else None
            self.empty.say(*(obstacle or failed or ("Running both models…", "")))
            self._stack.setCurrentWidget(self.empty)
            self.stage.show_view(View(""), False)
        else:
            self.summary.setText(_summary(answer, outputs.is_stale))
            self.summary.set_tone("muted" if outputs.is_stale else "text")
            self.stage.show_view(answer.view, self.controls.wipe.isChecked())
            self._stack.setCurrentWidget(self._viewer)
        if answer:
            self.controls.show_answer(answer)

    def _show_verdict(self) -> None:
        state, quality = self._document.comparisons, self._document.quality
        if found := state.freshest:
            title, _, rest = verdict_text(found.verdict).partition(". ")
            if not rest and found.verdict.grade != "good" and len(found.verdict.reasons) > 1:
                rest = for_the_window(found.verdict.reasons[1].text)
            self.verdict.say(level_of(found.verdict), title.rstrip(".") + ".", rest)
            self.verdict.setToolTip(tip(*verdict_lines(found.verdict)))
        elif quality.is_interim and quality.result and not (state.other or state.obstacle):
            title = verdict_text(quality.result.verdict).partition(". ")[0].rstrip(".")
            title = f"So far, {title[0].lower()}{title[1:]}."
            self.verdict.say("note", title, "A verdict on the final file follows.")
            self.verdict.setToolTip(tip(quality.staleness))
        else:
            is_coming = state.is_running or (quality.follows and not state.other)
            self.verdict.say(
                "note", "Judging the result…" if is_coming else "Press Compare for a verdict.", ""
            )
            self.verdict.setToolTip("")
            self.verdict.setVisible(
                self._outputs.answer is not None and not state.failure and not state.obstacle
            )

    def _list_samples(self, answer: Answer | None) -> None:
        survey, stored = self._outputs.survey, answer.viewing.stored if answer else None
        if answer and survey and survey is not self._offered:
            kept = self.of_class.currentData()
            self.of_class.set_choices(
                [(None, "Any class"), *((n, answer.viewer.name(n)) for n in survey.classes)]
            )
            self.of_class.show_value(kept if kept in survey.classes else None)
        self._offered = survey
        self.of_class.setVisible(bool(survey and len(survey.classes) > 1))
        set_obstacle(self.order, None if survey else "Not all samples have been run yet.")
        order, of_class = self.order.currentData(), self.of_class.currentData()
        if (listed := (stored, survey, order, of_class)) != self._listed:
            items: list[tuple[int, Note | None]] = [(n, None) for n in range(len(stored or ()))]
            if survey:
                positions = survey.positions.tolist()
                items = [(positions[row], survey.notes[row]) for row in survey.select(order, of_class)]
            self._listed = listed
            self.strip.show_samples(stored, items)
        self._show_count()

    def _show_count(self) -> None:
        outputs, count = self._outputs, len(self.strip.rows.items)
        position = (
            outputs.look.position
            if outputs.look.position is not None
            else outputs.answer.shown.position
            if outputs.answer
            else None
        )
        row = self.strip.show_position(None if outputs.look.dropped else position)
        said = text.counted(count, "sample") if row is None else f"{row + 1:,} of {count:,}"
        if outputs.surveying.is_running:
            said += f". Running all: {outputs.surveying.fraction or 0:.0%}"
        self.count.show_text(said, "Drop a picture or a clip here to run it through both models.")

    def _keep_to_class(self, index: int) -> None:
        if self.of_class.findData(index) >= 0:
            self.of_class.show_value(index)
            self._show_first()

    def _show_first(self) -> None:
        self._list_samples(self._outputs.answer)
        if items := self.strip.rows.items:
            self._outputs.pick(items[0][0])

    def _follow_sample(self) -> None:
        if answer := self._outputs.answer:
            self._outputs.choose(answer.shown)
            self.layers_wanted.emit()


def _summary(answer: Answer, is_stale: bool) -> str:
    name = "" if answer.wanted.look.shows_all else f"{text.elided(answer.shown.sample.name, 40)}: "
    return f"{name}{answer.view.summary}{' (The new result is on its way.)' * is_stale}"
