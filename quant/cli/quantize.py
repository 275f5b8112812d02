"""`quantscope quantize`."""

import argparse
from dataclasses import replace
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.cli.data_flags import add_data_flags, evidence_request
from quantscope.quant.cli.paths import add_html_flag, add_part_flag, input_path, output_path
from quantscope.quant.cli.recipe_flags import add_recipe_flags, recipe_from_flags, refuse_idle_integer_flags
from quantscope.quant.cli.terminal import (
    LIMIT_NOT_MET,
    print_json,
    print_table,
    print_verdict,
    say,
    terminal_progress,
    warn,
)
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.quantize import Outcome, decided_tensors, quantize_file
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import mode_of
from quantscope.quant.report.ports import integer_port_lines
from quantscope.quant.targets.c_array import c_array_paths
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import read_model
from quantscope.schema.identify import is_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flags(parser)
    parser.add_argument(
        "--candidate", metavar="NAME", help="of a project given as MODEL; default: the one in use"
    )
    add_recipe_flags(parser)
    add_data_flags(parser)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=input_path)
    add_part_flag(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=output_path, help="default: <stem>.<mode>.<suffix> beside it"
    )
    parser.add_argument(
        "--c-array",
        metavar="FILE",
        type=output_path,
        help="also write the result as C source, with a header beside it",
    )
    add_html_flag(parser)
    parser.add_argument("--dry-run", action="store_true", help="print each decision, and write no model")
    parser.add_argument("--no-verify", action="store_true", help="do not run the result in LiteRT first")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    with terminal_progress() as progress:
        outcome = _quantize(arguments, progress)
    if arguments.json:
        print_json(outcome.to_json())
    else:
        print_verdict(outcome.verdict)
        print_outcome(arguments, outcome)
    warn(outcome.warnings)
    return LIMIT_NOT_MET if outcome.is_withheld else 0


def _quantize(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    repeat = None
    if is_project(arguments.model) or arguments.candidate is not None:
        from quantscope.quant.project.repeating import Repeat  # A model starts sooner without it.

        repeat = Repeat.of(arguments.model, arguments.candidate, arguments.part, progress)
    model = repeat.model if repeat else read_model(arguments.model, arguments.part)
    recipe, warnings = recipe_from_flags(arguments, model, repeat.recipe if repeat else None)
    refuse_idle_integer_flags(arguments, recipe)
    request, to = evidence_request(arguments), destination(arguments)
    if repeat:
        outcome = repeat.quantize(recipe, request, to, progress, arguments.samples)
    else:
        outcome = quantize_file(model, recipe, request, to, progress)
    return replace(outcome, warnings=warnings + outcome.warnings)


def destination(arguments: argparse.Namespace) -> Destination:
    return Destination(
        path=arguments.output,
        dry_run=arguments.dry_run,
        force=arguments.force,
        verify=not arguments.no_verify,
        require=arguments.require,
        c_array=arguments.c_array,
        save_recipe=arguments.save_recipe,
        litert_recipe=arguments.save_litert_recipe,
        html=arguments.html,
        read_recipe=arguments.recipe if isinstance(arguments.recipe, Path) else None,
    )


def print_outcome(arguments: argparse.Namespace, outcome: Outcome) -> None:
    preview, done = outcome.preview, outcome.path
    quantized, weights = preview.plan.weight_counts
    if done:
        say(f"Wrote {done} ({preview.size:,} bytes)")
        if arguments.c_array:
            say("Wrote {} and {}".format(*c_array_paths(arguments.c_array)))
    elif outcome.is_dry_run:
        _print_plan(preview.plan)
        say(f"Would write {preview.size:,} bytes")
    runtime = f"; needs {preview.runtime}" if preview.runtime else ""
    say(f"{preview.size_text}; {quantized:,} of {text.counted(weights, 'weight')} quantized{runtime}")
    if done and quantized < weights:
        say("--dry-run gives the reason for each one that was left.")
    for note in filter(None, (*integer_port_lines(preview.result.model), preview.kept_text, *outcome.notes)):
        say(note)
    if done or outcome.verification.verified:
        say(outcome.verification.summary)
    if arguments.html:
        say(f"Wrote {arguments.html}")
    if (target := parse_target(preview.plan.recipe.target)).has_arena:
        from quantscope.quant.cli.target_report import print_micro_needs  # Other runs start sooner.

        print_micro_needs(preview.result.model, target)


def _print_plan(plan: Plan) -> None:
    rows = []
    for tensor in decided_tensors(plan):
        decision, before = plan.of_tensor(tensor), tensor.dtype.label
        change = f"{before} → {decision.encoding.dtype.label}" if decision.encoding else before
        place = f"{tensor.subgraph.index}:{tensor.index}"
        rows.append((place, text.elided(tensor.label, 44), text.shape(tensor), change, decision.reason))
    print_table(("Tensor", "Name", "Shape", "Type", "Why"), rows)
    floats = [(op, decision) for op, decision in plan.operators.items() if decision.kernel == "float"]
    if floats and mode_of(plan.recipe).has_hybrid_kernels:
        say()
        rows_of_floats = [(f"{op.subgraph.index}:{op.index}", op.label, d.reason) for op, d in floats]
        print_table(("Operator", "Computes in float", "Why"), rows_of_floats)
    say()
