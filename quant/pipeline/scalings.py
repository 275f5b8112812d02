"""How the original behaves under each usual scaling of some samples, for the user to choose among."""

from dataclasses import replace
from typing import NamedTuple

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.metrics.doubts import Tried, better_scaling, merit, try_scalings
from quantscope.quant.metrics.inference import infer_tasks
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.samples.usual_scalings import usual_scalings


class Scalings(NamedTuple):
    tried: list[Tried]
    in_use: Tried | None = None
    best: Tried | None = None  # None unless it stands out


def scalings_beside(
    statistics: Statistics, samples: FileSamples, task: TaskRequest, progress: Progress
) -> Scalings:
    """Raises RuntimeFailure if the original does not run."""
    if not usual_scalings(samples):
        return Scalings([])
    original = Runnable.of(statistics.model)
    with Worker(progress) as worker:
        tasks = infer_tasks(statistics, original, [samples], task, worker)
        tried = try_scalings(statistics.model, original, samples, tasks, worker)
    return Scalings(tried, tried[0], better_scaling(tried))


def scalings_for(
    statistics: Statistics, request: DataRequest, task: TaskRequest, progress: Progress
) -> Scalings:
    """For pictures whose scaling nobody has given, so that none is in use."""
    samples = open_samples(statistics.model, replace(request, std=(1,)), progress)
    tried = scalings_beside(statistics, samples, task, progress).tried
    ranked = sorted(tried, key=merit, reverse=True)
    if len(ranked) < 2 or (best := ranked[0].behaviour).symptoms:
        return Scalings(tried)
    # Confidence alone is too weak a ground for calling one the best.
    stands_out = ranked[1].behaviour.symptoms or best.is_clearly_more_accurate(ranked[1].behaviour)
    return Scalings(tried, None, ranked[0] if stands_out else None)
