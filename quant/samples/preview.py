"""What a model will receive, in a form that can be shown."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.classes import find_classifier
from quantscope.quant.analysis.entries import Port, entry_points, rounded
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.shapes import picture_axes
from quantscope.quant.samples.text.passage import Passage
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_THUMBNAIL_SIDE = 128
_LEAST_SIDE, _LEAST_MATRIX_SIDE = 8, 4


class Sketch(NamedTuple):
    """A sample, small enough to draw: a picture, a curve, or the start of its text."""

    picture: Array | None = None  # uint8 RGB
    curve: Array | None = None  # heights from 0 to 1
    words: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class InputPreview:
    port: Port
    values: Array  # real values; for a quantized input, as they are after its rounding and clipping
    bounds: tuple[float, float] | None  # of the finite values
    picture: Array | None  # see `thumbnail`


@dataclass(frozen=True, slots=True, eq=False)
class SamplePreview:
    name: str
    signature: str | None
    label: str | None  # the name of its class, or else the index
    inputs: tuple[InputPreview, ...]
    passage: Passage | None


def preview(model: Model, samples: Samples, count: int = 12) -> tuple[SamplePreview, ...]:
    """The first samples. It reads files but does not run the model."""
    entries = entry_points(model)
    names = [class_names_for(model, samples, number) for number in range(len(entries))]
    return tuple(
        SamplePreview(
            sample.name,
            entries[sample.entry].key,
            None if sample.label is None else class_text(sample.label, names[sample.entry]),
            tuple(map(_input_preview, entries[sample.entry].inputs, sample.inputs)),
            sample.passage,
        )
        for sample in islice(samples, count)
    )


def class_names_for(model: Model, samples: Samples, entry: int) -> tuple[str, ...]:
    classifier = find_classifier(model, entry_points(model)[entry], samples.is_labelled)
    if classifier and classifier.names:
        return classifier.names
    return samples.class_names(entry) if isinstance(samples, FileSamples) else ()


def class_text(index: int, names: tuple[str, ...]) -> str:
    return names[index] if 0 <= index < len(names) else str(index)


def _input_preview(port: Port, values: Array) -> InputPreview:
    if port.scale:
        values = rounded(values, port)
    finite = values[np.isfinite(values)] if values.dtype.kind in "biuf" else np.empty(0)
    bounds = (float(finite.min()), float(finite.max())) if finite.size else None
    return InputPreview(port, values, bounds, thumbnail(values))


def picture_of(values: Array) -> Array | None:
    """Contiguous uint8 RGB, height×width×3, stretched over the values' range; None if not a picture."""
    axes = picture_axes(values.shape)
    if axes is None or values.dtype.kind not in "iuf" or min(values.shape[n] for n in axes[:2]) < _LEAST_SIDE:
        return None
    height, width = values.shape[axes[0]], values.shape[axes[1]]
    pixels = (np.moveaxis(values, 1, -1) if axes[2] == 1 else values).reshape(height, width, -1)[..., :3]
    pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    pixels = np.rint((pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))).astype(np.uint8)
    return np.broadcast_to(pixels, (height, width, 3)).copy()


def thumbnail(values: Array) -> Array | None:
    if (picture := picture_of(values)) is None:
        return None
    from PIL import Image

    image = Image.fromarray(picture)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return np.array(image)


def sketch(values: Array) -> Sketch:
    if (picture := thumbnail(values)) is not None:
        return Sketch(picture)
    if values.dtype.kind not in "biuf" or not (finite := values[np.isfinite(values)]).size:
        return Sketch()
    low, high, points = float(finite.min()), float(finite.max()), _THUMBNAIL_SIDE
    values = values.squeeze()
    is_matrix = values.ndim == 2 and min(values.shape) >= _LEAST_MATRIX_SIDE
    if is_matrix:
        values = values[:: -(-values.shape[0] // points), :: -(-values.shape[1] // points)]
    elif (values := values.ravel()).size > 2 * points:  # the extremes of each stretch, as for a waveform
        starts = np.linspace(0, values.size, points, endpoint=False).astype(np.intp)
        values = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], 1).ravel()
    finite = np.nan_to_num(values.astype(np.float64), nan=low, neginf=low, posinf=high)
    heights = (finite - low) / (high - low) if high > low else np.full(finite.shape, 0.5)
    if is_matrix:
        return Sketch(np.repeat(np.rint(255 * heights).astype(np.uint8)[..., None], 3, axis=2))
    return Sketch(curve=heights)
