"""The flags that make up a recipe, shared by `quantize` and `tune`."""

import argparse
import re
from dataclasses import fields, replace
from os.path import lexists
from pathlib import Path

from quantscope.quant.cli.paths import input_path, output_path
from quantscope.quant.recipe.opening import OpenedRecipe, open_recipe
from quantscope.quant.recipe.recipe import CHOICES, CustomOp, Recipe, default_recipe, mode_of
from quantscope.quant.targets.registry import NAMES, parse_target
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model

_CHOICE_HELP = {
    "mode": "what to quantize (default: dynamic; weight-only for a frozen graph)",
    "hybrid_scheme": "updated has per-channel convolutions; previous is per-tensor, for old runtimes",
    "weight_type": "uint8 is for the weight-only mode",
    "weight_range": "auto measures when there is data, and is minmax without",
    "activation_range": "for the integer modes",
    "rounding": "auto measures when there is data, and makes errors cancel without",
    "io_type": "the type of the inputs and outputs in the integer modes",
}


def add_recipe_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("recipe", "The first choice is the default. Flags override --recipe.")
    for name, choices in CHOICES.items():
        group.add_argument(f"--{name.replace('_', '-')}", choices=choices, help=_CHOICE_HELP[name])
    flag = group.add_argument
    flag(
        "--min-elements",
        metavar="N",
        type=_count,
        help="leave smaller weights float (1024; 0 in float16 mode)",
    )
    flag("--block-size", metavar="N", type=_count, help="one int4 scale for every N weights of a matrix")
    flag(
        "--integer-only", action="store_const", const=True, help="fail rather than leave an operator in float"
    )
    flag(
        "--smooth",
        action="store_const",
        const=True,
        help="move a transformer's outlier channels into its weights; auto does if it must",
    )
    flag(
        "--row-scales",
        action="store_const",
        const=True,
        help="give dense weights and tables a scale for each row where one scale hurts, as auto does",
    )
    flag("--prune", action="store_const", const=True, help="remove channels that cannot affect the outputs")
    flag("--strip-names", action="store_const", const=True, help="keep only the names of inputs and outputs")
    flag(
        "--strip-provenance",
        action="store_const",
        const=True,
        help="do not record the recipe and the original's hash in the file",
    )
    flag("--target", metavar="T", type=target_name, help=f"the runtime: {NAMES}")
    flag(
        "--custom-op",
        metavar="NAME=1,2[:hybrid]",
        type=_custom_op,
        action="append",
        default=[],
        help="the weight inputs of a custom operator; repeatable",
    )
    flag(
        "--recipe",
        metavar="FILE",
        type=_recipe,
        help="start from this: a recipe, ours or litert-quantizer's, JSON itself, or an exported model",
    )
    flag("--save-recipe", metavar="FILE", type=output_path, help="write the recipe that was used")
    flag("--save-litert-recipe", metavar="FILE", type=output_path, help="write it for litert-quantizer")


def recipe_from_flags(
    arguments: argparse.Namespace, model: Model, base: Recipe | None = None
) -> OpenedRecipe:
    base = base or default_recipe(model)
    recipe, warnings = open_recipe(arguments.recipe, model) if arguments.recipe else (base, ())
    given = {f.name: value for f in fields(Recipe) if (value := getattr(arguments, f.name, None)) is not None}
    names = {custom.name for custom in arguments.custom_op}
    kept = [custom for custom in recipe.custom_ops if custom.name not in names]
    return OpenedRecipe(replace(recipe, **given, custom_ops=(*kept, *arguments.custom_op)), warnings)


def refuse_idle_integer_flags(arguments: argparse.Namespace, recipe: Recipe) -> None:
    """Whoever types these expects an integer model, and would otherwise get a float one."""
    typed = {
        "--integer-only": arguments.integer_only,
        "--io-type": arguments.io_type not in (None, "float32"),
    }
    given = next((flag for flag, is_typed in typed.items() if is_typed), None)
    if given and not mode_of(recipe).is_integer:
        raise QuantscopeError(f"{given} is for the integer modes. Add --mode int8 or --mode int16x8.")


def target_name(typed: str) -> str:
    try:
        return parse_target(typed).name
    except QuantscopeError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _recipe(typed: str) -> Path | str:
    return typed if typed.lstrip().startswith(("{", "[{")) and not lexists(typed) else input_path(typed)


def _count(typed: str) -> int:
    if not typed.isdecimal():
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number, 0 or more")
    return int(typed)


def _custom_op(typed: str) -> CustomOp:
    match = re.fullmatch(r"(.+)=(\d+(?:, *\d+)*)(:hybrid)?", typed)
    if not match:
        raise argparse.ArgumentTypeError(f"{typed!r} is not of the form NAME=1,2 or NAME=1,2:hybrid")
    return CustomOp(match[1], tuple(int(slot) for slot in match[2].split(",")), bool(match[3]))
