"""`quantscope quantize`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.cli.data_flags import add_data_flags, calibration_from_flags, data_request
from quantscope.quant.cli.paths import input_path, output_path
from quantscope.quant.cli.recipe_flags import add_recipe_flags, recipe_from_flags, refuse_idle_integer_flags
from quantscope.quant.cli.target_report import print_micro_needs
from quantscope.quant.cli.terminal import print_json, print_table, say, terminal_progress, warn
from quantscope.quant.pipeline.export import check_output, default_output
from quantscope.quant.pipeline.quantize import Outcome, decided_tensors, quantize_model
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.file import write_recipe
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.targets.c_array import c_array_paths, write_c_array
from quantscope.quant.targets.target import parse_target
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model
from quantscope.schema.output import real_path

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flags(parser)
    add_recipe_flags(parser)
    add_data_flags(parser)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=input_path)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=output_path, help="default: <stem>.<mode>.tflite beside it"
    )
    parser.add_argument(
        "--c-array",
        metavar="FILE",
        type=output_path,
        help="also write the result as C source, with a header beside it",
    )
    parser.add_argument("--dry-run", action="store_true", help="print each decision, and write no model")
    parser.add_argument("--no-verify", action="store_true", help="do not run the result in LiteRT first")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    model = read_model(arguments.model)
    statistics, recipe = Statistics(model), recipe_from_flags(arguments, model)
    refuse_idle_integer_flags(arguments, recipe)
    check_destinations(model, arguments, recipe.mode)
    with terminal_progress() as progress:
        calibration = calibration_from_flags(arguments, statistics, progress)
        outcome = deliver(arguments, statistics, recipe, calibration, progress)
    if arguments.json:
        print_json(outcome.to_json())
    else:
        print_outcome(arguments, outcome)
    warn(outcome.warnings)
    return 0


def check_destinations(model: Model, arguments: argparse.Namespace, mode: str) -> None:
    """Before the work, so that none of it is wasted."""
    if arguments.c_array and model.format != "tflite":
        raise QuantscopeError("--c-array is for .tflite models: no microcontroller runs a frozen graph.")
    output = _output(model, arguments, mode)
    paths = [output, *(c_array_paths(arguments.c_array) if arguments.c_array else ())] if output else []
    request = data_request(arguments)
    inputs = request.files() if request else []
    if arguments.save_recipe:  # it may replace the recipe that was read
        check_output(model, arguments.save_recipe, arguments.force, inputs)
    for path in paths:
        check_output(model, path, arguments.force, [*inputs, *filter(None, [arguments.recipe])])
    paths += filter(None, [arguments.save_recipe])
    if len(set(map(real_path, paths))) < len(paths):
        raise QuantscopeError("Two outputs cannot both be written to one file. Give each a name of its own.")


def deliver(
    arguments: argparse.Namespace,
    statistics: Statistics,
    recipe: Recipe,
    calibration: Calibration | None,
    progress: Progress,
) -> Outcome:
    """Writes the model, and whatever else the flags ask for."""
    output, force = _output(statistics.model, arguments, recipe.mode), arguments.force
    outcome = quantize_model(
        statistics, recipe, calibration, output, progress, force=force, verified=not arguments.no_verify
    )
    if output and arguments.c_array:
        preview = outcome.preview
        write_c_array(
            preview.result.model, preview.pieces, arguments.c_array, replace=force, progress=progress
        )
    if arguments.save_recipe:
        write_recipe(recipe, arguments.save_recipe, replace=force)
    return outcome


def _output(model: Model, arguments: argparse.Namespace, mode: str) -> Path | None:
    return None if arguments.dry_run else arguments.output or default_output(model, mode)


def print_outcome(arguments: argparse.Namespace, outcome: Outcome) -> None:
    preview, done = outcome.preview, outcome.export
    quantized, weights = preview.plan.weight_counts
    if done:
        say(f"Wrote {done.path} ({preview.size:,} bytes)")
        if arguments.c_array:
            say("Wrote {} and {}".format(*c_array_paths(arguments.c_array)))
    else:
        _print_plan(preview.plan)
        say(f"Would write {preview.size:,} bytes")
    runtime = f"; needs {preview.runtime}" if preview.runtime else ""
    say(f"{preview.size_text}; {quantized:,} of {text.counted(weights, 'weight')} quantized{runtime}")
    if done and quantized < weights:
        say("--dry-run gives the reason for each one that was left.")
    for note in filter(None, (preview.kept_text, *outcome.notes)):
        say(note)
    if done:
        say(done.verification.summary)
    print_micro_needs(preview.result.model, parse_target(preview.plan.recipe.target))


def _print_plan(plan: Plan) -> None:
    rows = []
    for tensor in decided_tensors(plan):
        decision, before = plan.of_tensor(tensor), tensor.dtype.label
        change = f"{before} → {decision.encoding.dtype.label}" if decision.encoding else before
        place = f"{tensor.subgraph.index}:{tensor.index}"
        rows.append((place, text.elided(tensor.label, 44), text.shape(tensor), change, decision.reason))
    print_table(("Tensor", "Name", "Shape", "Type", "Why"), rows)
    floats = [(op, decision) for op, decision in plan.operators.items() if decision.kernel == "float"]
    if floats and plan.recipe.mode not in ("weight-only", "float16"):
        say()
        rows_of_floats = [(f"{op.subgraph.index}:{op.index}", op.label, d.reason) for op, d in floats]
        print_table(("Operator", "Computes in float", "Why"), rows_of_floats)
    say()
