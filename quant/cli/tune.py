"""`quantscope tune`."""

import argparse
from dataclasses import fields, replace

from quantscope.quant.cli.data_flags import (
    add_data_flags,
    evidence_request,
    finite_number,
)
from quantscope.quant.cli.quantize import (
    add_output_flags,
    destination,
    print_outcome,
)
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
from quantscope.quant.pipeline.tune import tune_file
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flags(parser)
    limits = parser.add_argument_group("limit", "Give one. --max-ram may also go with another.")
    limit = limits.add_mutually_exclusive_group()
    limit.add_argument("--max-size", metavar="SIZE", type=_size, help="bytes, or with a unit: 60kB, 1.5MiB")
    limit.add_argument(
        "--min-fidelity", metavar="F", type=finite_number, help="of the task's figure, up to 1"
    )
    limit.add_argument("--min-sqnr", metavar="DB", type=finite_number, help="of the worst output")
    limit.add_argument("--max-accuracy-drop", metavar="POINTS", type=finite_number, help="needs labels")
    limits.add_argument(
        "--max-ram", metavar="SIZE", type=_size, help="of TFLite Micro's arena; implies --target micro"
    )
    parser.set_defaults(refuse=parser.error)
    add_recipe_flags(parser)
    add_data_flags(parser, required=True)


def run(arguments: argparse.Namespace) -> int:
    limits = [getattr(arguments, field.name) for field in fields(Goal)]
    if all(limit is None for limit in limits):
        arguments.refuse("give --max-size, --max-ram, --min-fidelity, --min-sqnr or --max-accuracy-drop")
    model = read_model(arguments.model, arguments.part)
    base, warnings = recipe_from_flags(arguments, model)
    goal = Goal(*limits)
    if goal.max_ram is not None and not (arguments.target or arguments.recipe):
        base = replace(base, target="micro")
    picks_mode = not (arguments.mode or arguments.recipe)
    if not picks_mode:
        refuse_idle_integer_flags(arguments, base)
    request = evidence_request(arguments)
    with terminal_progress() as progress:
        tuned = tune_file(model, base, request, goal, destination(arguments), picks_mode, progress)
    tuned.tuning.warnings[:0] = warnings
    if arguments.json:
        print_json(tuned.to_json())
    else:
        print_verdict(tuned.verdict)
        say()
        headings, *rows = tuned.tuning.table
        print_table(headings, rows, numeric=range(2, len(headings)))
        say()
        if tuned.outcome:
            print_outcome(arguments, tuned.outcome)
        elif arguments.html and tuned.tuning.best:
            say(f"Wrote {arguments.html}")
        for line in (*tuned.tuning.notes, tuned.tuning.summary):
            say(line)
    warn(tuned.warnings)
    return 0 if tuned.is_met else LIMIT_NOT_MET


def _size(typed: str) -> int:
    try:
        return parse_size(typed)
    except QuantscopeError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
