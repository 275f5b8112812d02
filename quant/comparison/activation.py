"""One activation as the plots show it: its values for one sample, and its channels over many."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from quantscope.quant.analysis.arrangement import Arrangement, activation_arrangement, activation_axis
from quantscope.quant.analysis.channel_gains import read_gains
from quantscope.quant.analysis.distribution import (
    Channels,
    Distribution,
    grouped_channels,
    value_distribution,
    with_errors,
)
from quantscope.quant.analysis.kept_channels import read_kept, shared_channels, spread
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.comparison.activation_pass import ActivationJob, measure_channels, read_activation
from quantscope.quant.comparison.ports import pair_models
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.values import float_constant
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Tensor
from quantscope.schema.sources import InMemory

_Result = TypeVar("_Result")
_FEWEST_SAMPLES, _MOST_SAMPLES = 8, 64
_ENOUGH_VALUES = 10**8  # of all activations: a model that has large ones needs few samples, and is slow


class Activation(NamedTuple):
    model: Model
    tensor: Tensor
    result: Rewritten | None  # the quantized model
    encoding: Encoding | None  # that it gets there, before any equalization is undone


class SampleValues(NamedTuple):
    stored: Stored
    distribution: Distribution
    arrangement: Arrangement
    passes: int  # of the loop that it is in


class SampledChannels(NamedTuple):
    channels: Channels
    samples: int


def sample_values(
    activation: Activation, sample: Sample, samples: Samples | None, worker: Worker
) -> SampleValues:
    """A frame of a stream gets its state from the frames before it in `samples`."""
    model, tensor = activation[:2]
    found = _run(activation, samples, worker, read_activation, sample)
    if found is None:
        raise QuantscopeError("This sample gives it no values: it is empty, or lies on a path not taken.")
    before, after, passes = found
    is_same = after is None or np.array_equal(before, after, equal_nan=before.dtype.kind == "f")
    stored = Stored(
        _constant(model, tensor, before),
        _encoding(activation, before.ndim - 1),
        measured=None if after is None or is_same else float_constant(tensor.name, after),
    )
    axis = before.ndim - activation_axis(tensor) if before.ndim >= activation_axis(tensor) else None
    # Statistics of its own, so that the model's do not keep every sample that was looked at.
    distribution = value_distribution(Statistics(model), stored, axis, worker.progress)
    distribution = with_errors(distribution, stored, worker.progress)
    if passes > 1 and (channels := distribution.channels):
        distribution = replace(distribution, channels=channels._replace(axis=max(0, channels.axis - 1)))
    return SampleValues(stored, distribution, activation_arrangement(tensor, before.shape), passes)


def sampled_channels(activation: Activation, samples: Samples, worker: Worker) -> SampledChannels:
    """Over the first samples. Their number depends on the model alone, so that recipes can be compared."""
    model, tensor = activation[:2]
    values = sum(abs(other.size) for other in model.tensors() if other.producer)
    most = min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, _ENOUGH_VALUES // max(values, 1)))
    total = _run(activation, samples, worker, measure_channels, activation_axis(tensor), most)
    if total is None:
        raise QuantscopeError("No sample gives it values: it is empty, or lies on a path not taken.")
    encoding = _encoding(activation, total.axis) or _own_encoding(model, tensor)
    energies = (total.signal, total.noise) if total.noise is not None and total.noise.any() else None
    return SampledChannels(
        grouped_channels(total.axis, total.low, total.high, encoding, energies), total.samples
    )


def _run(
    activation: Activation, samples: Samples | None, worker: Worker, work: Callable[..., _Result], *more: Any
) -> _Result:
    model, tensor, result, _ = activation
    partner = result.tensors.get(tensor) if result else None
    with placing(worker.progress) as place:
        original = place(model)
        pair = pair_models(original, place(result.model) if result and partner else original, [])
        theirs = (partner.subgraph.index, partner.index) if partner else None
        job = ActivationJob(pair, (tensor.subgraph.index, tensor.index), theirs, samples, _shared(activation))
        return worker.call(work, job, *more, seconds=pair.step_seconds)


def _shared(activation: Activation) -> Array | None:
    model, tensor, result, _ = activation
    if not result or not (partner := result.tensors.get(tensor)):
        return None
    return shared_channels(tensor, partner, read_kept(model) | read_kept(result.model))


def _encoding(activation: Activation, last_axis: int) -> Encoding | None:
    """In the original's units, where equalized channels have a scale each."""
    _, tensor, result, encoding = activation
    partner = result.tensors.get(tensor) if result else None
    gains = read_gains(result.model).get(partner) if result and partner else None
    if gains is None or not encoding or not encoding.is_quantized:
        return encoding
    gains = spread(gains, _shared(activation), 1)
    zero_points = np.resize(encoding.zero_point, len(gains))
    return Encoding(encoding.dtype, encoding.scale / gains, zero_points, last_axis, codes=encoding.codes)


def _own_encoding(model: Model, tensor: Tensor) -> Encoding | None:
    """The levels on which a quantized file's own values lie."""
    own = stored_encoding(tensor)
    return own if len(own.scale) == 1 and own.dtype.bits >= 8 and tensor not in read_gains(model) else None


def _constant(model: Model, tensor: Tensor, values: Array) -> Tensor:
    """It keeps the tensor's type, so that the bins follow its levels and a large integer stays exact."""
    if own := _own_encoding(model, tensor):
        values = own.encode(values.reshape(1, -1)).reshape(values.shape)
    elif values.dtype.kind == "f":
        return float_constant(tensor.name, values)
    return Tensor(tensor.name, tensor.dtype, values.shape, InMemory(values.tobytes()), tensor.quantization)
