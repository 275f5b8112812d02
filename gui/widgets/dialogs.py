"""Prompts and file choosers. Their text is never read as markup."""

from pathlib import Path

from PySide6.QtCore import QMimeData, QStandardPaths, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QPlainTextEdit,
    QWidget,
)

from quantscope.gui.widgets import appearance
from quantscope.gui.widgets.basic import having
from quantscope.gui.widgets.layouts import vbox
from quantscope.resources import SAMPLE_MODEL

MODEL_FILES = "Models (*.tflite *.lite *.litertlm *.task *.pb)"


def folder_for(model: Path | None) -> Path:
    """Where a model's files go: beside it, unless it lies inside the installation."""
    if model and model != SAMPLE_MODEL.absolute():
        return model.parent
    documents = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))
    return documents if documents.is_dir() else Path.home()


def local_files(dragged: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in dragged.urls() if url.isLocalFile()]


def ask(parent: QWidget, title: str, detail: str, *answers: str) -> str | None:
    """One of `answers`, or None for Cancel. The first is the default, so it should be the safe one."""
    box = having(QMessageBox(parent, textFormat=Qt.TextFormat.PlainText), windowTitle="Quantscope")
    box.setIconPixmap(appearance.logo().pixmap(48))
    box.setText(f"{title}\n\n{detail}")
    buttons = {answer: box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers}
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[answers[0]])
    box.exec()
    box.deleteLater()
    return next((answer for answer, button in buttons.items() if button is box.clickedButton()), None)


def warn(parent: QWidget, message: str) -> None:
    box = having(QMessageBox(parent, textFormat=Qt.TextFormat.PlainText), windowTitle="Quantscope")
    box.setIcon(QMessageBox.Icon.Warning)
    box.setText(message)
    box.exec()
    box.deleteLater()


def show_text(parent: QWidget, title: str, content: str) -> None:
    dialog = having(QDialog(parent), windowTitle=title)
    view, buttons = QPlainTextEdit(readOnly=True), QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    view.setPlainText(content)
    buttons.rejected.connect(dialog.reject)
    vbox(view, buttons, on=dialog, margins=(11, 11, 11, 11), spacing=6)
    dialog.resize(640, 360)
    dialog.exec()
    dialog.deleteLater()


def file_to_open(parent: QWidget, title: str, folder: Path, kinds: str) -> Path | None:
    dialog = QFileDialog(parent, title, str(folder), f"{kinds};;All files (*)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return _chosen(dialog)


def file_to_save(parent: QWidget, title: str, proposed: Path, kinds: str) -> Path | None:
    """The dialog has asked before it returns a file that exists."""
    dialog = QFileDialog(parent, title, str(proposed.parent), f"{kinds};;All files (*)")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(proposed.suffix)
    dialog.selectFile(proposed.name)
    return _chosen(dialog)


def choose_folder(parent: QWidget, title: str, folder: Path) -> Path | None:
    dialog = QFileDialog(parent, title, str(folder))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    return _chosen(dialog)


def ask_for_text(parent: QWidget, title: str, label: str, proposed: str) -> str | None:
    typed, is_accepted = QInputDialog.getText(parent, title, label, text=proposed)
    return typed if is_accepted else None


def _chosen(dialog: QFileDialog) -> Path | None:
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path
