"""What the chosen runtime would refuse or get wrong, and what a TFLite Micro build needs."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QHBoxLayout, QHeaderView, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from quantscope.gui import dialogs
from quantscope.gui.document import Document
from quantscope.gui.widgets import ROOT, Index, Label, Table, set_obstacle, tip
from quantscope.quant import text
from quantscope.quant.export import OutputExists, check_output, export
from quantscope.quant.preview import Preview
from quantscope.quant.progress import Progress
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.c_array import c_array_paths, write_c_array
from quantscope.quant.targets.check import Finding, check_target
from quantscope.quant.targets.micro import resolver_lines
from quantscope.quant.targets.target import Target, parse_target
from quantscope.resources import SAMPLE_MODEL
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator

_HEADINGS = ("In", "Where", "Effect", "Why")


class _Row(NamedTuple):
    cells: tuple[str, str, str, str]
    operator: Operator | None  # of the opened file


class _Report(NamedTuple):
    verdict: str = ""
    rows: tuple[_Row, ...] = ()
    arena: str = ""
    resolver: str = ""


class _Rows(QAbstractTableModel):
    rows: tuple[_Row, ...] = ()

    def show(self, rows: tuple[_Row, ...]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_heading = orientation is Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return _HEADINGS[section] if is_heading else None

    def data(self, index: Index, role: int = 0) -> Any:
        cell = self.rows[index.row()].cells[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip(cell)
        return cell if role == Qt.ItemDataRole.DisplayRole else None


class TargetTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._rows = document, _Rows(self)
        self._checking, self._writing = document.jobs.add(), document.jobs.add("Writing the C array")
        self.verdict, self.arena = Label(bold=True, wraps=True), Label(wraps=True)
        self.table, self.resolver = Table("Problems on the target"), QPlainTextEdit(readOnly=True)
        self.export_button = QPushButton("Export C array…")
        self._micro = QWidget()
        self._lay_out()
        self.table.selectionModel().currentRowChanged.connect(self._select)
        self.table.clicked.connect(self._select)
        self.export_button.clicked.connect(self._choose_c_array)
        document.model_changed.connect(lambda: self._show(_Report()))
        document.preview_changed.connect(self._check)
        self._show(_Report())
        self._check()

    def _lay_out(self) -> None:
        self.table.setModel(self._rows)
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(True)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.resolver.setAccessibleName("Operators to register")
        self.resolver.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.resolver.setTabChangesFocus(True)
        line = QHBoxLayout()
        line.addWidget(self.arena, 1)
        line.addWidget(self.export_button)
        micro = QVBoxLayout(self._micro)
        micro.setContentsMargins(0, 0, 0, 0)
        micro.addLayout(line)
        micro.addWidget(self.resolver)
        layout = QVBoxLayout(self)
        layout.addWidget(self.verdict)
        layout.addWidget(self.table, 1)
        layout.addWidget(self._micro, 1)

    def _check(self) -> None:
        document = self._document
        obstacle = None if document.current_preview else document.preview_error or "The result is not ready."
        set_obstacle(self.export_button, obstacle, "Write the result as C source, with a header.")
        if document.model and not document.preview_is_stale:
            target = parse_target(document.recipe.target)
            self._checking.start(partial(_report, document.model, document.preview, target), self._show)
        else:
            self._checking.drop()

    def _show(self, report: _Report) -> None:
        self.verdict.setText(report.verdict)
        self._rows.show(report.rows)
        self.table.horizontalHeader().setVisible(bool(report.rows))
        self.arena.setText(report.arena)
        self.resolver.setPlainText(report.resolver)
        self._micro.setVisible(bool(report.resolver))

    def _select(self, index: QModelIndex) -> None:
        if index.isValid() and (operator := self._rows.rows[index.row()].operator):
            self._document.select(operator)

    def _choose_c_array(self) -> None:
        document = self._document
        if not (preview := document.current_preview) or not (opened := document.path):
            return
        folder = Path.home() if opened == SAMPLE_MODEL.absolute() else opened.parent
        offered = folder / f"{opened.stem}_{preview.plan.recipe.mode}.cc"
        if not (path := dialogs.file_to_save(self, "Export a C array", offered, "C source (*.cc *.cpp *.c)")):
            return
        try:
            source, header = c_array_paths(path)
            check_output(preview.plan.model, source, force=True)  # the dialog has asked
            check_output(preview.plan.model, header, force=False)
        except OutputExists:
            detail = f"{header.name} already exists."
            if dialogs.ask(self, "Replace the header?", detail, "Keep it", "Replace") != "Replace":
                return
        except QuantscopeError as error:
            return document.fail(str(error))
        self._writing.start(
            partial(_write, preview, source),
            lambda _: document.tell("done", f"Wrote {source.name} and {header.name}."),
        )


def _write(preview: Preview, path: Path, progress: Progress) -> None:
    with tempfile.TemporaryDirectory(prefix="quantscope-") as folder:  # exporting runs it in LiteRT first
        export(preview, Path(folder, "model.tflite"), progress=progress)
    write_c_array(preview.result.model, preview.pieces, path, replace=True, progress=progress)


def _report(model: Model, preview: Preview | None, target: Target, progress: Progress) -> _Report:
    opened = check_target(model, target)
    progress.check()
    rows = [_row("Opened file", finding, finding.operator) for finding in opened]
    verdict = f"{target.label}: {_count(len(opened))} in the opened file"
    if preview and model.format == "tflite":
        origins = {new: old for old, new in preview.result.operators.items()}
        rows[:0] = [
            _row("Result", f, origins.get(f.operator) if f.operator else None) for f in preview.findings
        ]
        verdict += f", {_count(len(preview.findings))} in the result"
    if not target.is_micro or model.format != "tflite":
        return _Report(f"{verdict}.", tuple(rows))
    shown, name = (preview.result.model, "result") if preview else (model, "opened file")
    arena = f"Arena for the {name}: {estimate_arena(shown).text}"
    return _Report(f"{verdict}.", tuple(rows), arena, "\n".join(resolver_lines(shown)))


def _row(side: str, finding: Finding, operator: Operator | None) -> _Row:
    """An operator of the result goes by its number in the opened file, as in the graph."""
    place = finding._replace(operator=operator or finding.operator).place
    return _Row((side, place, finding.effect, finding.text), operator)


def _count(problems: int) -> str:
    return text.counted(problems, "problem") if problems else "no known problem"
