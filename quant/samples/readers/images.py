"""Samples as image files: upright, resized to the input, with pixels from 0 to 255."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from quantscope.quant.analysis.entries import Entry, Port
from quantscope.quant.base import text
from quantscope.quant.samples.folders import IMAGE_SUFFIXES
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import image_scaling
from quantscope.quant.samples.shapes import picture_axes
from quantscope.quant.samples.storage import File, Folder
from quantscope.schema.dtypes import Array

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SENSOR_BITS = (10, 12, 14)
_IMAGES_FOR_DEPTH = 32


@contextmanager
def _image(file: File) -> Iterator[ImageFile]:
    from PIL import Image, UnidentifiedImageError

    try:
        with file.open(seeking=True) as stream, Image.open(stream) as image:
            if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
                raise DataError(
                    f"The image {file} holds signed or floating-point values, which have no set scale. "
                    "Save it with 8 or 16 unsigned bits, or save the samples as .npy."
                )
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise DataError(f"Cannot read the image {file}: {cause}. Replace or remove it.") from error


@dataclass(frozen=True, slots=True)
class ImageFiles:
    folder: Folder
    names: tuple[str, ...]
    port: Port

    @property
    def count(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Row]:
        return (([self._pixels(self.folder.file(name))], name) for name in self.names)

    def _pixels(self, file: File) -> Array:
        from PIL import Image, ImageOps

        wanted = self.port.shape_signature
        axes = picture_axes(wanted)
        assert axes
        height, width, channels = (1 if axis is None else wanted[axis] for axis in axes)
        with _image(file) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit greys rather than scale them
                image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
            elif image.mode == "P":
                image = image.convert("RGBA")
            size = (width if width > 0 else image.width, height if height > 0 else image.height)
            pixels = np.asarray(image.convert(_MODES[channels]).resize(size, Image.Resampling.BILINEAR))
        if axes[2] is not None:
            pixels = np.atleast_3d(pixels).transpose((2, 0, 1) if axes[2] == 1 else (0, 1, 2))
        return pixels if pixels.ndim == len(wanted) else pixels[None]


def _open(source: Source) -> Opened:
    port = source.only_input("Images")
    if not _takes_pictures(source.entry):
        raise DataError(
            f'The shape does not fit: input "{text.elided(port.name)}" takes {port.shape_text}, but '
            f"{source.folder} holds images, which are height×width×channels. Save the samples as .npy."
        )
    scaling = image_scaling(port, source.described[port], source.request, source.remarks)
    _doubt_depth(source)
    rows = ImageFiles(source.folder, source.names, port)
    return Opened(rows, scalings=(scaling,), files=dict.fromkeys(source.names, 1), is_decoded=True)


def _doubt_depth(source: Source) -> None:
    """Cameras and scanners store 10 or 12 bits in 16, and such a picture comes out nearly black."""
    peak, first = 0, ""
    for name in source.names[:_IMAGES_FOR_DEPTH]:
        with _image(source.folder.file(name)) as image:
            if image.mode.startswith("I"):
                found = int(np.asarray(image).max())
            elif any(";16B" in str(tile[3]) or ";16L" in str(tile[3]) for tile in image.tile):
                found = int(np.asarray(image.convert("RGB")).max()) << 8  # Pillow keeps a colour's high byte
            else:
                continue
        peak, first = max(peak, found), first or name
        if peak.bit_length() > _SENSOR_BITS[-1]:
            return
    if first:
        bits = next(bits for bits in _SENSOR_BITS if peak.bit_length() <= bits)
        source.remarks.doubt(
            "bit-depth",
            f"The 16-bit images, such as {text.elided(first)}, use only {bits} bits, so the model sees them "
            f"nearly black. Multiply their values by {2 ** (16 - bits)}, or save the samples as .npy.",
        )


def _takes_pictures(entry: Entry) -> bool:
    return picture_axes(entry.inputs[0].shape_signature) is not None


READER = Reader(IMAGE_SUFFIXES, _open, _takes_pictures)
