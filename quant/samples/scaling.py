"""From the values in a file to the real values that an input takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.ranges import quantized_range
from quantscope.quant.samples.request import DataError, DataRequest, NormalisationNeeded, Remarks
from quantscope.quant.samples.shapes import picture_axes
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.tflite.model_metadata import PortMetadata

Numbers = tuple[float, ...]
_LEAST_PIXEL_STD = 0.6  # that of values from 0 to 1 is at most 0.5


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """The order of the colours, then `(x - mean) / std`, and the change of type."""

    port: Port
    mean: Numbers = (0.0,)
    std: Numbers = (1.0,)
    bgr: bool = False

    @staticmethod
    def of(port: Port, mean: Numbers | None, std: Numbers | None, bgr: bool = False) -> "Scaling":
        """Checks the figures. `bgr` holds only if the input takes a picture in colour."""
        mean, std = mean or (0.0,), std or (1.0,)
        if not all(map(math.isfinite, mean + std)) or 0 in std:
            raise DataError("The mean and std must be finite, and std cannot be 0.")
        channels = port.shape_signature[_channel_axis(port)] if port.shape else 1
        bgr = bgr and channels in (3, 4) and (picture_axes(port.shape_signature) or (None,))[-1] is not None
        if set(mean) == {0} and set(std) == {1}:
            return Scaling(port, bgr=bgr)
        for name, values in (("mean", mean), ("std", std)):
            if len(values) not in (1, channels):
                raise DataError(
                    f'The {name} has {len(values)} values, but input "{text.elided(port.name)}" is '
                    f"{port.shape_text}. Give one value, or one for each channel."
                )
        return Scaling(port, mean, std, bgr)

    def apply(self, values: Array, name: str) -> Array:
        dtype = self.port.dtype.numpy
        if dtype is None:
            return np.char.encode(values) if values.dtype.kind == "U" else values
        is_whole = dtype.kind in "biu" and not self.port.scale
        if not is_whole:
            real = np.promote_types(dtype, np.float32) if dtype.kind in "fc" else np.dtype(np.float32)
            if values.dtype.itemsize > real.itemsize:
                with np.errstate(over="ignore"):  # the infinity gets a warning of its own
                    values = values.astype(real)
            values = values.astype(real, order="C", copy=False)
        if self.bgr:
            axis = _channel_axis(self.port)
            values = values.take([2, 1, 0, 3][: values.shape[axis]], axis)
        if (self.mean, self.std) != ((0,), (1,)):
            shape = (-1, 1, 1) if _channel_axis(self.port) == 1 else (-1,) if self.port.shape else ()
            mean, std = (np.array(figures, np.float32).reshape(shape) for figures in (self.mean, self.std))
            values = np.asarray((values - mean) / std)
        if not is_whole or values.dtype == dtype:
            return values
        with np.errstate(invalid="ignore"):
            whole = values.astype(dtype)
        if (wrong := values[whole != values]).size:
            raise DataError(
                f'Input "{text.elided(self.port.name)}" takes {self.port.dtype.label} values, but '
                f"{text.plain(name)} gives {wrong[0]:.7g}. Check the data, the mean and the std."
            )
        return whole


def _channel_axis(port: Port) -> int:
    axes = picture_axes(port.shape_signature)
    return 1 if axes and axes[2] == 1 else -1


def plain_scalings(ports: Sequence[Port], request: DataRequest) -> tuple[Scaling, ...]:
    """Token ids and flags beside other inputs are not measurements, so they are not scaled."""
    return tuple(
        Scaling.of(port, request.mean, request.std)
        if len(ports) == 1 or port.scale or "FLOAT" in port.dtype.name
        else Scaling(port)
        for port in ports
    )


def image_scaling(
    port: Port, described: PortMetadata | None, request: DataRequest, remarks: Remarks
) -> Scaling:
    if request.std and 0 < max(request.std) < _LEAST_PIXEL_STD:
        remarks.doubt(
            "data-range",
            "The std suits pixels from 0 to 1, but here they run from 0 to 255. "
            "If the figures come from torchvision or the like, multiply the mean and std by 255.",
        )
    if request.mean or request.std or (port.dtype is DType.UINT8 and not port.scale):
        return Scaling.of(port, request.mean, request.std)
    if described is None or not (described.mean and described.std):
        usual = "--std 255 gives 0 to 1, --mean 127.5 --std 127.5 gives -1 to 1, and --std 1 keeps 0 to 255"
        bounds = quantized_range(port)
        holds = f" The input holds {text.number(bounds[0])} to {text.number(bounds[1])}." if bounds else ""
        raise NormalisationNeeded(
            "The model does not say how to scale pixels. Give the mean and std that it was trained with: "
            f"{usual}.{holds}"
        )
    # TFLite's own libraries hand pixels to a uint8 input as they are, so metadata is often careless there.
    # But an input somewhat narrower than the normalised pixels was calibrated on them, and needs them.
    if (
        port.dtype is DType.UINT8
        and not 1.01 < 1 / (port.scale * described.std[0]) < 4
        and len(set(described.mean)) == 1
    ):
        remarks.notes.append("Pixels go to the uint8 input as they are.")
        return Scaling.of(port, (port.zero_point,), (1 / port.scale,))
    mean, std = (", ".join(f"{n:.6g}" for n in values) for values in (described.mean, described.std))
    remarks.notes.append(f"Pixels are scaled as the model's metadata says: mean {mean}; std {std}.")
    return Scaling.of(port, described.mean, described.std)
