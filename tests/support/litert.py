"""A bare LiteRT runner, independent of the product's own."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def interpreter(path, xnnpack=True):
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    # By its path, LiteRT for Windows would lock the file, and fail on letters beyond ASCII.
    loaded = Interpreter(model_content=Path(path).read_bytes(), experimental_op_resolver_type=resolver)
    loaded.allocate_tensors()
    return loaded


def random_inputs(path, count=8, seed=0):
    """`count` samples for the first subgraph: N(0, 1) floats, and integers from 0 to 63."""
    random = np.random.default_rng(seed)
    details = interpreter(path, xnnpack=False).get_input_details()

    def draw(detail):
        if np.issubdtype(detail["dtype"], np.floating):
            return random.standard_normal(detail["shape"]).astype(detail["dtype"])
        return random.integers(0, 64, detail["shape"]).astype(detail["dtype"])

    return [[draw(detail) for detail in details] for _ in range(count)]


def run(path, samples, xnnpack=True):
    """Each output's real values, stacked over the samples. Quantized inputs are encoded."""
    loaded = interpreter(path, xnnpack)
    inputs, outputs = loaded.get_input_details(), loaded.get_output_details()
    results = []
    for sample in samples:
        loaded.reset_all_variables()
        for detail, values in zip(inputs, sample, strict=True):
            scale, zero_point = detail["quantization"]
            if scale and np.issubdtype(values.dtype, np.floating):
                limits = np.iinfo(detail["dtype"])
                values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
            loaded.set_tensor(detail["index"], values.astype(detail["dtype"]).reshape(detail["shape"]))
        loaded.invoke()
        results.append([_real(loaded.get_tensor(detail["index"]), detail) for detail in outputs])
    return [np.stack(column) for column in zip(*results, strict=True)]


def _real(values, detail):
    scale, zero_point = detail["quantization"]
    return (values.astype(np.float64) - zero_point) * scale if scale else values.astype(np.float64)


def decibels(expected, found):
    noise = np.sum((np.asarray(expected, np.float64) - found) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(np.asarray(expected, np.float64) ** 2) / noise)


def worst_decibels(original, result, samples=None):
    """The worst output's signal-to-noise ratio, with and without XNNPACK."""
    samples = random_inputs(original) if samples is None else samples
    expected = run(original, samples, xnnpack=False)
    return np.min(
        [
            decibels(before, after)
            for xnnpack in (True, False)
            for before, after in zip(expected, run(result, samples, xnnpack), strict=True)
        ]
    )


def accuracy(path, x, y, xnnpack=True):
    (scores,) = run(path, ([sample.astype(np.float32)] for sample in x), xnnpack)
    return float(np.mean(scores.reshape(len(y), -1).argmax(axis=1) == y))


def run_stream(path, frames):
    """The first output for each frame. Every later output is fed back to the input at its place."""
    loaded, results = interpreter(path), []
    (frame, *states), (answer, *new_states) = loaded.get_input_details(), loaded.get_output_details()
    values = [np.zeros(state["shape"], np.float32) for state in states]
    for x in frames:
        for detail, given in zip([frame, *states], [x, *values], strict=True):
            loaded.set_tensor(detail["index"], given.reshape(detail["shape"]))
        loaded.invoke()
        values = [loaded.get_tensor(state["index"]) for state in new_states]
        results.append(loaded.get_tensor(answer["index"]))
    return [np.array(results, np.float64)]
