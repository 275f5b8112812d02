"""Trains the sample model on scikit-learn's digits: `python -m quantscope.resources.train_sample FOLDER`."""

import argparse
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.files import write_model
from quantscope.schema.model import Model, Operator, PackedFile, Signature, Subgraph, Tensor
from quantscope.schema.sources import InMemory
from quantscope.schema.tflite.options import default_options

SEED, EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 0, 40, 32, 3e-3, 0.05
TEST_SAMPLES, CALIBRATION_SAMPLES = 400, 200
LABELS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Each layer's weight, in TFLite's layout.
SHAPES = {
    "stem": (48, 3, 3, 1),
    "block/depthwise": (1, 5, 5, 48),
    "block/pointwise": (48, 1, 1, 48),
    "downsample": (48, 3, 3, 48),
    "hidden": (32, 768),
    "classifier": (10, 32),
}
_RELU = 1

# A layer returns its output, and a function from that output's gradient to its input's.
Backward = Callable[[Array], Array]


class Network:
    def __init__(self, random: np.random.Generator) -> None:
        self.parameters: dict[str, Array] = {}
        self.gradients: dict[str, Array] = {}
        for name, shape in SHAPES.items():
            channels = shape[-1] if "depthwise" in name else shape[0]
            spread = math.sqrt(2 * channels / math.prod(shape))
            self.parameters[f"{name}/weights"] = random.normal(0, spread, shape).astype(np.float32)
            self.parameters[f"{name}/bias"] = np.zeros(channels, np.float32)

    def logits(self, images: Array) -> tuple[Array, Backward]:
        stem, stem_back = _relu(*self._conv("stem", images))
        mixed, mixed_back = _relu(*self._depthwise("block/depthwise", stem))
        branch, branch_back = self._conv("block/pointwise", mixed)
        joined, joined_back = _relu(stem + branch, lambda slope: slope + mixed_back(branch_back(slope)))
        small, small_back = _relu(*self._conv("downsample", joined, stride=2))
        hidden, hidden_back = _relu(*self._dense("hidden", small))
        logits, logits_back = self._dense("classifier", hidden)
        return logits, lambda slope: stem_back(joined_back(small_back(hidden_back(logits_back(slope)))))

    def _dense(self, name: str, x: Array) -> tuple[Array, Backward]:
        weights = self.parameters[f"{name}/weights"]
        matrix = weights.reshape(len(weights), -1)
        rows = x.reshape(-1, matrix.shape[1])

        def backward(slope: Array) -> Array:
            self.gradients[f"{name}/weights"] = (slope.T @ rows).reshape(weights.shape)
            self.gradients[f"{name}/bias"] = slope.sum(axis=0)
            return np.reshape(slope @ matrix, x.shape)

        return rows @ matrix.T + self.parameters[f"{name}/bias"], backward

    def _conv(self, name: str, x: Array, stride: int = 1) -> tuple[Array, Backward]:
        patches, patches_back = _patches(x, SHAPES[name][1], stride)
        y, dense_back = self._dense(name, patches)
        return y.reshape(*patches.shape[:3], -1), lambda slope: patches_back(
            dense_back(slope.reshape(y.shape))
        )

    def _depthwise(self, name: str, x: Array) -> tuple[Array, Backward]:
        patches, patches_back = _patches(x, SHAPES[name][1], 1)
        taps = self.parameters[f"{name}/weights"].reshape(patches.shape[3:])

        def backward(slope: Array) -> Array:
            by_tap = np.einsum("nhwtc,nhwc->tc", patches, slope)
            self.gradients[f"{name}/weights"] = by_tap.reshape(SHAPES[name])
            self.gradients[f"{name}/bias"] = slope.sum(axis=(0, 1, 2))
            return patches_back(slope[:, :, :, None] * taps)

        return np.einsum("nhwtc,tc->nhwc", patches, taps) + self.parameters[f"{name}/bias"], backward


def _relu(x: Array, backward: Backward) -> tuple[Array, Backward]:
    return np.maximum(x, 0), lambda slope: backward(slope * (x > 0))


def _patches(x: Array, kernel: int, stride: int) -> tuple[Array, Backward]:
    """Each window of square images under SAME padding, as [image, row, column, tap, channel]."""
    side, padding = x.shape[1], kernel - stride
    before = padding // 2
    padded = np.pad(x, [(0, 0), (before, padding - before), (before, padding - before), (0, 0)])
    taps = [np.s_[:, i : i + side : stride, j : j + side : stride] for i, j in np.ndindex(kernel, kernel)]

    def backward(slope: Array) -> Array:
        total = np.zeros_like(padded)
        for number, tap in enumerate(taps):
            total[tap] += slope[:, :, :, number]
        return total[:, before : before + side, before : before + side]

    return np.stack([padded[tap] for tap in taps], axis=3), backward


