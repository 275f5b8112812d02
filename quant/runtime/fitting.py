"""Finds sizes for the dynamic dimensions of synthetic inputs. Only running the graph can tell."""

from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, RuntimeTimeout, Worker
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import FREE_SIZES, SyntheticSamples


def fit_samples(samples: Samples, runnable: Runnable, worker: Worker) -> Samples:
    """Synthetic samples in sizes that the model accepts, if any does. Other samples stay as they are."""
    if not isinstance(samples, SyntheticSamples):
        return samples
    for entry in filter(samples.has_free_size, range(len(runnable.entries))):
        for size in FREE_SIZES:
            trial = samples.with_free_size(entry, size)
            try:
                worker.call(_try_out, runnable, trial, entry, seconds=runnable.step_seconds)
            except RuntimeTimeout:
                break
            except RuntimeFailure:
                continue
            samples = trial
            break
    return samples


def _try_out(runnable: Runnable, samples: SyntheticSamples, entry: int) -> None:
    Runner(runnable, xnnpack=False).invoke(samples.sample(entry, 0))
