"""What each runtime would refuse, get wrong or leave to the CPU, and what a TFLite Micro build needs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QHeaderView, QPlainTextEdit, QPushButton, QTabWidget, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.target.memory import MemoryPanel
from quantscope.gui.target.memory_use import MemoryUse
from quantscope.gui.target.survey import SurveyTable
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import EmptyState, Label, Level, set_obstacle
from quantscope.gui.widgets.headline import Headline
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.gui.widgets.verdicts import level_of, verdict_text
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.base.scratch import scratch_folder
from quantscope.quant.metrics.verdict import Verdict
from quantscope.quant.pipeline.destinations import Destination, OutputExists, check_output
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview, as_in_the_original
from quantscope.quant.pipeline.quantize import deliver
from quantscope.quant.targets.c_array import c_array_paths, write_c_array
from quantscope.quant.targets.check import Finding, check_target
from quantscope.quant.targets.placement import summary
from quantscope.quant.targets.registry import TARGETS, parse_target
from quantscope.quant.targets.resolver import resolver_lines
from quantscope.quant.targets.survey import Fitness, fitness_everywhere, standings
from quantscope.quant.targets.target import Target
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator

_HEADINGS = ("In", "Where", "Effect", "Why")
_HINT = (
    "Click a target above to list what it would refuse, silently get wrong or leave to the CPU. TFLite Micro "
    "also shows the arena, the operators to register and a C array."
)
_RESULT, _OPENED = "Result", "Opened file"
_MEMORIES = {"flash": "flash", "ram": "RAM"}
_Survey = dict[str, dict[Target, Fitness]]  # for the result, and for the opened file


class _Row(NamedTuple):
    cells: tuple[str, str, str, str]
    operator: Operator | None  # of the opened file


class _Report(NamedTuple):
    level: Level = "note"
    headline: str = "Checking…"
    detail: str = ""
    rows: tuple[_Row, ...] = ()
    arena: str = ""
    resolver: str = ""
    memory: MemoryUse | None = None
    file: str = ""  # whose memory it is


class TargetTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._report = document, _Report()
        self._rows = TextRows(_HEADINGS, len(_HEADINGS), self)
        self._checking, self._writing = document.jobs.add(), document.jobs.add("Writing the C array")
        self._surveying = document.jobs.add()
        self._surveyed: _Survey = {}
        self._planned_for = self._target = parse_target(document.recipe.target)
        self.survey = SurveyTable()
        self.headline, self.arena = Headline("Quantize for this target"), Label(wraps=True)
        self._hint = EmptyState("Will it run on another runtime?", _HINT)
        self.table, self.resolver = Table("Problems on the target"), QPlainTextEdit(readOnly=True)
        self.export_button = QPushButton("Export C array…")
        self._micro, self.memory = QTabWidget(), MemoryPanel(document)
        self._lay_out()
        self.table.selectionModel().currentRowChanged.connect(self._select)
        self.table.clicked.connect(self._select)
        self.export_button.clicked.connect(self._choose_c_array)
        self.memory.answered.connect(self._show_headline)
        self.survey.picked.connect(self._look_at)
        self.headline.button.clicked.connect(self._quantize_for_it)
        document.model_changed.connect(self._start_over)
        document.preview_changed.connect(self._follow_preview)
        self._start_over()
        self._follow_preview()

    def _lay_out(self) -> None:
        self.table.setModel(self._rows)
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(True)
        self.resolver.setAccessibleName("Operators to register")
        self.resolver.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.resolver.setTabChangesFocus(True)
        build = QWidget()
        vbox(self.arena, self.resolver, on=build, margins=(12, 8, 12, 12), spacing=6)
        self._micro.addTab(self.memory, "Memory")
        self._micro.addTab(build, "Operators to register")
        self._micro.setCornerWidget(corner := QWidget())
        hbox(self.export_button, on=corner, margins=(0, 2, 12, 0))
        layout = vbox(self.survey, self.headline, on=self)
        for part in (self.table, self._hint, self._micro):
            layout.addWidget(part, 1)

    def _start_over(self) -> None:
        self._target = self._planned_for
        self._surveying.drop()
        self._show_survey({})
        self._show(_Report())

    def _follow_preview(self) -> None:
        document = self._document
        if (target := parse_target(document.recipe.target)) is not self._planned_for:
            self._planned_for = self._target = target
        self._check()
        self.survey.setEnabled(False)
        if document.model and not document.preview_is_stale:
            work = partial(_survey, document.model, document.preview, self._surveyed.get(_OPENED))
            self._surveying.start(work, self._show_survey)
        else:
            self._surveying.drop()

    def _show_survey(self, survey: _Survey) -> None:
        self._surveyed = survey
        self.survey.setEnabled(not self._document.preview_will_change)
        self.survey.show_standings([*survey], standings([*survey.values()]) if survey else [], self._target)

    def _look_at(self, target: Target) -> None:
        self._target = target
        self._check()

    def _quantize_for_it(self) -> None:
        self._document.set_recipe(replace(self._document.recipe, target=self._target.name), "Target")

    def _check(self) -> None:
        document = self._document
        obstacle = (
            None if document.current_preview else document.preview_obstacle or "The result is not ready."
        )
        set_obstacle(self.export_button, obstacle, "Write the result as C source, with a header.")
        self._set_current(False)
        if document.model and not document.preview_is_stale:
            self._checking.start(partial(_report, document.model, document.preview, self._target), self._show)
        else:
            self._checking.drop()

    def _show(self, report: _Report) -> None:
        self._report = report
        self._set_current(not self._document.preview_will_change)
        self.headline.button.setVisible(
            self._target is not self._planned_for and self._target.name in TARGETS
        )
        self._rows.show(len(report.rows), lambda row, column: report.rows[row].cells[column])
        self.table.setVisible(bool(report.rows))
        self._hint.setVisible(not (report.rows or report.resolver))
        self.arena.setText(report.arena)
        self.resolver.setPlainText(report.resolver)
        self.memory.show_use(report.memory)
        self._micro.setVisible(bool(report.resolver))

    def _show_headline(self) -> None:
        """A file that runs but does not fit is not good news."""
        report, excess = self._report, self.memory.excess
        if not (report.memory and excess):
            return self.headline.say(report.level, report.headline, report.detail)
        over = " and ".join(f"{text.size(n)} more {_MEMORIES[memory]}" for memory, n in excess.items())
        advice = "Tune can search for a file that fits."
        if "ram" in excess and report.memory.peaks_at_a_float_input:
            advice = "The peak is the float input. Choose an integer type for “Input, output”, under More."
        problems = "" if report.level == "done" else f"{report.headline}. "
        self.headline.say("error", f"The {report.file} does not fit: it needs {over}", problems + advice)

    def _set_current(self, is_current: bool) -> None:
        """The check of an earlier recipe or target is grey until the new one comes."""
        for part in (self.headline, self.table, self.arena, self.resolver):
            part.setEnabled(is_current)
        self.memory.set_current(is_current)

    def _select(self, index: QModelIndex) -> None:
        if index.isValid() and (operator := self._report.rows[index.row()].operator):
            self._document.select(operator)

    def _choose_c_array(self) -> None:
        document = self._document
        if not (preview := document.current_preview) or not (opened := document.path):
            return
        offered = dialogs.folder_for(opened) / f"{opened.stem}_{preview.plan.recipe.mode}.cc"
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
            return document.report(error)
        self._writing.start(
            partial(_write, preview, document.evidence, source),
            lambda verdict: document.tell(
                level_of(verdict), f"{verdict_text(verdict)}\nWrote {source.name} and {header.name}."
            ),
        )


def _write(preview: Preview, evidence: Evidence, path: Path, progress: Progress) -> Verdict:
    with scratch_folder() as folder:  # exporting runs it in LiteRT first
        outcome = deliver(preview, evidence, Destination(path=Path(folder, "model.tflite")), progress)
    write_c_array(preview.result.model, preview.pieces, path, replace=True, progress=progress)
    return outcome.verdict


def _survey(
    model: Model, preview: Preview | None, opened: dict[Target, Fitness] | None, progress: Progress
) -> _Survey:
    survey = {}
    if preview and model.format == "tflite":
        survey[_RESULT] = {
            target: fitness._replace(findings=as_in_the_original(fitness.findings, preview.result))
            for target, fitness in fitness_everywhere(preview.result.model, progress).items()
        }
    return survey | {_OPENED: opened or fitness_everywhere(model, progress)}


def _report(model: Model, preview: Preview | None, target: Target, progress: Progress) -> _Report:
    opened = check_target(model, target)
    progress.check()
    rows = [_row(_OPENED, finding, model) for finding in opened]
    shown, name, findings, detail = model, "opened file", opened, ""
    if preview and model.format == "tflite":
        shown, name = preview.result.model, "result"
        findings = check_target(shown, target)
        rows[:0] = [_row(_RESULT, finding, model) for finding in as_in_the_original(findings, preview.result)]
        detail = f"The opened file has {summary(model, target, opened)}."
    headline = f"{target.label}: {summary(shown, target, findings)} in the {name}"
    report = _Report("warning" if findings else "done", headline, detail, tuple(rows))
    if not target.has_arena or model.format != "tflite":
        return report
    memory = MemoryUse.of(model, preview)
    arena = f"Arena for the {name}: {memory.arena.text}"
    return report._replace(memory=memory, file=name, arena=arena, resolver="\n".join(resolver_lines(shown)))


def _row(side: str, finding: Finding, model: Model) -> _Row:
    operator = finding.operator
    can_select = operator and operator.subgraph in model.subgraphs
    return _Row((side, finding.place, finding.effect, finding.text), operator if can_select else None)
