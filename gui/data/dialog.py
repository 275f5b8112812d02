"""Add data: describes samples, shows what the model would receive, and hands them to the document."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QWidget,
)

from quantscope.gui.data.form import DataForm, button
from quantscope.gui.data.preview import Glimpse, SamplePreview, inputs_text, preview_samples
from quantscope.gui.data.scalings import scaling_parts
from quantscope.gui.outputs.prose import ProseView
from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.sample_sets import USES, SampleSet, Use
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import (
    ElidedLabel,
    Label,
    ProgressBar,
    for_the_window,
    set_obstacle,
    tip,
)
from quantscope.gui.widgets.cards import Card, CardGrid, Drawing, Sheet, line, remark
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.base import text
from quantscope.quant.pipeline.scalings import Scalings, scalings_beside, scalings_for
from quantscope.quant.samples.request import (
    DataError,
    DataRequest,
    LabelColumnNeeded,
    NormalisationNeeded,
    TokenizerNeeded,
)
from quantscope.quant.samples.sample import Samples
from quantscope.quant.views.parts import Prose

_TYPING_MS = 200
_CHARACTERS_A_LINE, _MOST_LINES = 70, 6
_PURPOSES: dict[Use, str] = {
    "calibration": "Sets activation ranges and guides rounding, so it changes the exported file.\n"
    "The full integer modes and Tune need it. A few hundred typical inputs will do.",
    "evaluation": "Judges the result. It never changes the exported file.\n"
    "Tick it alone for a test set, or when you only want a verdict.",
}
_FORMATS = "Add or drop .npy, .npz or .csv files, text, images or sound clips, or a folder or .zip of them."


class DataDialog(QDialog):
    def __init__(self, document: Document, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        model = document.model
        assert model is not None
        self._document, self._model, self._sets = document, model, document.sample_sets
        self._job = self._sets.previewing
        self._ready: tuple[DataRequest, Samples] | None = None
        self._changing: tuple[Use, ...] = ()
        self._tried: DataRequest | None = None
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self.setWindowTitle("Add data")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)

        self.form = DataForm(model, dialogs.folder_for(document.path))
        self.uses = {use: QCheckBox(f"Use for {use}") for use in USES}
        self.sheet, self.consequence = Sheet("Preview"), ElidedLabel(tone="muted")
        self.bar = ProgressBar("Checking the samples", 120)
        self.buttons = QDialogButtonBox()
        self.buttons.addButton("Close", QDialogButtonBox.ButtonRole.RejectRole)
        self.use = self.buttons.addButton("Use these samples", QDialogButtonBox.ButtonRole.AcceptRole)
        self.use.setDefault(True)
        self.held = Card()
        self._held_rows: list[QWidget] = []
        self._lay_out()

        taken = {use for held in self._sets.in_use for use in held.uses}
        for use, box in self.uses.items():
            box.setToolTip(tip(_PURPOSES[use]))
            box.setChecked(use not in taken or (len(taken) == len(USES) and use == "evaluation"))
            box.toggled.connect(self._show_consequence)
        if earlier := next(filter(None, (held.request for held in self._sets.in_use)), None):
            self.form.show_reading(earlier)
        self.form.changed.connect(self._edited)
        self._typing.timeout.connect(self._try)
        self._job.changed.connect(self._show_progress)
        self.buttons.accepted.connect(self._put_to_use)
        self.buttons.rejected.connect(self.reject)
        document.model_changed.connect(self.reject)
        document.samples_changed.connect(self._show_held)
        self._show_held()
        self._try()
        self.resize(960, 650)

    def _lay_out(self) -> None:
        self.form.setFixedWidth(max(310, self.form.minimumSizeHint().width()))
        left = vbox(self.form, *self.uses.values(), grows=self.form, spacing=6)
        left.insertSpacing(1, 8)
        title = Label("What the model receives", bold=True)
        inputs = Label(inputs_text(self._model), "muted", wraps=True)
        right = vbox(
            hbox(title, self.bar, grows=title, spacing=6), inputs, self.sheet, grows=self.sheet, spacing=6
        )
        middle = hbox(left, right, grows=right, spacing=18)
        foot = hbox(self.consequence, self.buttons, grows=self.consequence, spacing=12)
        vbox(self.held, middle, foot, on=self, grows=middle, margins=(16, 14, 16, 14), spacing=12)

    @property
    def chosen_uses(self) -> list[Use]:
        return [use for use, box in self.uses.items() if box.isChecked()]

    def done(self, result: int) -> None:
        self._typing.stop()
        self._job.drop()
        super().done(result)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dialogs.local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.form.add(dialogs.local_files(event.mimeData()))

    def _edited(self) -> None:
        self._job.drop()
        self._ready = None
        self._typing.start()
        self._show_consequence()

    def _try(self) -> None:
        try:
            self._tried = request = self.form.request()
        except DataError as error:
            return self._show_failure(error)
        held = self._document.evaluation_samples or self._document.calibration_samples
        work = partial(preview_samples, self._model, request, held)
        self._job.start(work, partial(self._show_preview, request), self._show_failure)

    def _show_progress(self) -> None:
        self.bar.setVisible(self._job.is_running)
        self.bar.show_fraction(self._job.fraction)

    def _show_failure(self, error: Exception) -> None:
        if isinstance(error, NormalisationNeeded):
            why = "The model does not say, and a guess would spoil every figure. Choose a scaling, or type "
            self._ask("How were pixels scaled in training?", f"{why}the mean and std.", self.form.scaling)
            self._try_scalings(scalings_for, self._tried, 1)
        elif isinstance(error, TokenizerNeeded):
            self._ask("Which tokenizer does the model use?", for_the_window(str(error)), self.form.tokenizer)
        elif isinstance(error, LabelColumnNeeded):
            self.form.offer_columns(error.columns)
            why = f"Several could: {text.listed(error.columns, 10)}. Choose one under Column."
            self._ask("Which column holds the classes?", why, self.form.column)
        else:
            said = text.plain(failure_message(error))
            lines = [said]
            if self.form.suggest.isEnabled() and not self.form.states.text():
                lines.append("If the model takes back its own state, press Suggest, beside State.")
            self.sheet.show_parts([remark("error", "These samples cannot be used", *lines)])

    def _show_preview(self, request: DataRequest | None, preview: SamplePreview) -> None:
        samples = preview.samples
        if request:
            self._ready = request, samples
            parts = [remark(None, text.plain(samples.description), *map(for_the_window, samples.notes))]
            parts += [remark("warning", "", for_the_window(said)) for said in samples.warnings]
        elif not samples.is_synthetic:
            parts = [remark(None, f"In use: {text.plain(samples.description)}", _FORMATS)]
        else:
            stand_in = "Without data, seeded synthetic inputs such as these are used."
            parts = [remark("accent", "No files yet", _FORMATS, stand_in)]
        cards = CardGrid([_card(glimpse) for glimpse in preview.glimpses], 124)
        self.sheet.show_parts([*parts, *map(_tokens, preview.texts), cards])
        self._show_consequence()
        if request:
            self._try_scalings(scalings_beside, samples, len(parts))

    def _try_scalings(self, survey: Callable[..., Scalings], given: object, place: int) -> None:
        def show(found: Scalings) -> None:
            self.sheet.insert_parts(place, scaling_parts(found, self.form.show_scaling))

        def apologise(error: Exception) -> None:
            said = f"The usual scalings could not be tried. {text.plain(failure_message(error))}"
            self.sheet.insert_parts(place, [Label(said, "muted", wraps=True)])

        document = self._document
        self._job.start(partial(survey, document.statistics, given, document.task), show, apologise)

    def _ask(self, title: str, why: str, field: QWidget) -> None:
        if self.focusWidget() not in (self.form.labels, self.form.mean, self.form.std, self.form.tokenizer):
            field.setFocus()
        self.sheet.show_parts([remark("accent", title, why)])

    def _show_consequence(self) -> None:
        uses = self.chosen_uses
        obstacle = None if uses else "Tick calibration, evaluation or both."
        set_obstacle(self.use, obstacle if self._ready else "Add samples that fit the model.")
        taken = [use for held in self._sets.in_use for use in held.uses if use in uses]
        replaced = [use for use in taken if use not in self._changing]
        given_up = [use for use in self._changing if use not in uses]
        if replaced and self._ready:
            obstacle = f"This replaces the {' and '.join(replaced)} samples."
        elif uses and given_up:
            obstacle = f"These samples will no longer be used for {given_up[0]}."
        elif len(uses) == len(USES) and self._ready:
            obstacle = "A quarter of them is held out to judge the result."
        self.consequence.show_text(obstacle or "")

    def _show_held(self) -> None:
        for row in self._held_rows:
            row.hide()
            row.deleteLater()
        self._held_rows = [self._held_row(held) for held in self._sets.in_use]
        for row in self._held_rows:
            self.held.column.addWidget(row)
        self.held.setVisible(bool(self._held_rows))
        self._show_consequence()

    def _held_row(self, held: SampleSet) -> QWidget:
        row, uses = QWidget(), " and ".join(held.uses)
        title = Label(uses.capitalize(), bold=True)
        title.setMinimumWidth(title.fontMetrics().horizontalAdvance("Calibration") + 12)
        description = line(held.samples.description, "muted")
        layout = hbox(title, description, on=row, grows=description, spacing=6)
        change, remove = button("Change"), button("Remove")
        change.setEnabled(held.request is not None)
        for control, act in ((change, self._change), (remove, self._remove)):
            control.setAccessibleName(f"{control.text()} the {uses} samples")
            control.clicked.connect(partial(act, held))
            layout.addWidget(control)
        return row

    def _change(self, held: SampleSet) -> None:
        assert held.request is not None
        self._changing = held.uses
        for use, box in self.uses.items():
            box.setChecked(use in held.uses)
        self.form.show_request(held.request)

    def _remove(self, held: SampleSet) -> None:
        self._changing = tuple(use for use in self._changing if use not in held.uses)
        self._sets.remove(held.uses)
        self._edited()

    def _put_to_use(self) -> None:
        if self._ready:
            self._sets.put(self.chosen_uses, *self._ready, instead_of=self._changing)
            self.accept()


def ask_for_data(document: Document, parent: QWidget, paths: Sequence[Path] = ()) -> None:
    if document.model is None:
        return document.tell("note", "Open a model first, then add samples for it.")
    if document.model.format != "tflite":
        return document.tell("note", "LiteRT does not run frozen graphs, so they take no samples.")
    dialog = next((d for d in parent.findChildren(DataDialog) if d.isVisible()), None)
    dialog = dialog or DataDialog(document, parent)
    if paths:
        dialog.form.add(paths)
    dialog.open()


def _tokens(part: Prose) -> ProseView:
    view = ProseView()
    view.show_part(part)
    lines = 1 + sum(len(span.text) for span in part.spans) // _CHARACTERS_A_LINE
    view.setFixedHeight((min(lines, _MOST_LINES) + 2) * view.fontMetrics().lineSpacing())
    return view


def _card(glimpse: Glimpse) -> Card:
    card = Card(8)
    card.column.setSpacing(0)
    card.column.addWidget(Drawing(glimpse.picture, glimpse.curve, 96))
    card.column.addWidget(line(glimpse.title, bold=True, scale=0.9))
    for words in glimpse.lines:
        card.column.addWidget(line(words, "muted", scale=0.9))
    card.column.addStretch()
    return card
