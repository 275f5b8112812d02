"""Makes layers' inputs readable as outputs.

Keeping every activation instead takes a language model twice its size in memory, and rules out XNNPACK,
which runs it eight times as fast.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.calibrate.moments import measure_moments
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.narrow_range import widened
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model


@contextmanager
def _probing(model: Model, layers: Iterable[MatrixLayer], progress: Progress) -> Iterator[Runnable]:
    """A twin with those outputs, which its entries omit. For layers in a loop, the model itself."""
    # Moments are of the values that this file computes, whether or not it was equalized before.
    runnable = replace(Runnable.of(model), gains={})
    sources, outermost = dict.fromkeys(layer.source for layer in layers), model.outermost_subgraphs()
    if any(model.subgraphs[index] not in outermost for index, _ in sources):
        yield runnable
        return
    twin = copy(widened(model))
    twin.file, twin.bundle, twin.subgraphs = None, None, [copy(subgraph) for subgraph in twin.subgraphs]
    for subgraph, index in sources:
        graph = twin.subgraphs[subgraph]
        if (tensor := graph.tensors[index]) not in (*graph.inputs, *graph.outputs):
            graph.outputs = [*graph.outputs, tensor]
    with placing(progress) as place:
        yield replace(place(twin), entries=runnable.entries, gains={})


def probe_moments(
    model: Model,
    samples: Samples,
    layers: Sequence[MatrixLayer],
    activity: str,
    folder: Path,
    progress: Progress,
    has_covariances: bool = True,
) -> dict[MatrixLayer, Moments]:
    """Raises RuntimeFailure if the model runs on neither set of kernels."""
    with _probing(model, layers, progress) as probe, Worker(progress) as worker:
        arguments = probe, fit_samples(samples, probe, worker), layers, activity, folder, has_covariances
        return with_best_kernels(
            partial(worker.call, measure_moments, *arguments, seconds=probe.step_seconds)
        )[0]
