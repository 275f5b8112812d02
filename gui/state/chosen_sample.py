"""The one sample that the user follows through the network."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.seeking import position_of, samples_around

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document


class ChosenSample(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.sample: Sample | None = None
        self.position: int | None = None  # among `samples`; unknown for one that was chosen from elsewhere
        self._aim: int | None = None  # the position that is being read
        self._near: dict[int, Sample] = {}  # samples can only be read in order, so neighbours are kept
        self._loaded: Samples | None = None
        self._reading = document.jobs.add()
        document.model_changed.connect(partial(self.choose, None))
        document.samples_changed.connect(self._follow_samples)

    @property
    def samples(self) -> Samples | None:
        """Those that `step` goes through."""
        return self._document.evaluation_samples or self._document.calibration_samples

    def choose(self, sample: Sample | None, position: int | None = None) -> None:
        """Any sample that fits the model, loaded or not. None goes back to all of them."""
        self._reading.drop()
        self._aim = None
        if sample is not self.sample or position != self.position:
            self.sample, self.position = sample, position
            self.changed.emit()

    def go_to(self, position: int) -> None:
        """Counts on from the other end beyond the first or the last sample."""
        if not (samples := self.samples):
            return
        position %= len(samples)
        if position in self._near:
            return self.choose(self._near[position], position)
        self._aim = position
        self._read(partial(_around, samples, position))

    def step(self, distance: int) -> None:
        """From no sample, one step forward leads to the first."""
        known = self.position if self._aim is None else self._aim
        if known is not None:
            self.go_to(known + distance)
        elif self.sample is None:
            self.go_to(distance - (distance > 0))
        elif samples := self.samples:
            self._read(partial(_beside, samples, self.sample, distance))

    def _read(self, work: Callable[[Progress], tuple[int, dict[int, Sample]]]) -> None:
        self._reading.start(work, self._take, self._fail, is_brief=True)

    def _take(self, found: tuple[int, dict[int, Sample]]) -> None:
        position, self._near = found
        self.choose(self._near.get(position), position if position in self._near else None)

    def _fail(self, error: Exception) -> None:
        self._aim = None
        self._document.report(error)

    def _follow_samples(self) -> None:
        if self.samples is not self._loaded:
            self._loaded, self._near = self.samples, {}
            self.choose(None)


def _around(samples: Samples, position: int, progress: Progress) -> tuple[int, dict[int, Sample]]:
    return position, samples_around(samples, position, progress)


def _beside(
    samples: Samples, sample: Sample, distance: int, progress: Progress
) -> tuple[int, dict[int, Sample]]:
    found = position_of(samples, sample, progress)
    return _around(samples, 0 if found is None else (found + distance) % len(samples), progress)
