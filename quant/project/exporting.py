"""Writes candidates, each under a name of its own."""

import re
from collections.abc import Sequence

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.destinations import Destination, check_output, default_output
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.pipeline.quantize import Outcome, deliver
from quantscope.quant.project.measuring import Source, realize
from quantscope.schema.model import Model
from quantscope.schema.output import staged, write_pieces
from quantscope.schema.sources import FileSpan

_LONGEST_NAME = 48


def file_names(model: Model, names: Sequence[str]) -> list[str]:
    """They differ also where the file system ignores case, and none leads to another folder."""
    words: list[str] = []
    for name in names:
        word = re.sub(r"[\W_]+", "-", name.lower())[:_LONGEST_NAME].strip("-") or "candidate"
        words.append(text.unused(word, words, "-"))
    return [default_output(model, word).name for word in words]


def export_candidate(
    statistics: Statistics, source: Source, evidence: Evidence, to: Destination, progress: Progress
) -> Outcome | None:
    """A finished file is only copied, and so has no outcome."""
    assert to.path
    check_output(statistics.model, to.path, to.force, to.protected)
    made = realize(statistics, source, evidence, progress)
    if isinstance(made, Preview):
        return deliver(made, evidence, to, progress)
    assert made.file
    with staged(to.path, replace=to.force) as draft:
        write_pieces(
            [FileSpan(made.file, 0, made.file.size)], draft, lambda done: progress.report("Copying", done)
        )
    return None
