"""`quantscope compare`."""

import argparse

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.cli.data_flags import add_data_flags, evidence_request, finite_number
from quantscope.quant.cli.paths import add_html_flag, add_part_flag, input_path, output_path
from quantscope.quant.cli.terminal import (
    LIMIT_NOT_MET,
    print_json,
    print_table,
    print_verdict,
    say,
    terminal_progress,
    warn,
)
from quantscope.quant.comparison.comparison import NEEDS_LABELS, Comparison
from quantscope.quant.pipeline.compare import ComparisonFiles, compare_models
from quantscope.quant.report.wording import output_rows, overview_rows, ratio_text, samples_text
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_pair

_LAYERS_SHOWN = 10
_SAMPLES_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("original", metavar="ORIGINAL", type=input_path)
    parser.add_argument("quantized", metavar="QUANTIZED", type=input_path)
    add_part_flag(parser)
    add_data_flags(parser)
    parser.add_argument("--no-layers", action="store_true", help="compare only the outputs, which is faster")
    parser.add_argument(
        "--min-fidelity", type=finite_number, metavar="F", help="exit with 3 if the task's figure is lower"
    )
    parser.add_argument(
        "--min-sqnr", type=finite_number, metavar="DB", help="exit with 3 if any output is worse"
    )
    parser.add_argument(
        "--max-accuracy-drop",
        type=finite_number,
        metavar="POINTS",
        help="exit with 3 if more accuracy is lost",
    )
    add_html_flag(parser)
    parser.add_argument(
        "--node-data", type=output_path, metavar="FILE", help="write the layers' figures for Model Explorer"
    )
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every layer")


def run(arguments: argparse.Namespace) -> int:
    with terminal_progress() as progress, Worker(progress) as worker:
        original, quantized = read_pair(arguments.original, arguments.quantized, arguments.part)
        request = evidence_request(arguments)
        files = ComparisonFiles(arguments.html, arguments.node_data, arguments.force)
        files.check(original, [arguments.quantized, *request.files()], not arguments.no_layers)
        evidence = request.open_to_compare(original, progress)
        if arguments.max_accuracy_drop is not None and not (
            evidence.samples and evidence.samples.is_labelled
        ):
            warn(evidence.warnings)
            raise QuantscopeError(NEEDS_LABELS)
        most, layers = None if evidence.samples else arguments.samples, not arguments.no_layers
        statistics = Statistics(original)
        comparison = compare_models(statistics, quantized, worker, evidence, layers=layers, most=most)
        unmet = comparison.unmet_limits(
            arguments.min_sqnr, arguments.max_accuracy_drop, arguments.min_fidelity, arguments.require
        )
        if files.paths:
            from quantscope.quant.pipeline.reports import write_comparison  # slow to import

            write_comparison(files, statistics, quantized, comparison, evidence, worker, unmet)
    if arguments.json:
        print_json(comparison.to_json() | {"unmet_limits": unmet})
    else:
        _print(comparison)
        for path in files.paths:
            say(f"Wrote {path}")
    warn([*comparison.warnings, *unmet])
    return LIMIT_NOT_MET if unmet else 0


def _print(comparison: Comparison) -> None:
    print_verdict(comparison.verdict)
    say()
    say(f"{comparison.original.name} against {comparison.quantized.name}")
    say(f"on {samples_text(comparison)}")
    say()
    print_table(("", "Original", "Quantized", "Change"), overview_rows(comparison), numeric=(1, 2, 3))
    say()
    outputs = [(text.elided(name), *rest) for name, *rest in output_rows(comparison)]
    print_table(("Output", "Signal to noise", "Largest error"), outputs, numeric=(1, 2))
    if comparison.layers:
        say()
        matched = f"{text.counted(len(comparison.layers), 'layer')} matched"
        worst = comparison.worst_layers[:_LAYERS_SHOWN]
        found = "these add the most error:" if worst else "none adds any error."
        say(f"{matched}; on {text.counted(comparison.layer_samples, 'sample')}, {found}")
        layers = [
            (
                "{}:{}".format(*layer.operator),
                text.elided(layer.kind, 24),
                text.elided(layer.name, 44),
                ratio_text(layer.own_sqnr_db),
                ratio_text(layer.sqnr_db),
            )
            for layer in worst
        ]
        if layers:
            print_table(("Operator", "Kind", "Output", "Own", "Accumulated"), layers, numeric=(3, 4))
    if comparison.changed and not comparison.synthetic:
        say()
        changed = [
            (
                text.elided(sample.name, 40),
                ratio_text(sample.sqnr_db),
                *(text.elided(name or "–", 20) for name in (sample.label, sample.original, sample.quantized)),
            )
            for sample in comparison.changed[:_SAMPLES_SHOWN]
        ]
        headings = ("Most changed", "Signal to noise", "Label", "Original", "Quantized")
        width = 2 if comparison.changed[0].original is None else len(headings)
        print_table(headings[:width], [row[:width] for row in changed], numeric=(1,))
    if comparison.notes:
        say()
    for note in comparison.notes:
        say(note)
