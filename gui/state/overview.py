"""What the Overview knows of the model: its work and health, the operators' times, and every mode."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.mode_survey import ModeSurvey
from quantscope.gui.state.timings import Timings
from quantscope.quant.analysis.cost import parameter_count
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.plan.plan import Plan
from quantscope.quant.runtime.work import Work, count_work
from quantscope.schema.model import Model, Tensor

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.report.health import Finding, Level


class Ailment(NamedTuple):
    """What one finding says of one tensor."""

    rank: int  # among all of the model's, 0 for the worst
    level: Level
    label: str
    text: str


_Health = tuple[list["Finding"], dict[Tensor, list[Ailment]]]


class Overview(QObject):
    work_changed = Signal()
    health_changed = Signal()
    finding_wanted = Signal(str, str)  # the label of its ailments, and the plot that shows them best

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.parameters = 0
        self.work: Work | None = None
        self.findings: list[Finding] | None = None
        self.ailments: dict[Tensor, list[Ailment]] = {}
        self.health_failure = ""
        self.timings, self.modes = Timings(document), ModeSurvey(document)
        self._counting, self._checking = document.jobs.add(), document.jobs.add()
        self._health_is_due = True
        document.model_changed.connect(self._start_over)
        document.preview_changed.connect(self._outdate_health)

    def check_health(self) -> None:
        """It reads every weight, so it waits for a view that shows it to ask."""
        document = self._document
        if self._health_is_due and document.statistics and not document.preview_is_stale:
            self._health_is_due = False
            work = partial(_check, document.statistics, document.preview.plan if document.preview else None)
            self._checking.start(work, self._take_findings, self._health_failed)

    def show_finding(self, finding: Finding) -> None:
        self._document.select(finding.symptoms[0].tensor)
        self.finding_wanted.emit(finding.label, "Channels" if finding.is_of_channels else "Histogram")

    def _start_over(self) -> None:
        self._document.jobs.free_later(self.work, self.findings)
        self.parameters, self.work = 0, None
        self.findings, self.ailments, self.health_failure = None, {}, ""
        self._outdate_health()
        if request := self.timings.request:
            self._counting.start(partial(_count, request.model, not request.is_large), self._take_counts)
        else:
            self._counting.drop()
        self.work_changed.emit()
        self.health_changed.emit()

    def _outdate_health(self) -> None:
        self._health_is_due = True
        self._checking.drop()

    def _take_counts(self, counts: tuple[int, Work]) -> None:
        self.parameters, self.work = counts
        self.work_changed.emit()

    def _take_findings(self, found: _Health) -> None:
        (self.findings, self.ailments), self.health_failure = found, ""
        self.health_changed.emit()

    def _health_failed(self, error: Exception) -> None:
        self.findings, self.ailments, self.health_failure = None, {}, failure_message(error)
        self.health_changed.emit()


def _count(model: Model, may_run: bool, progress: Progress) -> tuple[int, Work]:
    return parameter_count(model), count_work(model, progress, may_run=may_run)


def _check(statistics: Statistics, plan: Plan | None, progress: Progress) -> _Health:
    from quantscope.quant.report.health import health  # kept out of the launch

    findings = health(statistics, plan, progress)
    ailments: dict[Tensor, list[Ailment]] = {}
    for rank, (finding, symptom) in enumerate((f, symptom) for f in findings for symptom in f.symptoms):
        ailments.setdefault(symptom.tensor, []).append(
            Ailment(rank, finding.level, finding.label, symptom.text)
        )
    return findings, ailments
