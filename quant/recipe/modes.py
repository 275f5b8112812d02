"""The modes. A new one is a new row; the first is the default."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    name: str
    label: str
    purpose: str
    steps: Mapping[str, tuple[str, ...]]  # for each format, the keys of planners.steps.STEPS to apply in turn
    ignores: Mapping[str, str]  # the recipe's options that have no effect, and why
    activation_bits: int | None = None  # None where activations stay float
    has_hybrid_kernels: bool = False
    weight_types: tuple[str, ...] = ("int8", "int4")
    io_types: tuple[str, ...] = ("float32", "int8", "uint8")
    min_elements: int = 1024

    @property
    def is_integer(self) -> bool:
        return self.activation_bits is not None


_WEIGHT_STEPS = (
    "equalization",
    "awq",
    "weights",
    "store-equalized",
    "gptq",
    "data-free",
    "bias-correction",
    "pruning",
)
_CALIBRATED_STEPS = ("equalization", "smoothing", "integer", "store-equalized", "gptq", "bias-correction")
_INTEGER_STEPS = (*_CALIBRATED_STEPS, "pruning")
_INT8_STEPS = (*_CALIBRATED_STEPS, "legacy-uint8", "pruning")
_FLOAT_IGNORES = dict.fromkeys(
    ("activation_range", "io_type", "integer_only"),
    "Only the full integer modes quantize activations.",
)
_FLOAT16_IGNORES = _FLOAT_IGNORES | dict.fromkeys(
    (
        "hybrid_scheme",
        "weight_type",
        "weight_range",
        "rounding",
        "block_size",
        "row_scales",
        "equalize",
        "smooth",
    ),
    "Float16 has no scales or ranges.",
)
_INTEGER_IGNORES = {
    "hybrid_scheme": "The schemes are for layers that compute in float. "
    "Integer layers have a scale for each channel.",
    "row_scales": "Integer layers have a scale for each channel already.",
}
_ROWS = (
    Mode(
        "dynamic",
        "Dynamic int8",
        "int8 weights; activations are quantized on the fly. A quarter of the size; needs no data. "
        "Start here for a phone's or a computer's CPU.",
        {"tflite": _WEIGHT_STEPS},
        _FLOAT_IGNORES,
        has_hybrid_kernels=True,
    ),
    Mode(
        "weight-only",
        "Weights only",
        "Weights are stored in 8 bits and restored to float when they are used. "
        "Choose it when the dynamic mode loses too much, and only the file's size matters.",
        {"tflite": _WEIGHT_STEPS, "graphdef": ("frozen-graph", "gptq")},
        _FLOAT_IGNORES,
        weight_types=("int8", "uint8", "int4"),
    ),
    Mode(
        "float16",
        "Float16",
        "Half the size, with almost no loss. Choose it for a GPU, or when no loss is acceptable.",
        {"tflite": _WEIGHT_STEPS},
        _FLOAT16_IGNORES,
        weight_types=("int8", "uint8", "int4"),
        min_elements=0,
    ),
    Mode(
        "int8",
        "Full integer int8",
        "Weights and activations in int8, for microcontrollers and accelerators. Needs samples.",
        {"tflite": _INT8_STEPS},
        _INTEGER_IGNORES,
        activation_bits=8,
        has_hybrid_kernels=True,
    ),
    Mode(
        "int16x8",
        "Full integer int16×8",
        "int8 weights with int16 activations, where int8 loses too much. Needs samples.",
        {"tflite": _INTEGER_STEPS},
        _INTEGER_IGNORES,
        activation_bits=16,
        has_hybrid_kernels=True,
        io_types=("float32", "int16"),
    ),
)
MODES = {mode.name: mode for mode in _ROWS}
