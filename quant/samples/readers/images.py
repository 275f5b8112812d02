"""Samples as image files: upright, resized to the input, with pixels from 0 to 255."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.folders import IMAGE_SUFFIXES
from quantscope.quant.samples.readers.reader import Opened, Reader, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import image_scaling
from quantscope.quant.samples.shapes import picture_axes
from quantscope.schema.dtypes import Array

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


@dataclass(frozen=True, slots=True)
class ImageFiles:
    folder: Path
    names: tuple[str, ...]
    port: Port

    @property
    def count(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[list[Array], str]]:
        return (([self._pixels(self.folder / name)], name) for name in self.names)

    def _pixels(self, path: Path) -> Array:
        from PIL import Image, ImageOps

        wanted = self.port.shape_signature
        axes = picture_axes(wanted)
        assert axes
        height, width, channels = (1 if axis is None else wanted[axis] for axis in axes)
        try:
            with Image.open(path) as file:
                if file.mode == "F" or (file.mode, file.format) == ("I", "TIFF"):
                    raise DataError(
                        f"The image {text.plain(str(path))} holds signed or floating-point values, which "
                        "have no set scale. Save it with 8 or 16 unsigned bits, or save the samples as .npy."
                    )
                image = ImageOps.exif_transpose(file)
                if image.mode.startswith("I"):  # Pillow would clip 16-bit greys rather than scale them
                    image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
                elif image.mode == "P":
                    image = image.convert("RGBA")
                size = (width if width > 0 else image.width, height if height > 0 else image.height)
                pixels = np.asarray(image.convert(_MODES[channels]).resize(size, Image.Resampling.BILINEAR))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise DataError(
                f"Cannot read the image {text.plain(str(path))}: {error}. Replace or remove it."
            ) from error
        if axes[2] is not None:
            pixels = np.atleast_3d(pixels).transpose((2, 0, 1) if axes[2] == 1 else (0, 1, 2))
        return pixels if pixels.ndim == len(wanted) else pixels[None]


def _open(source: Source) -> Opened:
    port = source.entry.inputs[0]
    if picture_axes(port.shape_signature) is None:
        raise DataError(
            f'The shape does not fit: input "{text.elided(port.name)}" takes {port.shape_text}, but '
            f"{source.folder} holds images, which are height×width×channels. Save the samples as .npy."
        )
    scaling = image_scaling(port, source.described, source.request, source.remarks)
    return Opened(ImageFiles(source.folder, source.names, port), scalings=(scaling,))


READER = Reader(IMAGE_SUFFIXES, _open, lambda e: bool(picture_axes(e.inputs[0].shape_signature)), True)
