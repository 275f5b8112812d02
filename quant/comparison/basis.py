"""What a verdict rests on: which samples may judge a file, by which tasks, and with which doubts."""

from dataclasses import dataclass, replace
from itertools import islice

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.sample_cache import SampleCache
from quantscope.quant.metrics.doubts import find_doubts
from quantscope.quant.metrics.inference import infer_tasks
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.scorer import Tasks
from quantscope.quant.metrics.verdict import Grounds
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.runtime.writing import stand_ins
from quantscope.quant.samples.sample import Samples

_SEEN = Reason(
    "seen-samples",
    "The only samples also calibrated the file, so they flatter it. Give others that only judge (--eval).",
)


@dataclass(frozen=True, eq=False)
class Basis:
    samples: Samples
    tasks: Tasks
    grounds: Grounds
    warnings: tuple[str, ...] = ()
    rest: Samples | None = None  # If the samples were held out: the others, which can still show a ruin.

    def with_grounds(self, *, gaps: tuple[Reason, ...] = (), risks: tuple[Reason, ...] = ()) -> "Basis":
        grounds = self.grounds
        return replace(self, grounds=grounds._replace(gaps=grounds.gaps + gaps, risks=grounds.risks + risks))


def evidence(calibration: Calibration | None, samples: Samples | None) -> list[Samples]:
    """What tasks are inferred from. The searches and the verdict must agree, so calibration's come first."""
    if calibration is None:
        return [samples] if samples is not None else []
    is_own = samples is None or samples is calibration.source or isinstance(samples, SampleCache)
    return [calibration.samples] if is_own or samples is None else [calibration.samples, samples]


def find_basis(
    statistics: Statistics,
    original: Runnable,
    worker: Worker,
    samples: Samples | None,
    request: TaskRequest = INFERRED,
    calibration: Calibration | None = None,
) -> Basis:
    """`calibration` is the one that made the file, if any did. Without `samples`, those that it
    held out judge.

    Raises RuntimeFailure if the original does not run.
    """
    samples = samples and stand_ins(statistics, samples, original, worker)
    tasks = infer_tasks(statistics, original, evidence(calibration, samples), request, worker)
    sources = dict.fromkeys(filter(None, [calibration.source if calibration else None, samples]))
    doubts = dict.fromkeys(
        d for source in sources for d in find_doubts(statistics, original, source, tasks, worker)
    )
    warnings: tuple[str, ...] = ()
    gaps: list[Reason] = []
    qualifier, rest = "", None
    if calibration:
        unseen, warnings = calibration.unseen(samples, worker.progress) if samples else (None, ())
        samples = unseen or calibration.held_out or calibration.samples
        rest = calibration.seen if samples is calibration.held_out else None
        gaps, qualifier = ([], "that it was not calibrated on") if unseen or rest else ([_SEEN], "")
    assert samples is not None
    noun = "frame" if samples.is_stream else "sample"
    grounds = Grounds(noun, qualifier, samples.is_synthetic, tuple(doubts), tuple(gaps))
    return Basis(samples, tasks, grounds, warnings, rest)


def prefilled(samples: Samples) -> set[int]:
    """The entries that only fill the cache for these samples, and so are judged through decode's outputs."""
    decoder = next((sample.passage.decoder for sample in islice(samples, 1) if sample.passage), None)
    if decoder is None:
        return set()
    # Entries take turns, so any that has samples of its own shows among the first.
    own = {sample.entry for sample in islice(samples, 2 + len(decoder.prefills))}
    return {ports.entry for ports in decoder.prefills} - own


def unjudged_signatures(keys: list[str]) -> tuple[Reason, ...]:
    said = f"No samples judge these signatures: {text.listed(keys)}. Add some (--eval SIGNATURE=PATH)."
    return (Reason("signature-not-judged", said),) if keys else ()
