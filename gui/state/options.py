"""The recipe's options in the window's words: their choices, their purpose, and when they do not apply."""

from dataclasses import replace
from typing import Any, NamedTuple

from quantscope.quant.numerics.ranges import METHOD_LABELS, METHODS
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import CHOICES, ROUNDINGS_WITH_DATA, Recipe, mode_of
from quantscope.quant.targets.registry import TARGETS
from quantscope.schema.model import Model


class Option(NamedTuple):
    title: str
    purpose: str
    choices: dict[Any, str] | None = None


_RANGES = {"auto": "Automatic", **{method: METHOD_LABELS[method].capitalize() for method in METHODS}}
OPTIONS = {
    "mode": Option("Mode", "What is quantized.", {name: mode.label for name, mode in MODES.items()}),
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
        {name: label for name, (label, _) in TARGETS.items()},
    ),
    "weight_range": Option(
        "Weight range", "Automatic measures when there are samples, else uses min-max.", _RANGES
    ),
    "activation_range": Option("Activation range", "How each activation's range is chosen.", _RANGES),
    "rounding": Option(
        "Rounding",
        "Automatic: makes a layer's rounding errors cancel, with or without samples.\n"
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
    "row_scales": Option(
        "Scales for rows",
        "Give dense weights and tables a scale for each row where one scale hurts. An auto range does too.",
    ),
    "equalize": Option(
        "Equalize channels",
        "Rescale channels between layers so that one range suits them all. Needs samples.",
    ),
    "smooth": Option(
        "Smooth outliers",
        "Move a transformer's outlier channels into its weights. In an integer mode, the steps "
        "between layers stay float.",
    ),
    "integer_only": Option("Integer only", "Fail, naming the operators, rather than leave any in float."),
    "prune": Option("Prune dead channels", "Remove the channels that provably cannot affect the outputs."),
    "strip_names": Option("Strip names", "Keep only the names of inputs and outputs, for a smaller file."),
}
_NEEDS_SAMPLES = "This needs calibration samples. Add data first."
_FOR_FROZEN_GRAPHS = ("mode", "min_elements", "weight_range")


def option_obstacle(name: str, model: Model, recipe: Recipe, has_samples: bool) -> str | None:
    """Why an option has no effect on this model in this mode."""
    mode = mode_of(recipe)
    if model.format == "graphdef" and name not in _FOR_FROZEN_GRAPHS:
        return "This is for .tflite models: a frozen graph's weights can only become quint8."
    if name in mode.ignores:
        return mode.ignores[name]
    if name in ("equalize", "smooth") and not has_samples and not getattr(recipe, name):
        return _NEEDS_SAMPLES
    if name == "min_elements" and mode.is_integer and recipe.weight_type != "int4":
        return (
            "An integer operator needs all of its weights as integers. Here the threshold only limits int4."
        )
    if name == "block_size" and recipe.weight_type != "int4":
        return "Blocks are for int4 weights."
    return None


def choice_obstacle(name: str, value: object, recipe: Recipe, has_samples: bool) -> str | None:
    mode = mode_of(recipe)
    if name == "weight_type" and value not in mode.weight_types:
        return f"{value} weights run only behind DEQUANTIZE, in the weights-only mode."
    if name == "rounding" and value in ROUNDINGS_WITH_DATA and not has_samples:
        return _NEEDS_SAMPLES
    if name == "io_type" and value not in mode.io_types:
        return f"In the {recipe.mode} mode, inputs and outputs are {' or '.join(mode.io_types)}."
    return None


def with_option(recipe: Recipe, name: str, value: Any) -> Recipe:
    """Also resets whatever the change would make invalid."""
    recipe = replace(recipe, **{name: value})
    mode = mode_of(recipe)
    if recipe.weight_type not in mode.weight_types:
        recipe = replace(recipe, weight_type=mode.weight_types[0])
    if mode.is_integer and recipe.io_type not in mode.io_types:
        recipe = replace(recipe, io_type=mode.io_types[1])
    return recipe
