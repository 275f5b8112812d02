"""MediaPipe Tasks: LiteRT, behind code that feeds a model as its metadata says."""

from dataclasses import replace

import numpy as np

from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.targets.constraints import ANY, miscomputes, refuses
from quantscope.quant.targets.litert import LITERT
from quantscope.schema.dtypes import DType
from quantscope.schema.model import MODEL_METADATA, Model, Tensor
from quantscope.schema.tflite.model_metadata import port_metadata

_PIXELS = np.array([[0.0], [255.0]])
_MOST_PIXEL_ERROR = 16  # levels of 255; less is like a slight change of exposure


def _inputs(model: Model, *dtypes: DType) -> list[Tensor]:
    return [tensor for tensor in model.subgraphs[0].inputs if tensor.dtype in dtypes]


def _has_coded_sound(model: Model) -> bool:
    ports = (port_metadata(model, tensor) for tensor in _inputs(model, DType.INT8, DType.UINT8, DType.INT16))
    return any(port and port.content == "audio" for port in ports)


def _misreads_pixels(model: Model) -> bool:
    """It hands a uint8 input the pixels as they are, so their codes must stand for the normalized values."""
    for tensor in _inputs(model, DType.UINT8):
        port, encoding = port_metadata(model, tensor), stored_encoding(tensor)
        if port and port.content == "image" and len(port.mean) == len(port.std) > 0 and encoding.is_quantized:
            read_as = (_PIXELS - encoding.zero_point[0]) * encoding.scale[0] * port.std + port.mean
            if np.abs(read_as - _PIXELS).max() > _MOST_PIXEL_ERROR:
                return True
    return False


_INPUTS = (
    refuses(ANY, "a sound input that is not float", _has_coded_sound),
    refuses(
        ANY,
        "an int8 or int16 input; for a picture it takes uint8 or float32",
        lambda model: _inputs(model, DType.INT8, DType.INT16) and not _has_coded_sound(model),
    ),
    miscomputes(
        ANY, "a uint8 picture whose range is not that of the metadata's normalization", _misreads_pixels
    ),
)
MEDIAPIPE = replace(LITERT, name="mediapipe", label="MediaPipe Tasks", layout=(*_INPUTS, *LITERT.layout))


def is_for_mediapipe(model: Model) -> bool:
    return model.metadata_named(MODEL_METADATA) is not None


def mediapipe_warnings(model: Model) -> list[str]:
    broken = (row for row in _INPUTS if is_for_mediapipe(model) and row.applies(model))
    return [f"{row.violation(MEDIAPIPE.label).text}." for row in broken]
