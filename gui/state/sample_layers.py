"""The comparison's layers for the chosen sample alone, so that one failure can be followed."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.comparisons import ComparisonResult
from quantscope.quant.base.progress import Progress
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.synthetic import synthetic_samples

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document


class SampleLayers(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.job = document, document.jobs.add("Following the sample")
        self.result: ComparisonResult | None = None
        self._asked: tuple[ComparisonResult, Sample] | None = None
        self._is_watched = False
        for signal in (document.chosen_sample.changed, document.comparisons.changed):
            signal.connect(self._follow)

    def watch(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._follow()

    def _follow(self) -> None:
        whole, chosen = self._document.comparisons.result, self._document.chosen_sample
        if self._asked and self._asked[0] is whole and self._asked[1] is chosen.sample:
            return
        self.job.drop()
        self.result = self._asked = None
        if whole and chosen.sample and self._is_watched:
            self._asked = whole, chosen.sample
            self.job.start(partial(_measure, whole, chosen.sample, chosen.samples), self._take)
        self.changed.emit()

    def _take(self, result: ComparisonResult) -> None:
        self.result = result
        self.changed.emit()


def _measure(
    whole: ComparisonResult, sample: Sample, samples: Samples | None, progress: Progress
) -> ComparisonResult:
    from quantscope.quant.pipeline.compare import compare_layers_on  # kept out of the launch

    samples = samples or synthetic_samples(whole.models[0])
    with Worker(progress) as worker:
        found = compare_layers_on(sample, samples, *whole.models, whole.tensor_map, worker)
    comparison = replace(
        whole.comparison, layers=tuple(found.layers), layer_samples=1, warnings=tuple(found.warnings)
    )
    return ComparisonResult.of(comparison, whole.models, whole.tensor_map)
