"""What the plots show of the selected tensor. An activation is run only once a plot asks for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.tensor_figures import planned_encoding, request_against
from quantscope.quant.analysis.arrangement import Arrangement, weight_arrangement
from quantscope.quant.analysis.distribution import Channels, Distribution
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.schema.model import Model, Tensor

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document

Need = Literal["counts", "channels", "values"]  # what a plot is made from
Scope = Literal["chosen", "first", "many"]  # the samples that an activation is run on


class _Run(NamedTuple):
    model: Model
    tensor: Tensor
    preview: Preview | None  # None against a second file
    result: Rewritten | None
    samples: Samples | None
    sample: Sample | None
    scope: Scope

    def is_like(self, other: _Run | None) -> bool:
        """By identity, since a sample holds arrays."""
        return other is not None and all(ours is theirs for ours, theirs in zip(self, other, strict=True))


class _Answer(NamedTuple):
    run: _Run
    stored: Stored | None = None
    distribution: Distribution | None = None
    arrangement: Arrangement | None = None
    channels: Channels | None = None
    runs: int = 1  # a loop's passes for one sample, or else the samples
    failure: str = ""


class PlotFigures(QObject):
    """A weight's figures, and calibration's histogram of an activation, come from `tensor_figures`."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._figures = document, document.tensor_figures
        self._need: Need | None = None
        self._wanted: _Run | None = None
        self._answers: dict[bool, _Answer] = {}  # the latest for one sample, and for many
        self._job = document.jobs.add("Running the model")
        self._worker = Worker()  # only the job's thread touches it, until the jobs are closed
        self._figures.changed.connect(self._follow)
        for signal in (document.chosen_sample.changed, document.preview_changed, document.samples_changed):
            signal.connect(self._follow)
        self._job.cancelled.connect(self._take_cancel)
        document.model_changed.connect(self._forget)
        document.jobs.closed.connect(self._worker.close)

    @property
    def can_run(self) -> bool:
        """Whether the tensor is an activation that samples would give numbers to."""
        request, model = self._figures.request, self._document.model
        if not request or not model or model.format != "tflite":
            return False
        tensor = request.tensor
        is_real = tensor.dtype.numpy is not None and tensor.dtype.numpy.kind != "c"
        return is_real and not tensor.data and bool(tensor.producer or tensor in tensor.subgraph.inputs)

    @property
    def scope(self) -> Scope | None:
        """None if the plot needs no run."""
        return self._wanted.scope if self._wanted else None

    @property
    def distribution(self) -> Distribution | None:
        if self._wanted:
            return self._answer.distribution if self._answer else None
        return self._figures.distribution

    @property
    def channels(self) -> Channels | None:
        if self.scope == "many":
            return self._answer.channels if self._answer else None
        return self.distribution.channels if self.distribution else None

    @property
    def stored(self) -> Stored | None:
        """The values that `distribution` describes, if they are known one by one."""
        if self._wanted:
            return self._answer.stored if self._answer else None
        return self._figures.described if self.distribution and not self.distribution.is_estimate else None

    @property
    def arrangement(self) -> Arrangement | None:
        if self._wanted:
            return self._answer.arrangement if self._answer else None
        request = self._figures.request
        return weight_arrangement(request.tensor) if request and self.stored else None

    @property
    def count(self) -> int:
        """The samples that `channels` covers if they are many, and otherwise the passes of a loop."""
        return self._answer.runs if self._answer else 1

    @property
    def failure(self) -> str:
        """Why the run gave nothing."""
        return self._answer.failure if self._answer else ""

    @property
    def is_stale(self) -> bool:
        """Whether the figures are missing, or are for an earlier sample or recipe."""
        return self._wanted is not None and not self._wanted.is_like(self._answer and self._answer.run)

    def values_work(self) -> Callable[[Progress], Stored] | None:
        """For a job: gives the tensor's values one by one, an activation's on the chosen or first sample."""
        document, request, chosen = self._document, self._figures.request, self._document.chosen_sample
        if request and request.tensor.stored_size:
            return lambda _progress: request.stored
        if not (request and document.model and self.can_run and (chosen.sample or chosen.samples)):
            return None
        preview = None if request.is_against_a_file else document.preview
        given = preview, document.comparisons.compared, chosen.samples, chosen.sample
        return partial(_values, _Run(document.model, request.tensor, *given, "first"))

    def want(self, need: Need | None) -> None:
        """None while no plot can be seen."""
        self._need = need
        self._follow()

    @property
    def _answer(self) -> _Answer | None:
        # Figures for the same tensor stay until better ones come, so that the plots do not blink.
        answer = self._answers.get(self.scope == "many")
        return answer if answer and self._wanted and answer.run.tensor is self._wanted.tensor else None

    def _run_needed(self) -> _Run | None:
        document, request, chosen = self._document, self._figures.request, self._document.chosen_sample
        if not (self._need and self.can_run and request and document.model):
            return None
        preview, result = (
            None if request.is_against_a_file else document.preview,
            document.comparisons.compared,
        )
        run = partial(_Run, document.model, request.tensor, preview, result, chosen.samples, chosen.sample)
        if chosen.sample:
            return run("chosen")
        measurable = document.quality.request
        if not chosen.samples or (measurable and measurable.is_large):
            return None
        if self._need == "counts" and (request.activations or document.calibrating.is_running):
            return None
        return run("many" if self._need == "channels" else "first")

    def _follow(self) -> None:
        self._wanted = self._run_needed()
        # A run that is under way is left to end: stopping it would cost the child, and a new one.
        if self._wanted and self.is_stale and not self._job.is_running:
            run = self._wanted
            self._job.start(partial(_measure, run, self._worker), self._take, partial(self._fail, run))
        self.changed.emit()

    def _take(self, answer: _Answer) -> None:
        self._answers[answer.run.scope == "many"] = answer
        self._follow()

    def _fail(self, run: _Run, error: Exception) -> None:
        self._take(_Answer(run, failure=failure_message(error)))

    def _take_cancel(self) -> None:
        if self._wanted:
            self._take(_Answer(self._wanted, failure="The run was cancelled."))

    def _forget(self) -> None:
        has_child = bool(self._answers) or self._job.is_running
        self._wanted, self._answers = None, {}
        if has_child:
            self._job.start(lambda _progress: self._worker.close(), lambda _none: self._follow())


def _values(run: _Run, progress: Progress) -> Stored:
    with Worker(progress) as worker:
        stored = _measure(run, worker, progress).stored
    assert stored is not None
    return stored


def _measure(run: _Run, worker: Worker, progress: Progress) -> _Answer:
    # Kept out of the launch.
    from quantscope.quant.comparison.activation import Activation, sample_values, sampled_channels

    model, tensor, preview, result, samples, sample, scope = run
    worker.progress = progress
    encoding = (
        planned_encoding(tensor, preview.plan) if preview else request_against(tensor, result).stored.encoding
    )
    activation = Activation(model, tensor, result, encoding)
    if scope == "many" and samples:
        channels, count = sampled_channels(activation, samples, worker)
        return _Answer(run, channels=channels, runs=count)
    sample = sample or next(iter(samples or ()))
    stored, distribution, arrangement, passes = sample_values(activation, sample, samples, worker)
    return _Answer(run, stored, distribution, arrangement, runs=passes)
