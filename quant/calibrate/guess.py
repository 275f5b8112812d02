"""What a model's layers are likely to be given, guessed by running it on synthetic pictures or tokens."""

import weakref
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.base.scratch import scratch_folder
from quantscope.quant.calibrate.layer import MatrixLayer, weighted_layers
from quantscope.quant.calibrate.moments import measure_moments
from quantscope.quant.calibrate.probe import probe_moments
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.samples.ranges import Bounds, stated_range
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import FREE_SIZES, synthetic_samples
from quantscope.quant.samples.synthetic_pictures import SyntheticPictures
from quantscope.quant.samples.text.finding import all_text_ports, cached_decoder
from quantscope.quant.samples.text.written import WrittenSamples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model
from quantscope.schema.tflite.model_metadata import port_metadata

# Trained first layers spread their outputs by about 1. Public models that take pixels up to 255 spread
# those up to 1 by at most 0.021, and the others by at least 0.14.
_FOR_BYTES, _FOR_FRACTIONS = (0.001, 0.045), (0.06, 8)
_PLAUSIBLE = 0.06, 15
_CLEARLY_NEARER = 0.9
_TOKENS_FOR_VARIANCES, _TOKENS_FOR_COVARIANCES = 256, 1024
_SEED = 1  # Verification draws with another.


class LeadingLayer(NamedTuple):
    layer: MatrixLayer
    weights: Array
    bias: Array | float


class Guess(NamedTuple):
    basis: str  # "random tokens"
    moments: dict[MatrixLayer, Moments]


def guess_from_tokens(statistics: Statistics, has_covariances: bool, progress: Progress) -> Guess | None:
    """None if the model does not run.

    Its own text would be a better guess, but writing it takes ten times as long as all the rest.
    """
    model = statistics.model
    layers = list(weighted_layers(model.operators()).values())
    samples = _random_tokens(model, _TOKENS_FOR_COVARIANCES if has_covariances else _TOKENS_FOR_VARIANCES)
    folder = scratch_folder()
    weakref.finalize(statistics, folder.cleanup)
    try:
        found = probe_moments(
            model, samples, layers, "Running random tokens", Path(folder.name), progress, has_covariances
        )
    except RuntimeFailure:
        Runnable.of(model)  # raises if the cause is that the file has changed
        return None
    return Guess("random tokens", found)


def _random_tokens(model: Model, tokens: int) -> Samples:
    if decoder := cached_decoder(model):
        random, count = np.random.default_rng(_SEED), -(-tokens // max(decoder.lengths))
        drawn = (
            decoder.decode.random_ids(random, length) for length in islice(cycle(decoder.lengths), count)
        )
        passages = tuple(decoder.passage(ids, number) for number, ids in enumerate(drawn))
        return WrittenSamples(decoder.decode, passages, synthetic_samples(model, count, _SEED))
    length = max(FREE_SIZES[0] if ports.is_dynamic else ports.length for ports in all_text_ports(model))
    return synthetic_samples(model, -(-tokens // length), _SEED)


def guess_from_pictures(
    model: Model,
    pictures: SyntheticPictures,
    first: LeadingLayer,
    layers: Sequence[MatrixLayer],
    progress: Progress,
) -> Guess | None:
    """None if the model does not run, or the scale of its input is in doubt."""
    tensor = model.subgraphs[first.layer.source[0]].inputs[0]
    stated = stated_range(tensor, port_metadata(model, tensor), binding=True)
    runnable = replace(Runnable.of(model), gains={})
    try:
        with Worker(progress) as worker:
            return worker.call(
                _measure, runnable, pictures, stated, first, layers, seconds=runnable.step_seconds
            )
    except RuntimeFailure:
        Runnable.of(model)  # raises if the cause is that the file has changed
        return None


def _measure(
    runnable: Runnable,
    pictures: SyntheticPictures,
    stated: Bounds | None,
    first: LeadingLayer,
    layers: Sequence[MatrixLayer],
) -> Guess | None:
    """Runs in the child."""
    with np.errstate(all="ignore"):
        bounds = _input_range(Runner(runnable, xnnpack=False, keep_tensors=True), pictures, stated, first)
    if bounds is None:
        return None
    found = measure_moments(
        runnable, replace(pictures, bounds=bounds), layers, "Rounding on synthetic pictures"
    )
    return Guess("synthetic pictures from {} to {}".format(*map(text.number, bounds)), found)


def _input_range(
    runner: Runner, pictures: SyntheticPictures, stated: Bounds | None, first: LeadingLayer
) -> Bounds | None:
    """The size of the first layer's outputs tells fractions from bytes, and their means whether it
    is centred.
    """

    def response(bounds: Bounds) -> tuple[float, float]:
        rows = first.layer.rows(
            runner.invoke(replace(pictures, bounds=bounds).typical()).real(first.layer.source[1])
        )
        outputs = (
            np.concatenate(rows @ first.layer.as_matrices(first.weights).transpose(0, 2, 1), axis=1)
            + first.bias
        )
        spreads, means = outputs.std(axis=0), outputs.mean(axis=0)
        is_live = spreads >= 1e-3 * spreads.max()
        return float(np.sqrt(np.mean(spreads[is_live] ** 2))), float(np.sqrt(np.mean(means[is_live] ** 2)))

    if stated and _PLAUSIBLE[0] < response(stated)[0] < _PLAUSIBLE[1]:
        return stated
    spread, offset = response((0, 1))
    if _FOR_FRACTIONS[0] < spread < _FOR_FRACTIONS[1]:
        return (-1, 1) if response((-1, 1))[1] < offset else (0, 1)
    if _FOR_BYTES[0] < spread < _FOR_BYTES[1]:
        return (-128, 127) if response((-128, 127))[1] < _CLEARLY_NEARER * response((0, 255))[1] else (0, 255)
    return None
