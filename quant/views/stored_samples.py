"""Samples in a scratch file, so that any one of them can be read at once."""

import weakref
from dataclasses import replace
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.base.scratch import scratch_folder
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.sample_cache import SampleCache, cache_samples
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.preview import Sketch, picture_of, sketch
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.text.reading import Reading
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model

_FRAMES_AHEAD = 500
_SKETCHED_CHARACTERS = 300


class StoredSamples:
    """In the order of their files. A sample with NaN is left out, as calibration leaves it out."""

    def __init__(
        self, model: Model, source: Samples, worker: Worker, calibration: Calibration | None = None
    ) -> None:
        self.source, self.reading = source, Reading(model, source)
        self._owner = calibration if calibration and calibration.source is source else None
        if self._owner:
            cache = self._owner.samples
        else:
            folder = scratch_folder()
            weakref.finalize(self, folder.cleanup)
            cache = worker.call(cache_samples, source, Path(folder.name, "samples"))
        if not cache:
            raise QuantscopeError("Every sample holds NaN, so there is nothing to show.")
        self.all = replace(cache, records=tuple(sorted(cache.records, key=lambda record: record.number)))
        files = source if isinstance(source, FileSamples) else None
        self._is_bgr = bool(files and files.request.bgr)
        self.sample_rate = files.sample_rate if files else None

    def __len__(self) -> int:
        return len(self.all)

    def __getitem__(self, position: int) -> Sample:
        """A frame comes with its lead-in."""
        return next(iter(self.between(position, position + 1)))

    def between(self, start: int, stop: int) -> SampleCache:
        return replace(self.all, records=self.all.records[start:stop])

    def name(self, position: int) -> str:
        return self.all.records[position].name

    def label(self, position: int) -> int | None:
        return label if (label := self.all.records[position].label) >= 0 else None

    def stream_around(self, position: int) -> range:
        """The frames of its stream, up to some way after it. Any other sample stands alone."""
        records = self.all.records
        start, stop = records[position].start, position + 1
        while stop < min(len(records), position + _FRAMES_AHEAD) and records[stop].start == start:
            stop += 1
        return range(start, stop)

    def picture(self, sample: Sample) -> Array | None:
        """Of its first input that is one, in true colours."""
        found = next((picture for picture in map(picture_of, sample.inputs) if picture is not None), None)
        return found[..., ::-1].copy() if found is not None and self._is_bgr else found

    def sketch(self, position: int) -> Sketch:
        """Of its text, or else of its largest input that is not a state."""
        sample = self[position]
        if said := self.reading.text(sample):
            return Sketch(words=text.plain(" ".join(said[:_SKETCHED_CHARACTERS].split())))
        if sample.passage:
            return sketch(sample.passage.ids)
        states = {fed for _, fed in self.all.loops.get(sample.entry, ())}
        inputs = [values for place, values in enumerate(sample.inputs) if place not in states]
        found = sketch(max(inputs, key=lambda values: values.size)) if inputs else Sketch()
        return (
            Sketch(found.picture[..., ::-1].copy()) if found.picture is not None and self._is_bgr else found
        )
