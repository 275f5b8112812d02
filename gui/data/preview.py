"""Opens samples as the dialog describes them, and works out what to show. Runs in the background."""

from itertools import islice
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
from quantscope.quant.samples.text.finding import cached_decoder
from quantscope.quant.samples.text.reading import Reading
from quantscope.quant.views.parts import Prose, Span
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_MOST_SHOWN = 12
_VALUES_SHOWN = 2**24
_MOST_TEXTS, _TOKEN_HEAT = 6, 0.35


class Glimpse(NamedTuple):
    """One input of one sample."""

    title: str
    lines: tuple[str, ...]
    picture: Array | None  # uint8 RGB
    curve: Array | None  # heights from 0 to 1
    words: str = ""


class SamplePreview(NamedTuple):
    samples: Samples
    glimpses: tuple[Glimpse, ...]
    texts: tuple[Prose, ...]  # of the samples that are text, with every other token shaded


def preview_samples(
    model: Model, request: DataRequest | None, held: Samples | None, progress: Progress
) -> SamplePreview:
    """Without a request it shows the samples `held`, or else the synthetic ones that stand in for data."""
    samples = open_samples(model, request, progress) if request else held or synthetic_samples(model)
    entries = entry_points(model)
    largest = max(sum(np.prod(port.shape, dtype=float) for port in entry.inputs) for entry in entries)
    # Text leaves a model's caches empty, however large they are.
    is_text = any(sample.passage for sample in islice(samples, 1))
    count = _MOST_SHOWN if is_text else min(_MOST_SHOWN, max(1, int(_VALUES_SHOWN / max(largest, 1))))
    glimpses, texts, reading = [], [], Reading(model, samples) if is_text else None
    for sample in preview(model, samples, count):
        if sample.passage and reading:
            pieces = reading.pieces(sample.passage.ids.tolist())
            facts = [
                text.counted(len(pieces), "token"),
                *([f"label {sample.label}"] * (sample.label is not None)),
            ]
            spans = map(_token, range(len(pieces)), pieces, sample.passage.ids.tolist())
            texts.append(Prose(text.plain(f"{sample.name}: {', '.join(facts)}"), tuple(spans)))
            continue
        for given in sample.inputs:
            progress.check()
            lines = [f"Label {sample.label}"] if sample.label is not None else []
            lines += [sample.signature] if sample.signature and len(entries) > 1 else []
            lines += [given.port.name] if len(sample.inputs) > 1 else []
            lines += [shape_text(given.values.shape)]
            lines += [" to ".join(map(text.number, given.bounds))] if given.bounds else []
            glimpses.append(Glimpse(sample.name, tuple(lines), *sketch(given.values)))
    return SamplePreview(samples, tuple(glimpses[: 2 * _MOST_SHOWN]), tuple(texts[:_MOST_TEXTS]))


def _token(place: int, piece: str, index: int) -> Span:
    return Span(piece, _TOKEN_HEAT * (place % 2), remarks=(f"Token {index} at position {place}",))


def inputs_text(model: Model) -> str:
    def described(port: Port) -> str:
        return f"{text.elided(port.name, 28)} ({port.dtype.label}, {port.shape_text})"

    if decoder := cached_decoder(model):
        return f"The model takes tokens, and keeps up to {decoder.decode.context:,} of them in a cache."
    ports = list(dict.fromkeys(described(port) for entry in entry_points(model) for port in entry.inputs))
    more = f" and {len(ports) - 4:,} more" if len(ports) > 4 else ""
    return f"The model takes {', '.join(ports[:4]) or 'no input'}{more}."
