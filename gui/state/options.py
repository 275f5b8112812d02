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
    effect: str
    advice: str  # when one would want it
    choices: dict[Any, str] | None = None

    @property
    def purpose(self) -> str:
        return f"{self.effect}\n{self.advice}"


_RANGES = {"auto": "Automatic", **{method: METHOD_LABELS[method].capitalize() for method in METHODS}}
OPTIONS = {
    "mode": Option(
        "Mode",
        "What is quantized.",
        "Choose by where the file will run.",
        {name: mode.label for name, mode in MODES.items()},
    ),
    "hybrid_scheme": Option(
        "Scheme",
        "Updated has a scale for each channel of a convolution, and is the more exact.",
        "Choose Previous, with one scale for each tensor, only for a runtime older than TFLite 2.5.",
        {"updated": "Updated", "previous": "Previous"},
    ),
    "min_elements": Option(
        "Min elements",
        "Weights with fewer elements stay as they are.",
        "Lower it when a model of many small layers hardly shrinks. Raise it to spare such layers.",
    ),
    "weight_type": Option(
        "Weight type",
        "How weights are stored.",
        "Choose int4 when int8 is still too large, and you have samples to check the result on.",
        {n: n for n in CHOICES["weight_type"]},
    ),
    "target": Option(
        "Target",
        "The runtime that will run the file. Only encodings that it computes correctly are used.",
        "Change it for a microcontroller, an accelerator, or an app that ships an older TFLite.",
        {name: label for name, (label, _) in TARGETS.items()},
    ),
    "weight_range": Option(
        "Weight range",
        "How far each weight's integers reach. Values beyond that are clipped.",
        "Leave it automatic unless you must match another tool, or want to see what one method does.",
        _RANGES,
    ),
    "activation_range": Option(
        "Activation range",
        "How far each activation's integers reach. Values beyond that are clipped.",
        "Choose a method yourself to skip the search, or to stop Automatic from leaving layers in float.",
        _RANGES,
    ),
    "rounding": Option(
        "Rounding",
        "How each weight gets its integer.",
        "It matters most at four bits. Choose Nearest when you want the result at once.",
        {"auto": "Automatic", "nearest": "Nearest", "compensated": "Compensated", "refitted": "Refitted"},
    ),
    "block_size": Option(
        "Block size",
        "One int4 scale for every so many weights of a dense layer.",
        "Choose 32 when a language model loses too much at four bits. Larger blocks give a smaller file.",
        {None: "Whole channel"} | {size: str(size) for size in (32, 64, 128, 256)},
    ),
    "io_type": Option(
        "Input, output",
        "The type of the model's inputs and outputs.",
        "Keep float32 if your app's code must not change. Choose integers for a microcontroller or an NPU.",
        {n: n for n in CHOICES["io_type"]},
    ),
    "row_scales": Option(
        "Scales for rows",
        "Gives dense weights and tables a scale for each row where one scale hurts.",
        "Tick it if you chose the weight range yourself and Health lists outlier channels.",
    ),
    "equalize": Option(
        "Equalize channels",
        "Rescales channels between layers so that one range suits them all. Needs samples.",
        "Try it when the Channels plot shows very unlike ranges, as is common in MobileNets.",
    ),
    "smooth": Option(
        "Smooth outliers",
        "Moves outlier channels into the weights. In an integer mode, the steps between layers stay float.",
        "Try it when a transformer, such as BERT, comes out poorly.",
    ),
    "integer_only": Option(
        "Integer only",
        "Fails, naming the operators, rather than leave any in float.",
        "Tick it for hardware that has no float arithmetic.",
    ),
    "prune": Option(
        "Prune dead channels",
        "Removes the channels that provably cannot affect the outputs.",
        "Tick it when Health lists dead channels: it saves flash and RAM, and costs no accuracy.",
    ),
    "strip_names": Option(
        "Strip names",
        "Keeps only the names of inputs and outputs, and leaves out the record of the recipe.",
        "Tick it when the last few kB count, as in a microcontroller's flash.",
    ),
    "strip_provenance": Option(
        "Strip the record",
        "Leaves out the record of the recipe and of the original's hash.",
        "Tick it if the file must not tell how it was made. Tune does so to meet a size limit.",
    ),
}
_RANGE_ADVICE = {
    "auto": "The usual choice. With samples, it tries the methods and keeps the best.",
    "minmax": "Clips nothing. For when the rare extremes matter, or to match TFLite's own quantizer.",
    "percentile": "Clips one value in a thousand. For when a few stray values stretch the range.",
    "mse": "Balances clipping against rounding. For four bits, where steps are scarce.",
    "entropy": "Keeps the histogram's shape. For values with a long, thin tail.",
}
_CHOICE_ADVICE: dict[str, dict[Any, str]] = {
    "mode": {name: mode.purpose for name, mode in MODES.items()},
    "weight_type": {
        "int8": "The usual choice: a quarter of the size, and little loss.",
        "uint8": "For old tools that expect unsigned weights.",
        "int4": "For when int8 is still too large. Check the result on samples.",
    },
    "target": {
        "litert": "For an app or a server with the current runtime, on the CPU.",
        "gpu": "For an app that turns on LiteRT's GPU accelerator.",
        "micro": "For a microcontroller. Use it with the full integer int8 mode.",
        "ethos-u": "For Arm's NPU, when Vela will compile the file. Use it with a full integer mode.",
    },
    "weight_range": _RANGE_ADVICE,
    "activation_range": _RANGE_ADVICE,
    "rounding": {
        "auto": "The usual choice. It makes a layer's rounding errors cancel, with or without samples.",
        "nearest": "For the quickest result, or to match TFLite's own quantizer.",
        "compensated": "Uses the samples to make a layer's rounding errors cancel. For int4 above all.",
        "refitted": "Also makes up for the layers before. For int4 convolutions, when you can wait longer.",
    },
    "io_type": {
        "float32": "For a file that replaces the original with no change to your code.",
        "int8": "For a microcontroller or an NPU. Your code then scales the values.",
        "uint8": "For code that passes pixels as bytes, as MediaPipe's image tasks do.",
        "int16": "For the int16×8 mode on hardware without float.",
    },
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


def choice_advice(name: str, value: object) -> str:
    """When one would want this value of an option."""
    return _CHOICE_ADVICE.get(name, {}).get(value, OPTIONS[name].advice)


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
