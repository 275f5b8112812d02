"""Opens samples as the dialog describes them, and works out what to show. Runs in the background."""

from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.entries import Port, entry_points, shape_text
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.preview import preview, sketch
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_MOST_SHOWN = 12
_VALUES_SHOWN = 2**24


class Glimpse(NamedTuple):
    """One input of one sample."""

    title: str
    lines: tuple[str, ...]
    picture: Array | None  # uint8 RGB
    curve: Array | None  # heights from 0 to 1


class SamplePreview(NamedTuple):
    samples: Samples
    glimpses: tuple[Glimpse, ...]


def preview_samples(
    model: Model, request: DataRequest | None, held: Samples | None, progress: Progress
) -> SamplePreview:
    """Without a request it shows the samples `held`, or else the synthetic ones that stand in for data."""
    samples = open_samples(model, request, progress) if request else held or synthetic_samples(model)
    entries = entry_points(model)
    largest = max(sum(np.prod(port.shape, dtype=float) for port in entry.inputs) for entry in entries)
    count = min(_MOST_SHOWN, max(1, int(_VALUES_SHOWN / max(largest, 1))))
    glimpses = []
    for sample in preview(model, samples, count):
        for given in sample.inputs:
            progress.check()
            lines = [f"Label {sample.label}"] if sample.label is not None else []
            lines += [sample.signature] if sample.signature and len(entries) > 1 else []
            lines += [given.port.name] if len(sample.inputs) > 1 else []
            lines += [shape_text(given.values.shape)]
            lines += [" to ".join(map(text.number, given.bounds))] if given.bounds else []
            glimpses.append(Glimpse(sample.name, tuple(lines), *sketch(given.values)))
    return SamplePreview(samples, tuple(glimpses[: 2 * _MOST_SHOWN]))


def inputs_text(model: Model) -> str:
    def described(port: Port) -> str:
        return f"{text.elided(port.name, 28)} ({port.dtype.label}, {port.shape_text})"

    ports = list(dict.fromkeys(described(port) for entry in entry_points(model) for port in entry.inputs))
    more = f" and {len(ports) - 4:,} more" if len(ports) > 4 else ""
    return f"The model takes {', '.join(ports[:4]) or 'no input'}{more}."
