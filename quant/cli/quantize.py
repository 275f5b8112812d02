"""`quantscope quantize`."""

import argparse
from pathlib import Path

from quantscope.quant import text
from quantscope.quant.cli.recipe_flags import add_recipe_flags, recipe_from_flags
from quantscope.quant.cli.terminal import print_json, print_table, say, terminal_progress, warn
from quantscope.quant.export import Export, check_output, default_output, export
from quantscope.quant.plan.plan import Plan
from quantscope.quant.preview import Preview, make_preview
from quantscope.quant.recipe.file import write_recipe
from quantscope.quant.report import decided_tensors, describe_outcome
from quantscope.quant.statistics import Statistics
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flags(parser)
    parser.add_argument("--dry-run", action="store_true", help="print each decision, and write no model")
    add_recipe_flags(parser)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=Path, help="default: <stem>.<mode>.tflite beside it"
    )
    parser.add_argument("--no-verify", action="store_true", help="do not run the result in LiteRT first")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    model = read_model(arguments.model)
    warn(model.warnings)
    recipe = recipe_from_flags(arguments, model)
    output = None if arguments.dry_run else arguments.output or default_output(model, recipe.mode)
    check_destinations(model, arguments, output)
    with terminal_progress() as progress:
        preview = make_preview(Statistics(model), recipe, progress)
        done = output and export(
            preview, output, force=arguments.force, verified=not arguments.no_verify, progress=progress
        )
    if arguments.save_recipe:
        write_recipe(recipe, arguments.save_recipe, replace=arguments.force)
    if arguments.json:
        print_json(describe_outcome(preview, done))
    else:
        print_outcome(preview, done)
    warn(done.warnings if done else preview.warnings)
    return 0


def check_destinations(model: Model, arguments: argparse.Namespace, output: Path | None) -> None:
    paths = [path for path in (output, arguments.save_recipe) if path]
    for path in paths:
        check_output(model, path, arguments.force)
    if len({path.resolve() for path in paths}) < len(paths):
        raise QuantscopeError("The model and the recipe cannot both be written to one file.")


def print_outcome(preview: Preview, done: Export | None) -> None:
    quantized, weights = preview.plan.weight_counts
    if done:
        say(f"Wrote {done.path} ({preview.size:,} bytes)")
    else:
        _print_plan(preview.plan)
        say(f"Would write {preview.size:,} bytes")
    runtime = f"; needs TFLite {preview.runtime}" if preview.runtime else ""
    say(f"{preview.size_text}; {quantized:,} of {text.counted(weights, 'weight')} quantized{runtime}")
    if done:
        if quantized < weights:
            say("--dry-run gives the reason for each one that was left.")
        say(done.verification.summary)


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
