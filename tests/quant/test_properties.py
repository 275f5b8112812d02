"""Seeded properties over generated networks."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from quantscope.quant.numerics.values import real_values
from quantscope.schema.model import Quantization
from support import litert
from support.builder import RELU, RELU6, Graph
from support.quantizing import Subject

LAYERS = ("conv", "depthwise", "skip", "pool", "join", "gate", "shared")
# The least signal-to-noise ratio of one layer; the noise of several adds up.
RECIPES = [
    ({"mode": "dynamic"}, 28),
    ({"mode": "dynamic", "hybrid_scheme": "previous"}, 26),
    ({"mode": "weight-only"}, 32),
    ({"mode": "weight-only", "weight_type": "uint8"}, 30),
    ({"mode": "float16"}, 60),
    ({"mode": "dynamic", "weight_type": "int4"}, 8),
    ({"mode": "int8"}, 22),
    ({"mode": "int8", "io_type": "uint8"}, 22),
    ({"mode": "int16x8"}, 32),
]


def network(layers, channels, seed):
    graph = Graph(seed=seed)
    x = graph.input((1, 6, 6, channels))
    for number, layer in enumerate(layers):
        activation, width = (0, RELU, RELU6)[(seed + number) % 3], x.shape[3]
        if layer == "conv":
            x = graph.conv(x, channels + number, activation=activation)
        elif layer == "depthwise":
            x = graph.depthwise(x, activation=activation)
        elif layer == "skip":
            x = graph.add(x, graph.conv(x, width, kernel=1))
        elif layer == "pool":
            x = graph.op(
                "MAX_POOL_2D",
                [x],
                x.shape,
                "Pool2DOptions",
                stride_w=1,
                stride_h=1,
                filter_width=2,
                filter_height=2,
            )
        elif layer == "join":
            x = graph.op(
                "CONCATENATION", [x, graph.conv(x, 3)], (1, 6, 6, width + 3), "ConcatenationOptions", axis=3
            )
        elif layer == "gate":
            x = graph.mul(x, graph.op("LOGISTIC", [x], x.shape))
        else:
            weight = graph.weight(width, 1, 1, width)
            x = graph.conv(graph.conv(x, weight=weight), weight=weight)
    return graph, graph.dense(graph.reshape(x, 1, x.size), 16)


def store_ranges(graph, activations, path, samples):
    """Ranges measured here and stored in the file spare each example a calibration child."""
    for tensor, values in zip(activations, litert.run(graph.save(path, *activations), samples), strict=True):
        tensor.quantization = Quantization(
            minimum=np.float32([values.min()]), maximum=np.float32([values.max()])
        )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sampled_from(LAYERS), max_size=5), st.integers(4, 12), st.integers(0, 1000))
def test_every_modes_result_runs_within_its_bound_at_the_predicted_size(
    tmp_path_factory, layers, channels, seed
):
    graph, output = network(layers, channels, seed)
    path = graph.save(tmp_path_factory.mktemp("network") / "m.tflite", output)
    samples = litert.random_inputs(path)
    store_ranges(graph, [tensor for tensor in graph.tensors if not tensor.data], path, samples)
    subject = Subject(graph.save(path, output))
    for options, least in RECIPES:
        result = subject.quantize(min_elements=0, **options)  # which checks the size
        assert result.decibels(samples) > least - 10 * np.log10(len(layers) + 1), options
        for old, new in result.preview.result.tensors.items():
            if old.data and new.is_quantized:
                error = np.abs(real_values(old) - real_values(new))
                assert (
                    error.max()
                    <= 0.501 * new.quantization.scale.max() + 1e-6 * np.abs(real_values(old)).max()
                )
