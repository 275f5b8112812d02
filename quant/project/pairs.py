"""Two candidates against each other, rather than each against the original."""

from dataclasses import dataclass

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.comparison.counterparts import as_rewritten
from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.pipeline.compare import compare_models
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.project.measuring import Source, realize
from quantscope.quant.recipe.patterns import float_weights
from quantscope.quant.recipe.wording import Difference
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.model import Model, Tensor


@dataclass(frozen=True, eq=False)
class Pairing:
    comparison: Comparison | None  # Its "original" is the first. None for frozen graphs.
    weights: tuple[Difference, ...]  # those that the two store differently, after `auto` and all rules


def compare_pair(
    statistics: Statistics, first: Source, second: Source, evidence: Evidence, progress: Progress
) -> Pairing:
    made = [realize(statistics, source, evidence, progress) for source in (first, second)]
    ours, theirs = (_storage(statistics.model, each, progress) for each in made)
    weights = tuple(
        Difference(text.elided(weight.label), ours[weight], theirs[weight])
        for weight in ours
        if theirs.get(weight, ours[weight]) != ours[weight]
    )
    one, other = (each.result.model if isinstance(each, Preview) else each for each in made)
    if {one.format, other.format} != {"tflite"}:
        return Pairing(None, weights)
    samples, calibration = evidence.evaluation, evidence.calibration
    if calibration:
        unseen = calibration.unseen(samples, progress)[0] if samples else None
        samples = unseen or calibration.held_out or calibration.samples
    with Worker(progress) as worker:
        judging = Evidence(None, samples, evidence.task)
        return Pairing(compare_models(Statistics(one), other, worker, judging, layers=False), weights)


def _storage(original: Model, made: Preview | Model, progress: Progress) -> dict[Tensor, str]:
    weights = dict.fromkeys(weight for operator in original.operators() for weight in float_weights(operator))
    if isinstance(made, Preview):
        return {w: (made.plan.of_tensor(w).encoding or stored_encoding(w)).label for w in weights}
    counterparts = as_rewritten(original, made, progress).tensors
    return {
        weight: stored_encoding(counterparts[weight]).label for weight in weights if weight in counterparts
    }
