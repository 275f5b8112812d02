"""Seeded models and samples, made on first use and kept in `build/bench/`."""

from dataclasses import dataclass

import numpy as np

from benchmarks.timing import ROOT
from quantscope.schema.files import read_model, write_model
from support.builder import Graph

CACHE = ROOT / "build" / "bench"
_BLOCK_BYTES = 2**20


def cached(name, build):
    """The path of the model that `build()` returns."""
    path = CACHE / f"{name}.tflite"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        write_model(build(), path)
    return path


@dataclass(frozen=True)
class _Noise:
    """Normal float32 values, drawn as they are read, so that no model needs its size in memory."""

    seed: int
    nbytes: int
    deviation: float

    def read(self, start, stop):
        first = start // _BLOCK_BYTES
        blocks = [self._block(number) for number in range(first, -(-stop // _BLOCK_BYTES))]
        return np.concatenate(blocks).view(np.uint8)[start - first * _BLOCK_BYTES :][: stop - start]

    def _block(self, number):
        count = min(_BLOCK_BYTES, self.nbytes - number * _BLOCK_BYTES) // 4
        return np.random.default_rng((self.seed, number)).standard_normal(count, np.float32) * self.deviation


def _dense(graph, x, units):
    columns = x.shape[-1]
    noise = _Noise(len(graph.tensors), 4 * units * columns, columns**-0.5)
    return graph.dense(x, weight=graph.tensor((units, columns), data=noise))


def dense_stack(layers, width):
    """`layers` dense layers of `width` x `width`, each with a bias."""

    def build():
        graph = Graph()
        x = graph.input((1, width))
        for _ in range(layers):
            x = _dense(graph, x, width)
        return graph.model(x)

    return cached(f"dense_{layers}x{width}", build)


def residual_blocks(operators, width=40):
    """Blocks of five operators. Unlike a bare stack's, its activations stay in range at any depth."""

    def build():
        graph = Graph()
        x = skip = graph.input((1, width))
        for _ in range(operators // 5):
            inner = graph.reshape(_dense(graph, x, width), 1, width)
            x = graph.op("TANH", [graph.add(_dense(graph, inner, width), skip)], x.shape)
        return graph.model(x)

    return cached(f"residual_{operators}x{width}", build)


def samples_for(model, count=16):
    path = model.with_suffix(f".{count}.npy")
    if not path.exists():
        (given,) = read_model(model).subgraphs[0].inputs
        np.save(path, np.random.default_rng(0).standard_normal((count, *given.shape), np.float32))
    return path
