"""What the output viewers show. It follows the recipe, the samples and the task while it is watched."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.continuations import Continuations
from quantscope.gui.state.jobs import failure_message
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.calibrate.calibration import Calibration
    from quantscope.quant.pipeline.viewing import Viewing
    from quantscope.quant.views.parts import View
    from quantscope.quant.views.stored_samples import StoredSamples
    from quantscope.quant.views.viewer import Shown, Survey, Viewer


class _Source(NamedTuple):
    statistics: Statistics
    calibration: Calibration | None
    samples: Samples | None
    task: TaskRequest


class Look(NamedTuple):
    """What the user has chosen to look at."""

    output: tuple[int, int] | None = None  # an entry and a place; None for the worst
    position: int | None = None  # None for the worst
    dropped: StoredSamples | None = None  # what `position` counts in, in place of the samples
    shows_all: bool = False
    choice: int | None = None
    threshold: float | None = None  # while its slider is dragged


class _Wanted(NamedTuple):
    source: _Source
    quantized: Model
    look: Look
    surveyed: _Surveyed | None


class _Surveyed:
    def __init__(self, viewing: Viewing, quantized: Model, surveys: list[Survey | None]) -> None:
        self.viewing, self.quantized = viewing, quantized
        self.of = dict(zip(viewing.viewers, surveys, strict=True))


class Answer(NamedTuple):
    wanted: _Wanted
    viewing: Viewing
    viewer: Viewer[Any]
    shown: Shown
    view: View


class Outputs(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.look = Look()
        self.answer: Answer | None = None  # the last that was made
        self.failure = ""  # of the last try
        self.showing, self.surveying = document.jobs.add(), document.jobs.add("Looking at every sample")
        self.continuations = Continuations(document.jobs.add("Continuing the prompt"), self)
        self._dropping = document.jobs.add("Reading the file")
        self._tried: _Wanted | None = None
        self._samples: Samples | None = None  # that `look` counts in
        self._surveyed: _Surveyed | None = None
        self._worst_so_far: int | None = None  # the position, while it is that of a passing preview
        self._asked: tuple[Viewing, Model] | None = None  # of the last survey
        self._is_watched = self._was_picked = self._has_child = False
        self._worker = Worker()  # only the thread of `showing` touches it, until the jobs are closed
        for signal in (document.preview_changed, document.task_changed, document.comparisons.changed):
            signal.connect(self._follow)
        document.samples_changed.connect(self._follow_samples)
        document.chosen_sample.changed.connect(self._follow_chosen)
        document.model_changed.connect(self._forget)
        document.jobs.closed.connect(self._worker.close)

    @property
    def survey(self) -> Survey | None:
        """For the output that is shown. It may be that of the recipe before."""
        return self._surveyed.of.get(self.answer.viewer) if self._surveyed and self.answer else None

    @property
    def is_stale(self) -> bool:
        """Whether what is shown is of another quantized model than the one that the recipe will give."""
        if not self.answer or not (wanted := self._wanted()):
            return True
        is_planning = self._document.preview_will_change and not self._document.comparisons.other
        return is_planning or self.answer.wanted.quantized is not wanted.quantized

    def watch(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._follow()

    def look_at(self, **changes: Any) -> None:
        """Changes fields of `look`."""
        self.look = self.look._replace(**changes)
        self._follow()

    def pick(self, position: int, dropped: StoredSamples | None = None) -> None:
        """Shows a sample, and chooses it once it has been read."""
        self._was_picked, self._worst_so_far = True, None
        self.look_at(position=position, dropped=dropped)

    def drop(self, path: Path) -> None:
        if self.answer:
            self._dropping.start(partial(_open_dropped, self.answer.viewing, path), self._take_dropped)

    def _take_dropped(self, dropped: StoredSamples) -> None:
        self.look = self.look._replace(shows_all=False)
        self.pick(len(dropped) - 1, dropped)  # The last frame of a clip shows all before it.

    def _wanted(self) -> _Wanted | None:
        document, state = self._document, self._document.comparisons
        request, preview = state.request, document.preview
        quantized = state.other or (preview.result.model if preview else None)
        if not (request and quantized and document.statistics) or state.obstacle:
            return None
        if document.calibrating.is_running or (request.is_large and not state.result):
            return None
        source = _Source(document.statistics, document.calibration, request.samples, document.task)
        return _Wanted(source, quantized, self.look, self._surveyed)

    def _follow(self) -> None:
        wanted = self._wanted() if self._is_watched else None
        # A run that is under way is left to end: stopping it would cost the child, and a new one.
        if self.showing.is_running:
            pass
        elif wanted and wanted != self._tried:
            self._tried, self._has_child = wanted, True
            work = partial(_answer, wanted, self.answer, self._worker)
            self.showing.start(work, self._take, self._fail, is_brief=True)
        elif not wanted and self._has_child:
            self._has_child = False
            self.showing.start(lambda _progress: self._worker.close(), lambda _none: self._follow())
        if not wanted and self.surveying.is_running:
            self._asked = None
            self.surveying.drop()
        elif wanted and self.answer and self.answer.wanted[:2] == wanted[:2]:
            self._survey(self.answer.viewing, wanted.quantized)
        self.changed.emit()

    def _survey(self, viewing: Viewing, quantized: Model) -> None:
        if self._asked != (viewing, quantized):
            self._asked = viewing, quantized
            self.surveying.start(partial(_survey, viewing, quantized), self._take_survey)

    def _take(self, answer: Answer) -> None:
        if answer.wanted.source.statistics is self._document.statistics:
            self.answer, self.failure = answer, ""
            self.continuations.follow((answer.viewing, answer.wanted.quantized))
            if self._was_picked and answer.wanted.look == self.look:
                self.choose(answer.shown)
        self._follow()

    def choose(self, shown: Shown) -> None:
        """Makes it the sample that the layers and the plots follow."""
        self._was_picked = False
        chosen = self._document.chosen_sample
        is_whole = shown.stored.source is chosen.samples and len(shown.stored) == len(shown.stored.source)
        chosen.choose(shown.sample, shown.position if is_whole else None)

    def _fail(self, error: Exception) -> None:
        self.failure = failure_message(error)
        self._follow()

    def _take_survey(self, surveyed: _Surveyed) -> None:
        """The worst is shown first. It then stays, so that recipes are compared on one sample."""
        self._surveyed = surveyed
        surveys = [survey for survey in surveyed.of.values() if survey]
        if surveys and self.look.position in (None, self._worst_so_far):
            worst = min(surveys, key=lambda s: 2 if s.figure.value is None else s.figure.value)
            metric, position = worst.figure.metric, int(worst.positions[worst.worst_first[0]])
            output = self.look.output or (metric.entry, metric.places[0])
            self.look = self.look._replace(output=output, position=position)
            final = self._document.current_preview
            is_final = self._document.comparisons.other or (
                final and final.result.model is surveyed.quantized
            )
            self._worst_so_far = None if is_final else position
        self._follow()

    def _follow_chosen(self) -> None:
        """The plots step through the samples too."""
        position, answer = self._document.chosen_sample.position, self.answer
        if (
            position is not None
            and answer
            and len(answer.viewing.stored) == len(answer.viewing.stored.source)
        ):
            self.look_at(position=position, dropped=None)

    def _follow_samples(self) -> None:
        if (samples := self._document.chosen_sample.samples) is not self._samples:
            self.surveying.drop()
            self.look, self._asked = self.look._replace(position=None, dropped=None), None
            self._samples = samples
        self._follow()

    def _forget(self) -> None:
        self.surveying.drop()
        self._dropping.drop()
        self.continuations.follow(None)
        self._document.jobs.free_later(self.answer, self._surveyed)
        self.answer = self._tried = self._surveyed = self._asked = None
        self.look, self.failure, self._was_picked = Look(), "", False
        self._follow()


def _answer(wanted: _Wanted, earlier: Answer | None, worker: Worker, progress: Progress) -> Answer:
    """Whatever `earlier` has in common with it is not done again."""
    from quantscope.quant.pipeline.viewing import open_viewing  # kept out of the launch
    from quantscope.quant.views.viewer import Scene

    worker.progress, look, source = progress, wanted.look, wanted.source
    if earlier and earlier.wanted.source == wanted.source:
        viewing = earlier.viewing
    else:
        evidence = Evidence(source.calibration, source.samples, source.task)
        viewing = open_viewing(source.statistics, evidence, worker, earlier.viewing if earlier else None)
    stored = look.dropped or viewing.stored
    viewer, position = viewing.find(look.output, stored, look.position)
    if earlier and (
        earlier.viewer,
        earlier.wanted.quantized,
        earlier.shown.stored,
        earlier.shown.position,
    ) == (viewer, wanted.quantized, stored, position):
        shown = earlier.shown
    else:
        shown = viewing.show(wanted.quantized, viewer, stored, position, worker)
    surveyed = wanted.surveyed
    survey = surveyed.of.get(viewer) if surveyed and surveyed.quantized is wanted.quantized else None
    scene = Scene(shown, viewing.stored, survey, look.choice)
    return Answer(wanted, viewing, viewer, shown, viewer.view(scene, look.shows_all, look.threshold))


def _survey(viewing: Viewing, quantized: Model, progress: Progress) -> _Surveyed:
    with Worker(progress) as worker:
        return _Surveyed(viewing, quantized, viewing.survey(quantized, worker))


def _open_dropped(viewing: Viewing, path: Path, progress: Progress) -> StoredSamples:
    with Worker(progress) as worker:
        return viewing.open_dropped(path, worker)