def _batches(count: int, random: np.random.Generator) -> Iterator[Array]:
    for _ in range(EPOCHS):
        yield from np.array_split(random.permutation(count), count // BATCH)


def train(images: Array, labels: Array, random: np.random.Generator) -> Network:
    """Cross-entropy under AdamW, with a cosine schedule and a little pixel noise."""
    network = Network(random)
    means = {name: np.zeros_like(values) for name, values in network.parameters.items()}
    squares = {name: np.zeros_like(values) for name, values in network.parameters.items()}
    batches = list(_batches(len(images), random))
    for step, batch in enumerate(batches, 1):
        noise = 0.1 * random.standard_normal(images[batch].shape, np.float32)
        logits, backward = network.logits(images[batch] + noise)
        slope = np.exp(logits - logits.max(axis=1, keepdims=True))
        slope /= slope.sum(axis=1, keepdims=True)
        slope[np.arange(len(batch)), labels[batch]] -= 1
        backward(slope / len(batch))
        rate = LEARNING_RATE * (1 + math.cos(math.pi * step / len(batches))) / 2
        for name, gradient in network.gradients.items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient**2 - squares[name])
            direction = means[name] / (1 - 0.9**step) / (np.sqrt(squares[name] / (1 - 0.999**step)) + 1e-8)
            network.parameters[name] -= rate * (direction + WEIGHT_DECAY * network.parameters[name])
    return network


def as_model(network: Network) -> Model:
    image = Tensor("image", DType.FLOAT32, (1, 8, 8, 1))
    tensors, operators = [image], []

    def constant(name: str, values: Array, dtype: DType = DType.FLOAT32) -> Tensor:
        tensors.append(Tensor(name, dtype, values.shape, InMemory(values.astype(dtype.numpy).tobytes())))
        return tensors[-1]

    def apply(kind: str, inputs: list[Tensor], name: str, shape: tuple[int, ...], **fields: Any) -> Tensor:
        table = kind.title().replace("_", "") + "Options"
        options = default_options(table).replace(**fields) if fields else None
        tensors.append(Tensor(name, DType.FLOAT32, shape))
        operators.append(Operator(kind, [*inputs], [tensors[-1]], options))
        return tensors[-1]

    def layer(kind: str, name: str, x: Tensor, *, stride: int = 1, relu: bool = True) -> Tensor:
        weights, bias = (constant(n, network.parameters[n]) for n in (f"{name}/weights", f"{name}/bias"))
        fields = {"fused_activation_function": _RELU if relu else 0}
        shape = (1, *(side // stride for side in x.shape[1:-1]), bias.size)
        if "CONV" in kind:
            fields |= {"stride_w": stride, "stride_h": stride}
        if "DEPTHWISE" in kind:
            fields["depth_multiplier"] = 1
        return apply(kind, [x, weights, bias], name, shape, **fields)

    stem = layer("CONV_2D", "stem", image)
    mixed = layer("DEPTHWISE_CONV_2D", "block/depthwise", stem)
    branch = layer("CONV_2D", "block/pointwise", mixed, relu=False)
    joined = apply("ADD", [stem, branch], "block/skip", stem.shape, fused_activation_function=_RELU)
    small = layer("CONV_2D", "downsample", joined, stride=2)
    flat_shape = constant("flatten/shape", np.array([1, small.size]), DType.INT32)
    flat = apply("RESHAPE", [small, flat_shape], "flatten", (1, small.size))
    logits = layer("FULLY_CONNECTED", "classifier", layer("FULLY_CONNECTED", "hidden", flat), relu=False)
    probabilities = apply("SOFTMAX", [logits], "probabilities", logits.shape, beta=1.0)
    main = Subgraph("main", tensors, operators, [image], [probabilities])
    return Model(
        [main],
        [Signature("serving_default", main, (("image", image),), (("probabilities", probabilities),))],
        packed_files=[PackedFile("labels.txt", "".join(f"{label}\n" for label in LABELS).encode())],
        description="Quantscope's sample: 8x8 handwritten digits, with pixels from 0 to 1",
    )


def main() -> None:
    from sklearn.datasets import load_digits  # needed only here, so not a dependency

    parser = argparse.ArgumentParser(description="Train the sample model and write it with its data.")
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16).astype(np.float32).reshape(-1, 8, 8, 1)
    random = np.random.default_rng(SEED)
    cuts = [TEST_SAMPLES, TEST_SAMPLES + CALIBRATION_SAMPLES]
    test, calibration, training = np.split(random.permutation(len(images)), cuts)
    network = train(images[training], labels[training], random)
    write_model(as_model(network), folder / SAMPLE_MODEL.name)
    for path, rows in ((SAMPLE_TEST_DATA, test), (SAMPLE_CALIBRATION_DATA, calibration)):
        np.savez_compressed(folder / path.name, x=images[rows], y=labels[rows].astype(np.int64))
    right = np.sum(network.logits(images[test])[0].argmax(axis=1) == labels[test])
    print(f"Trained on {len(training):,} samples; {right} of {len(test)} held-out samples are right.")


if __name__ == "__main__":
    main()
