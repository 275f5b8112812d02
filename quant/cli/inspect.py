"""`quantscope inspect`."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.cli.paths import input_path
from quantscope.quant.cli.recipe_flags import target_name
from quantscope.quant.cli.target_report import print_findings, print_micro_needs
from quantscope.quant.cli.terminal import print_json, print_table, say, warn
from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.report.model import describe_model
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, Signature

_LARGEST_SHOWN = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=input_path)
    parser.add_argument(
        "--target",
        metavar="T",
        type=target_name,
        help="list what this runtime would refuse or get wrong: litert, micro or tflite-2.N",
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, with every operator and tensor"
    )


def run(arguments: argparse.Namespace) -> int:
    model = read_model(arguments.model)
    target = parse_target(arguments.target) if arguments.target else None
    description = describe_model(model, target if arguments.json else None)
    warn(model.warnings)
    if arguments.json:
        print_json(description)
        return 0
    _print_overview(arguments.model, model, description)
    _print_ports(model)
    _print_operators(description)
    _print_constants(model)
    if target:
        print_findings(model, target)
        print_micro_needs(model, target)
    return 0


def _print_overview(path: Path, model: Model, description: dict[str, Any]) -> None:
    counts = (
        text.counted(len(model.subgraphs), "subgraph"),
        text.counted(sum(len(subgraph.operators) for subgraph in model.subgraphs), "operator"),
        text.counted(sum(len(subgraph.tensors) for subgraph in model.subgraphs), "tensor"),
    )
    runtime = oldest_runtime(model)
    say(f"{path.name}: {description['size']:,} bytes; {', '.join(counts)}")
    facts = {
        "Bytes": ", ".join(
            f"{kind} {text.size(count)}" for kind, count in description["bytes_by_kind"].items()
        ),
        "MACs": text.amount(description["macs"]),
        "Runtime": runtime and f"needs {runtime}",
        "Metadata": text.listed([entry.name for entry in model.metadata], 10),
        "Packed files": text.listed([file.name for file in model.packed_files], 10),
    }
    for name, fact in facts.items():
        if fact:
            say(f"{name + ':':14}{fact}")


def _print_ports(model: Model) -> None:
    main = model.subgraphs[0]
    inputs, outputs = (tuple((tensor.label, tensor) for tensor in end) for end in (main.inputs, main.outputs))
    rows = [
        (text.elided(signature.key, 30), role, text.elided(name), tensor.dtype.label, text.shape(tensor))
        for signature in model.signatures or [Signature("(none)", main, inputs, outputs)]
        for role, end in (("input", signature.inputs), ("output", signature.outputs))
        for name, tensor in end
    ]
    say()
    print_table(("Signature", "Role", "Name", "Type", "Shape"), rows)


def _print_operators(description: dict[str, Any]) -> None:
    by_kind = defaultdict(list)
    for subgraph in description["subgraphs"]:
        for operator in subgraph["operators"]:
            by_kind[operator["kind"]].append(operator)
    rows = [
        (
            text.elided(kind),
            f"{count:,}",
            ", ".join(map(str, sorted({operator["version"] for operator in by_kind[kind]}))),
            text.amount(sum(operator["macs"] for operator in by_kind[kind])),
            text.size(sum(operator["weight_bytes"] for operator in by_kind[kind])),
        )
        for kind, count in description["operator_counts"].items()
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
