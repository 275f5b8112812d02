"""The row above a viewer: which output, its task and threshold, and how it is shown."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QMenu, QPushButton, QSlider, QWidget

from quantscope.gui.outputs.task_form import TaskForm
from quantscope.gui.state.document import Document
from quantscope.gui.state.outputs import Answer
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import Choice, Label, having, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text
from quantscope.quant.views.parts import Pictures, Saveable
from quantscope.quant.views.saving import save, suffix_of

_SETTLE_MS = 500


class Controls(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._outputs = document, document.outputs
        self._saving = document.jobs.add("Saving the output")
        self.one, self.all = (
            having(QPushButton(title), checkable=True, objectName="segment")
            for title in ("This sample", "All samples")
        )
        self.output, self.choice = Choice("Output"), Choice("What is shown")
        self.task, self.form = QPushButton(flat=True), TaskForm(document, self)
        self.threshold, self._level = (
            QSlider(Qt.Orientation.Horizontal),
            Label(tone="muted"),
        )
        self.wipe, self.save = QCheckBox("Wipe"), QPushButton("Save", flat=True)
        self._menu, self._settling = QMenu(self), QTimer(self, singleShot=True, interval=_SETTLE_MS)
        scope = QButtonGroup(self)
        for button in (self.one, self.all):
            scope.addButton(button)
        self.save.setMenu(self._menu)
        self.threshold.setAccessibleName("Threshold")
        self.threshold.setRange(1, 99)
        self.threshold.setMinimumWidth(50)
        self.threshold.setMaximumWidth(120)
        self.task.setToolTip(tip("Says why, and lets you choose another task."))
        self.wipe.setToolTip(tip("Lays the two over each other. Drag the line between them."))
        for choice in (self.output, self.choice):
            choice.setMinimumContentsLength(10)
        views = hbox(self.one, self.all, spacing=2)
        parts = self.output, self.task, self._level, self.threshold, None, self.choice, self.wipe, self.save
        hbox(views, *parts, on=self, margins=(12, 4, 12, 2), spacing=8)

        self.one.clicked.connect(lambda: self._outputs.look_at(shows_all=False, choice=None))
        self.all.clicked.connect(lambda: self._outputs.look_at(shows_all=True, choice=None))
        self.output.activated.connect(self._choose_output)
        self.choice.activated.connect(lambda place: self._outputs.look_at(choice=place))
        self.task.clicked.connect(self._open_form)
        self.threshold.valueChanged.connect(self._try_threshold)
        self.threshold.sliderReleased.connect(self._set_threshold)
        self._settling.timeout.connect(self._set_threshold)
        self._menu.aboutToShow.connect(self._offer_files)

    def show_answer(self, answer: Answer) -> None:
        look, view, viewers, metric = (
            self._outputs.look,
            answer.view,
            answer.viewing.viewers,
            answer.viewer.metric,
        )
        (self.all if look.shows_all else self.one).setChecked(True)
        _offer(
            self.output,
            [text.elided(viewer.metric.output, 40) for viewer in viewers],
            viewers.index(answer.viewer),
        )
        _offer(self.choice, list(view.choices), view.choice)
        self.task.setText(f"Task: {metric.kind}")
        threshold = look.threshold or self._document.task.threshold or metric.threshold
        with QSignalBlocker(self.threshold):
            self.threshold.setValue(round(100 * threshold))
        self._level.setText(f"Threshold {threshold:.2f}")
        for part in (self._level, self.threshold):
            part.setVisible(answer.viewer.has_threshold)
        self.wipe.setVisible(any(isinstance(p, Pictures) and p.can_wipe for row in view.rows for p in row))
        self.save.setVisible(bool(view.files))
        if self.form.isVisible():
            self.form.show_metric(metric)
        if look.threshold and look.threshold == metric.threshold and not self._is_sliding:
            self._outputs.look_at(threshold=None)

    @property
    def _is_sliding(self) -> bool:
        return self.threshold.isSliderDown() or self._settling.isActive()

    def _choose_output(self, place: int) -> None:
        if answer := self._outputs.answer:
            metric = answer.viewing.viewers[place].metric
            self._outputs.look_at(output=(metric.entry, metric.places[0]), choice=None)

    def _open_form(self) -> None:
        if answer := self._outputs.answer:
            self.form.show_metric(answer.viewer.metric)
            self.form.move(self.task.mapToGlobal(self.task.rect().bottomLeft()))
            self.form.show()

    def _try_threshold(self, percent: int) -> None:
        """This sample follows at once. All others, and the verdict, follow when the slider rests."""
        if not self.threshold.isSliderDown():
            self._settling.start()
        self._outputs.look_at(threshold=percent / 100)

    def _set_threshold(self) -> None:
        self._document.set_task(replace(self._document.task, threshold=self.threshold.value() / 100))

    def _offer_files(self) -> None:
        self._menu.clear()
        for file in self._outputs.answer.view.files if self._outputs.answer else ():
            form = f"WAV at {file.rate:,} Hz" if file.rate else "PNG"
            self._menu.addAction(f"{file.name} as {form}…").triggered.connect(partial(self._save, file))

    def _save(self, file: Saveable) -> None:
        suffix, model = suffix_of(file), self._document.path or Path("model")
        proposed = (
            dialogs.folder_for(self._document.path) / f"{model.stem}.{file.name.split()[0].lower()}{suffix}"
        )
        if path := dialogs.file_to_save(
            self, "Save the output", proposed, f"{suffix[1:].upper()} (*{suffix})"
        ):
            self._saving.start(
                lambda _progress: save(file, path),
                lambda _none: self._document.tell("done", f"Saved {path}."),
            )


def _offer(choice: Choice, labels: list[str], place: int) -> None:
    if labels != list(map(choice.itemText, range(choice.count()))):
        choice.set_choices(enumerate(labels))
    choice.setCurrentIndex(place)
    choice.setVisible(len(labels) > 1)
