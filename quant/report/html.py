"""A dossier as one HTML page that needs no other file, no script and no network."""

import json
import math
import platform
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from quantscope.quant.analysis.cost import parameter_count
from quantscope.quant.analysis.size import bytes_by_kind
from quantscope.quant.base import text
from quantscope.quant.base.version import VERSION
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.metrics.verdict import Verdict
from quantscope.quant.report import drawings, wording
from quantscope.quant.report.dossier import Dossier, Fact
from quantscope.quant.report.ports import PORT_HEADINGS, port_rows
from quantscope.quant.report.provenance import provenance_facts
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.quant.targets.resolver import resolver_lines


def html_report(dossier: Dossier) -> str:
    model, comparison, verdict = dossier.model, dossier.comparison, dossier.verdict
    is_for_micro = dossier.target.has_arena and model.format == "tflite"
    operators = Counter(op.label for subgraph in model.own_subgraphs() for op in subgraph.operators)
    return (
        _environment()
        .get_template("report.html")
        .render(
            vars(dossier),
            title=" against ".join(file.name for file in dossier.files),
            date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            versions=_versions(),
            headline=_headline(comparison, verdict) if comparison and verdict else [],
            recipe_lines=_recipe_lines(dossier.recipe or {}),
            search_rows=dossier.tuning.table if dossier.tuning else [],
            origin=list(provenance_facts(model)),
            port_headings=PORT_HEADINGS,
            port_rows=port_rows(model),
            runtime=oldest_runtime(model) if dossier.target.kernels is None else None,
            arena=estimate_arena(model).text if is_for_micro else "",
            resolver=resolver_lines(model) if is_for_micro else [],
            bytes_by_kind={} if comparison else bytes_by_kind(model),
            parameters=parameter_count(model),
            operators=operators.most_common(),
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("quantscope.quant.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control codes are spelled out. What a macro returns is markup, and no plain `str`.
        finalize=lambda value: text.plain(value) if _is_text(value) else value,
    )
    environment.globals |= {"text": text, "wording": wording, "drawings": drawings}
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.tests["nan"] = math.isnan
    return environment


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not hasattr(value, "__html__")


def _versions() -> str:
    return (
        f"Quantscope {VERSION}, LiteRT {version('ai-edge-litert')}, NumPy {version('numpy')} and "
        f"Python {platform.python_version()}, on {platform.system()} {platform.machine()}"
    )


def _recipe_lines(recipe: dict[str, Any]) -> list[str]:
    """JSON that can be pasted into a file, with a line for each option and each rule."""

    def typed(value: object) -> str:
        readable = json.dumps(value, ensure_ascii=False)
        return readable if readable.isprintable() else json.dumps(value)

    items = []
    for key, value in recipe.items():
        rules = [f"\n    {typed(rule)}" for rule in value] if isinstance(value, list) else []
        items.append(f"  {typed(key)}: " + ("[" + ",".join(rules) + "\n  ]" if rules else typed(value)))
    return ("{\n" + ",\n".join(items) + "\n}").split("\n")


def _headline(comparison: Comparison, verdict: Verdict) -> list[Fact]:
    before, after, accuracy = comparison.original, comparison.quantized, comparison.accuracy
    figures = [("Task, from the verdict", verdict.figure.short_text)] if verdict.figure else []
    figures += [
        ("Size", wording.factor_text(before.size, after.size, "smaller", "larger")),
        ("Latency", after.latency.against(before.latency)),
        ("Worst output", wording.ratio_text(comparison.sqnr_db)),
    ]
    if accuracy:
        shares = map(wording.percent_text, (accuracy.original, accuracy.quantized))
        figures.append((f"Accuracy, from {next(shares)}", next(shares)))
    return figures
