"""The recipe's options in the window's words: their choices, their purpose, and when they do not apply."""

from dataclasses import replace
from typing import Any, NamedTuple

from quantscope.quant.numerics.ranges import METHOD_LABELS, METHODS
from quantscope.quant.recipe.recipe import CHOICES, INTEGER_MODES, ROUNDINGS_WITH_DATA, Recipe
from quantscope.quant.targets.registry import TARGETS
from quantscope.schema.model import Model


class Option(NamedTuple):
    title: str
    purpose: str
    choices: dict[Any, str] | None = None


_RANGES = {"auto": "Automatic", **{method: METHOD_LABELS[method].capitalize() for method in METHODS}}
MODE_PURPOSES = {
    "dynamic": "int8 weights; activations are quantized on the fly. A quarter of the size; needs no data.",
    "weight-only": "Weights are stored in 8 bits and restored to float when they are used.",
    "float16": "Half the size, with almost no loss.",
    "int8": "Weights and activations in int8, for microcontrollers and accelerators. Needs samples.",
    "int16x8": "int8 weights with int16 activations, where int8 loses too much. Needs samples.",
}
OPTIONS = {
    "mode": Option(
        "Mode",
        "What is quantized.",
        {
            "dynamic": "Dynamic int8",
            "weight-only": "Weights only",
            "float16": "Float16",
            "int8": "Full integer int8",
            "int16x8": "Full integer int16×8",
        },
    ),
    "hybrid_scheme": Option(
        "Scheme",
        "Updated: a scale for each channel of a convolution, and asymmetric inputs.\n"
        "Previous: one scale for each tensor, for older runtimes.",
        {"updated": "Updated", "previous": "Previous"},
    ),
    "min_elements": Option("Min elements", "Weights with fewer elements stay as they are."),
    "weight_type": Option("Weight type", "How weights are stored.", {n: n for n in CHOICES["weight_type"]}),
    "target": Option(
        "Target",
        "The runtime that will run the file. Only encodings that it computes correctly are used.",
        {name: target.label for name, target in TARGETS.items()},
    ),
    "weight_range": Option(
        "Weight range", "Automatic measures when there are samples, else uses min-max.", _RANGES
    ),
    "activation_range": Option("Activation range", "How each activation's range is chosen.", _RANGES),
    "rounding": Option(
        "Rounding",
        "Compensated: uses calibration samples to make a layer's rounding errors cancel.\n"
        "Refitted: also makes up for the errors of the layers before it, and takes longer.",
        {
            "auto": "Automatic",
            "nearest": "Nearest",
            "compensated": "Compensated",
            "refitted": "Refitted",
        },
    ),
    "block_size": Option(
        "Block size",
        "One int4 scale for every so many weights of a dense layer.",
        {None: "Whole channel"} | {size: str(size) for size in (32, 64, 128, 256)},
    ),
    "io_type": Option(
        "Input, output", "The type of the model's inputs and outputs.", {n: n for n in CHOICES["io_type"]}
    ),
    "equalize": Option(
        "Equalize channels",
        "Rescale channels between layers so that one range suits them all. Needs samples.",
    ),
    "integer_only": Option("Integer only", "Fail, naming the operators, rather than leave any in float."),
    "strip_names": Option("Strip names", "Keep only the names of inputs and outputs, for a smaller file."),
}
_NEEDS_SAMPLES = "This needs calibration samples. Add data first."
_FOR_FROZEN_GRAPHS = ("mode", "min_elements", "weight_range")
_FOR_INTEGER_MODES = ("activation_range", "io_type", "equalize", "integer_only")
_NOT_FOR_FLOAT16 = ("hybrid_scheme", "weight_type", "weight_range", "rounding", "block_size")


def option_obstacle(name: str, model: Model, recipe: Recipe, has_samples: bool) -> str | None:
    """Why an option has no effect on this model in this mode."""
    is_integer = recipe.mode in INTEGER_MODES
    if model.format == "graphdef" and name not in _FOR_FROZEN_GRAPHS:
        return "This is for .tflite models: a frozen graph's weights can only become quint8."
    if name in _FOR_INTEGER_MODES and not is_integer:
        return "Only the full integer modes quantize activations."
    if name == "equalize" and not has_samples and not recipe.equalize:
        return _NEEDS_SAMPLES
    if name in _NOT_FOR_FLOAT16 and recipe.mode == "float16":
        return "Float16 has no scales or ranges. Clear the float16 box to use this."
    if name == "hybrid_scheme" and is_integer:
        return (
            "The schemes are for layers that compute in float. Integer layers have a scale for each channel."
        )
    if name == "min_elements" and is_integer and recipe.weight_type != "int4":
        return (
            "An integer operator needs all of its weights as integers. Here the threshold only limits int4."
        )
    if name == "block_size" and recipe.weight_type != "int4":
        return "Blocks are for int4 weights."
    return None


def choice_obstacle(name: str, value: object, recipe: Recipe, has_samples: bool) -> str | None:
    if (name, value) == ("weight_type", "uint8") and recipe.mode != "weight-only":
        return "uint8 weights run only behind DEQUANTIZE, in the weights-only mode."
    if name == "rounding" and value in ROUNDINGS_WITH_DATA and not has_samples:
        return _NEEDS_SAMPLES
    if name == "io_type" and value not in _io_types(recipe.mode):
        return f"In the {recipe.mode} mode, inputs and outputs are {' or '.join(_io_types(recipe.mode))}."
    return None


def with_option(recipe: Recipe, name: str, value: Any) -> Recipe:
    """Also resets whatever the change would make invalid."""
    recipe = replace(recipe, **{name: value})
    if recipe.weight_type == "uint8" and recipe.mode not in ("weight-only", "float16"):
        recipe = replace(recipe, weight_type="int8")
    if recipe.mode in INTEGER_MODES and recipe.io_type not in _io_types(recipe.mode):
        recipe = replace(recipe, io_type=_io_types(recipe.mode)[1])
    return recipe


def _io_types(mode: str) -> tuple[str, ...]:
    return ("float32", "int16") if mode == "int16x8" else ("float32", "int8", "uint8")
