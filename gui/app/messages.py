"""Bars at the foot of the window: what just happened, and what is wrong for as long as it is."""

from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QPushButton, QToolButton, QWidget

from quantscope.gui.state.document import Document, Message, PreviewCancelled
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.widgets import appearance, dialogs
from quantscope.gui.widgets.basic import Label, for_the_window, having, is_theme_change
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.gui.widgets.verdicts import level_of, verdict_text
from quantscope.quant.base import text
from quantscope.quant.pipeline.quantize import Outcome
from quantscope.quant.recipe.recipe import NeedsSamples
from quantscope.quant.report.ports import integer_port_lines

_MOST_CHARACTERS, _MOST_LINES = 280, 3


class MessageBar(QFrame):
    def __init__(self, can_close: bool) -> None:
        super().__init__()
        self.message: Message | None = None
        self._sign, self.text = Label(), Label(wraps=True)
        self.button, self.details = QPushButton(), QPushButton("Show all")
        self.close_button = having(
            QToolButton(), iconSize=QSize(14, 14), toolTip="Dismiss", accessibleName="Dismiss"
        )
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        parts = self._sign, self.text, self.details, self.button, self.close_button
        hbox(*parts, on=self, grows=self.text, margins=(12, 5, 8, 5), spacing=8)
        self.close_button.setVisible(can_close)
        self.close_button.clicked.connect(self.dismiss)
        self.button.clicked.connect(self._act)
        self.details.clicked.connect(self._show_all)
        self.hide()

    def show_message(self, message: Message | None) -> None:
        self.message = message
        if message:
            lines = _lines(message)
            # A long one gives way in the middle: it starts with the cause and ends with the remedy.
            shown = [text.elided(line, _MOST_CHARACTERS) for line in lines[:_MOST_LINES]]
            self.text.setText("\n".join(shown))
            self.details.setVisible(shown != lines)
            self.button.setText(message.button)
            self.button.setVisible(bool(message.button))
            self.setProperty("level", message.level)
            self.style().polish(self)
            self._tint()
        self.setVisible(message is not None)

    def dismiss(self) -> None:
        self.show_message(None)

    def changeEvent(self, event: QEvent) -> None:
        if is_theme_change(event):
            self._tint()

    def _tint(self) -> None:
        if self.message:
            level = self.message.level
            sign = appearance.icon(level, appearance.level_colour(level))
            self._sign.setPixmap(sign.pixmap(QSize(18, 18), self.devicePixelRatioF()))
            self.close_button.setIcon(appearance.icon("close"))

    def _act(self) -> None:
        if self.message and (act := self.message.on_click):
            if self.close_button.isVisible() and self.message.level != "done":
                self.dismiss()
            act()

    def _show_all(self) -> None:
        if self.message:
            dialogs.show_text(self, "Messages", "\n\n".join(_lines(self.message)))


def _lines(message: Message) -> list[str]:
    return [for_the_window(line) for line in message.text.splitlines()]


class Messages(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.file, self.plan, self.latest = MessageBar(False), MessageBar(False), MessageBar(True)
        vbox(self.file, self.plan, self.latest, on=self)
        document.told.connect(self.latest.show_message)
        document.exported.connect(self._show_export)
        document.exporting.cancelled.connect(self._show_cancelled_export)
        document.model_changed.connect(self._start_over)
        document.file_changed.connect(self._show_file)
        document.preview_changed.connect(self._show_plan)

    def _start_over(self) -> None:
        model = self._document.model
        self.plan.dismiss()
        warnings, bundle = (model.warnings, model.bundle) if model else ([], None)
        said = list(warnings)
        if bundle and len(bundle.models) > 1:
            said.append(
                f"This is {text.elided(bundle.opened.name)}, one of the bundle's {len(bundle.models)} "
                "models. An export changes only this one. Choose another in the tree or the File menu."
            )
        self.latest.show_message(
            Message("warning" if warnings else "note", "\n".join(said)) if said else None
        )
        self._show_file()

    def _show_file(self) -> None:
        document = self._document
        said = f"{document.path} has changed on disk. Reloading carries your work over."
        self.file.show_message(
            Message("warning", said, "Reload", document.project.reload) if document.file_is_outdated else None
        )

    def _show_plan(self) -> None:
        document = self._document
        if document.preview_error:
            self.plan.show_message(self._failure(document.preview_error))
        elif not document.preview_is_stale:
            warnings = document.preview.warnings if document.preview else ()
            self.plan.show_message(Message("warning", "\n".join(warnings)) if warnings else None)
        elif not document.preview:
            self.plan.dismiss()

    def _failure(self, error: Exception) -> Message:
        document, said = self._document, failure_message(error)
        if isinstance(error, PreviewCancelled):
            return Message("note", said, "Try again", document.refresh_preview)
        if isinstance(error, NeedsSamples) and not document.calibration_samples:
            return Message("error", said, "Add data…", document.data_wanted.emit)
        if document.undo_stack.canUndo():
            return Message("error", said, "Undo", document.undo_stack.undo)
        return Message("error", said)

    def _show_export(self, outcome: Outcome) -> None:
        path, preview, verdict = outcome.path, outcome.preview, outcome.verdict
        assert path  # the window makes no dry run
        sentences = (
            f"Exported {path.name}: {preview.size_text}.",
            preview.kept_text,
            outcome.verification.summary,
        )
        # The preview's own warnings are on show in the bar above, and the verdict's first is its summary.
        shown = (*preview.warnings, verdict.reasons[0].text)
        warnings = [for_the_window(each) for each in outcome.warnings if each not in shown]
        level = (
            "warning"
            if outcome.verdict.grade != "poor" and (warnings or verdict.warnings)
            else level_of(verdict)
        )
        ports = filter(None, [" ".join(integer_port_lines(preview.result.model))])
        said = "\n".join((verdict_text(verdict), *warnings, " ".join(filter(None, sentences)), *ports))
        folder = QUrl.fromLocalFile(str(path.absolute().parent))
        self.latest.show_message(
            Message(level, said, "Show folder", partial(QDesktopServices.openUrl, folder))
        )

    def _show_cancelled_export(self) -> None:
        self.latest.show_message(Message("note", "The export was cancelled."))
