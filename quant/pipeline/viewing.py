"""Looking at two models' outputs: for one sample, and over all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.basis import evidence as samples_to_infer_from
from quantscope.quant.comparison.ports import pair_models
from quantscope.quant.metrics.inference import infer_tasks
from quantscope.quant.metrics.tokens import Tokens
from quantscope.quant.pipeline.compare import SYNTHETIC_SAMPLES
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.runtime.writing import Writer, stand_ins
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.preview import class_names_for
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.samples.text.finding import language_model
from quantscope.quant.views.continuations import continue_prompt
from quantscope.quant.views.parts import Prose
from quantscope.quant.views.passes import run_frames, survey_samples
from quantscope.quant.views.registry import viewer_of
from quantscope.quant.views.stored_samples import StoredSamples
from quantscope.quant.views.viewer import Shown, Survey, Viewer
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Viewing:
    """The samples and their tasks. It does not depend on the quantized model, so it outlives a recipe."""

    model: Model
    stored: StoredSamples
    viewers: tuple[Viewer[Any], ...]
    writer: Writer | None  # if the model can continue a text

    def find(
        self, output: tuple[int, int] | None, stored: StoredSamples, position: int | None
    ) -> tuple[Viewer[Any], int]:
        """The viewer of an entry's output and a sample that reaches it, as near as can be to those asked."""
        entries = [record.entry for record in stored.all.records]
        viewers = [viewer for viewer in self.viewers if viewer.metric.entry in entries]
        if not viewers:
            raise QuantscopeError("These samples reach no output that can be shown.")
        viewer = max(viewers, key=lambda v: output in [(v.metric.entry, place) for place in v.metric.places])
        fits = position is not None and entries[position : position + 1] == [viewer.metric.entry]
        return viewer, position if position is not None and fits else entries.index(viewer.metric.entry)

    def survey(self, quantized: Model, worker: Worker) -> list[Survey | None]:
        """For each viewer."""
        samples = self.stored.all
        entries = [record.entry for record in samples.records]
        return self._run(quantized, worker, survey_samples, samples, entries, self.viewers)

    def show(
        self, quantized: Model, viewer: Viewer[Any], stored: StoredSamples, position: int, worker: Worker
    ) -> Shown:
        """`stored` is these samples, or a file that was dropped."""
        frames = stored.stream_around(position)
        samples, wanted = stored.between(frames.start, frames.stop), position - frames.start
        before, after, frame = self._run(quantized, worker, run_frames, samples, wanted, viewer)
        return Shown(stored, position, stored[position], before, after, frame, stored is self.stored)

    def continue_prompt(self, quantized: Model, prompt: str, worker: Worker) -> tuple[Prose, Prose]:
        tokenizer = self.stored.reading.tokenizer
        assert self.writer and tokenizer
        with placing(worker.progress) as place:
            pair = pair_models(place(self.model), place(quantized), [])
            return continue_prompt(pair, self.writer, tokenizer, prompt, worker)

    def open_dropped(self, path: Path, worker: Worker) -> StoredSamples:
        """It is read as the other samples were."""
        source = self.stored.source
        request = source.request if isinstance(source, FileSamples) else DataRequest(())
        limit = None if request.is_stream else 1
        request = replace(request, paths=(DataPath(path),), labels=None, label_column=None, limit=limit)
        return StoredSamples(self.model, open_samples(self.model, request, worker.progress), worker)

    def _run(self, quantized: Model, worker: Worker, work: Callable[..., _Result], *more: object) -> _Result:
        with placing(worker.progress) as place:
            pair = pair_models(place(self.model), place(quantized), [])
            return with_best_kernels(partial(worker.call, work, pair, *more, seconds=pair.step_seconds))[0]


def open_viewing(
    statistics: Statistics, evidence: Evidence, worker: Worker, earlier: Viewing | None
) -> Viewing:
    """`earlier` saves storing the same samples again."""
    model, original = statistics.model, Runnable.of(statistics.model)
    samples = evidence.samples or stand_ins(
        statistics, synthetic_samples(model, SYNTHETIC_SAMPLES), original, worker
    )
    sets = samples_to_infer_from(evidence.calibration, samples)
    tasks = infer_tasks(statistics, original, sets, evidence.task, worker)
    is_stored = earlier and earlier.stored.source is samples
    stored = (
        earlier.stored
        if earlier and is_stored
        else StoredSamples(model, samples, worker, evidence.calibration)
    )
    entries = {record.entry for record in stored.all.records}
    viewers = tuple(
        viewer_of(metric, model, class_names_for(model, samples, metric.entry))
        for metric in tasks.metrics
        if not metric.is_guard and metric.entry in entries
    )
    if not viewers:
        raise QuantscopeError("The model has no output to show.")
    writes = any(isinstance(metric, Tokens) and not metric.is_masked for metric in tasks.metrics)
    return Viewing(model, stored, viewers, language_model(model) if writes else None)
