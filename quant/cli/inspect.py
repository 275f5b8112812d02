"""`quantscope inspect`."""

import argparse
from collections import defaultdict
from pathlib import Path

from quantscope.quant.analysis.composites import enclosing_composites
from quantscope.quant.analysis.cost import parameter_count, weight_bytes
from quantscope.quant.analysis.size import bytes_by_kind, model_size
from quantscope.quant.base import text
from quantscope.quant.cli.paths import add_html_flag, add_part_flag, input_path
from quantscope.quant.cli.recipe_flags import target_name
from quantscope.quant.cli.target_report import print_findings, print_micro_needs
from quantscope.quant.cli.terminal import print_json, print_table, say, terminal_progress, warn
from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.report.bundle import choice_note
from quantscope.quant.report.health import Finding, default_health
from quantscope.quant.report.model import describe_model
from quantscope.quant.report.ports import PORT_HEADINGS, port_rows
from quantscope.quant.report.provenance import provenance_facts
from quantscope.quant.runtime.work import Work, count_work
from quantscope.quant.targets.mediapipe import mediapipe_warnings
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.quant.targets.registry import NAMES, parse_target
from quantscope.schema.files import read_model
from quantscope.schema.model import Bundle, Model

_LARGEST_SHOWN, _WORST_SHOWN = 15, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=input_path)
    add_part_flag(parser)
    parser.add_argument(
        "--target",
        metavar="T",
        type=target_name,
        help=f"list what this runtime would refuse, get wrong or leave to the CPU: {NAMES}",
    )
    add_html_flag(parser)
    parser.add_argument("--force", action="store_true", help="replace the report if it exists")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, with every operator and tensor"
    )


def run(arguments: argparse.Namespace) -> int:
    model = read_model(arguments.model, arguments.part)
    target = parse_target(arguments.target) if arguments.target else None
    warn([*model.warnings, *mediapipe_warnings(model)])
    if arguments.html:
        from quantscope.quant.pipeline.reports import write_model_report  # slow to import

        with terminal_progress() as progress:
            write_model_report(model, target, arguments.html, arguments.force, progress)
    if arguments.json:
        print_json(describe_model(model, target))
        return 0
    with terminal_progress() as progress:
        work, findings = count_work(model, progress), default_health(model, progress)
    _print_overview(arguments.model, model, work)
    if model.bundle:
        _print_parts(model.bundle)
    _print_ports(model)
    _print_operators(model, work)
    _print_constants(model)
    _print_health(findings)
    if target:
        print_findings(model, target)
        print_micro_needs(model, target)
    if arguments.html:
        say(f"Wrote {arguments.html}")
    return 0


def _print_overview(path: Path, model: Model, work: Work) -> None:
    subgraphs, inner = model.own_subgraphs(), len(model.decompositions())
    counts = (
        text.counted(len(subgraphs), "subgraph"),
        text.counted(sum(len(subgraph.operators) for subgraph in subgraphs), "operator"),
        text.counted(sum(len(subgraph.tensors) for subgraph in subgraphs), "tensor"),
    )
    runtime = oldest_runtime(model)
    say(f"{path.name}: {model_size(model):,} bytes; {', '.join(counts)}")
    facts = {
        "Bytes": ", ".join(f"{kind} {text.size(count)}" for kind, count in bytes_by_kind(model).items()),
        "Parameters": text.amount(parameter_count(model)),
        "MACs": ". ".join(filter(None, (work.text, work.note))),
        "Runtime": runtime and f"needs {runtime}",
        "Composites": inner and f"each counts as one operator, without its decomposition ({inner:,} in all)",
        "Metadata": text.listed([entry.name for entry in model.metadata], 10),
        "Packed files": text.listed([file.name for file in model.packed_files], 10),
    }
    for name, fact in (*facts.items(), *provenance_facts(model)):
        if fact:
            say(f"{name + ':':14}{fact}")


def _print_parts(bundle: Bundle) -> None:
    rows = [
        ("→" if part is bundle.opened else "", text.elided(part.name), part.kind, text.size(part.data.nbytes))
        for part in bundle.walk()
    ]
    say()
    print_table(("", f"Parts of the {bundle.label}", "Kind", "Size"), rows, numeric=(3,))
    for note in choice_note(bundle):
        say(note)


def _print_ports(model: Model) -> None:
    rows = [
        (text.elided(key, 30), role, text.elided(name), *rest) for key, role, name, *rest in port_rows(model)
    ]
    width = len(PORT_HEADINGS) if any(row[-1] for row in rows) else PORT_HEADINGS.index("Scale")
    say()
    print_table(PORT_HEADINGS[:width], [row[:width] for row in rows])


def _print_operators(model: Model, work: Work) -> None:
    by_kind, within, composites = defaultdict(list), defaultdict(list), enclosing_composites(model)
    for operator in model.operators():
        within[composites.get(operator, operator).label].append(operator)
        if operator not in composites:
            by_kind[operator.label].append(operator)
    rows = [
        (
            text.elided(kind),
            f"{len(operators):,}",
            ", ".join(map(str, sorted({operator.version for operator in operators}))),
            text.amount(sum(work.macs.get(operator, 0) for operator in within[kind])),
            text.size(sum(map(weight_bytes, within[kind]))),
        )
        for kind, operators in sorted(by_kind.items(), key=lambda pair: -len(pair[1]))
    ]
    say()
    print_table(("Operator", "Count", "Versions", "MACs", "Constants"), rows, numeric=(1, 2, 3, 4))


def _print_constants(model: Model) -> None:
    constants = sorted(((t.data.nbytes, t) for t in model.tensors() if t.data), key=lambda pair: -pair[0])
    rows = [
        (
            f"{t.subgraph.index}:{t.index}",
            text.elided(t.label),
            stored_encoding(t).label,
            text.shape(t),
            text.size(n),
        )
        for n, t in constants[:_LARGEST_SHOWN]
    ]
    if rows:
        say()
        print_table(("Tensor", "Largest constants", "Type", "Shape", "Size"), rows, numeric=(4,))
    if len(constants) > len(rows):
        say(f"and {len(constants) - len(rows):,} smaller ones; --json lists every tensor and operator")


def _print_health(findings: list[Finding]) -> None:
    say()
    say("Health" if findings else "Health: nothing is amiss in the constants.")
    for finding in findings:
        say(f"{finding.level + ':':9}{finding.title}. {finding.advice}")
        for _code, tensor, said, _extent in finding.symptoms[:_WORST_SHOWN]:
            say(f"{'':9}{tensor.subgraph.index}:{tensor.index} {text.elided(tensor.label, 40)}: {said}")
        if len(finding.symptoms) > _WORST_SHOWN:
            say(f"{'':9}and {len(finding.symptoms) - _WORST_SHOWN:,} more")
