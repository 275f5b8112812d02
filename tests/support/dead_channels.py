"""Networks in which weight decay has killed some filters."""

import numpy as np

from support.builder import RELU, RELU6, SAME, VALID, Graph


def decayed(g, shape, dead, bias=-0.5):
    """A weight whose `dead` filters are tiny but not zero, and its bias."""
    weights, biases = g.normal(*shape), np.abs(g.normal(shape[0]))
    weights[dead] *= 1e-30
    biases[dead] = bias
    return {"weight": g.constant(weights), "bias": g.constant(biases)}


def dying_conv(g, x, filters, dead, bias=-0.5, kernel=1, activation=RELU):
    return g.conv(x, **decayed(g, (filters, kernel, kernel, x.shape[-1]), dead, bias), activation=activation)


def depthwise(g, x, weights, bias, padding=SAME):
    side = x.shape[1] - 2 * (padding == VALID)
    return g.op(
        "DEPTHWISE_CONV_2D",
        [x, g.constant(weights), g.constant(bias)],
        (1, side, side, weights.shape[-1]),
        "DepthwiseConv2DOptions",
        padding=padding,
        stride_w=1,
        stride_h=1,
        depth_multiplier=weights.shape[-1] // x.shape[-1],
        fused_activation_function=RELU,
    )


def half_dead_cnn():
    """Dead channels pass through a depthwise layer, a residual sum, a concatenation and a flattening.

    Its two branches are twins in all but their weights.
    """
    g = Graph()
    stem = dying_conv(g, g.input((1, 6, 6, 3)), 32, np.s_[:19], kernel=3)
    mixed = depthwise(g, stem, g.normal(1, 3, 3, 32, fan_in=9), np.where(np.arange(32) < 19, -0.1, 0.3))
    joined = g.add(stem, dying_conv(g, mixed, 32, np.s_[2:]))
    branches = [dying_conv(g, joined, 64, dead) for dead in (np.s_[:32], np.s_[23:])]
    wide = g.op("CONCATENATION", branches, (1, 6, 6, 128), "ConcatenationOptions", axis=3)
    pooled = g.op("MEAN", [wide, g.ints([1])], (1, 6, 128), "ReducerOptions")
    hidden = g.dense(g.reshape(pooled, 1, 768), **decayed(g, (64, 768), np.s_[:33]), activation=RELU)
    return g.model(g.dense(hidden, 10))


def random_network(seed):
    """A dozen steps of any kind, among filters that are dead, constant or alive."""
    g = Graph(seed=seed)
    random, zeros = g.random, {}
    seen = [g.input((1, 4, 4, 8))]

    def vector(count):
        return random.choice([-0.5, 0, 0, 0, 0.5], count)

    def conv(x, count=None, kind="CONV_2D"):
        count = count or int(random.choice([8, 12]))
        dead, kernel = random.random(count) < 0.7, int(random.choice([1, 3]))
        parts = decayed(
            g, (count, kernel, kernel, x.shape[3]), dead, random.choice([-1, -1, -1, 1], dead.sum())
        )
        if kind == "TRANSPOSE_CONV":
            shape = (1, 4, 4, count)
            operands = [g.ints(shape), parts["weight"], x, parts["bias"]]
            return unary(
                g.op(kind, operands, shape, "TransposeConvOptions", stride_w=1, stride_h=1, version=3)
            )
        return g.conv(x, **parts, activation=int(random.choice([RELU, RELU, RELU6, 0])))

    def spatial(x):
        count = x.shape[3] * int(random.choice([1, 1, 2]))
        shared = zeros.setdefault(count, g.constant(np.zeros(count)))
        y = depthwise(g, x, g.normal(1, 3, 3, count, fan_in=9), vector(count))
        if random.random() < 0.5:
            g.operators[-1].inputs[2] = shared
        return y

    def unary(x):
        kind = random.choice(["RELU", "RELU6", "HARD_SWISH", "TANH", "LOGISTIC", "ELU", "GELU", "ABS"])
        return g.op(str(kind), [x], x.shape)

    def binary(x):
        kind, table = [
            ("ADD", "AddOptions"),
            ("SUB", "SubOptions"),
            ("MUL", "MulOptions"),
            ("MAXIMUM", None),
            ("MINIMUM", None),
        ][random.integers(5)]
        others = [t for t in seen if t.shape == x.shape]
        other = [
            lambda: others[random.integers(len(others))],
            lambda: conv(x, x.shape[3]),
            lambda: g.constant(vector(x.shape[3])),
            lambda: conv(x, 1),
        ][random.integers(4)]()
        return g.op(kind, [x, other][:: int(random.choice([1, -1]))], x.shape, table)

    def joined(x):
        other = seen[random.integers(len(seen))]
        shape = (1, 4, 4, x.shape[3] + other.shape[3])
        return g.op("CONCATENATION", [x, other], shape, "ConcatenationOptions", axis=-1)

    def pooled(x):
        window = {"stride_w": 1, "stride_h": 1, "filter_width": 2, "filter_height": 2}
        return g.op(
            str(random.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])), [x], x.shape, "Pool2DOptions", **window
        )

    steps = [
        conv,
        conv,
        spatial,
        unary,
        binary,
        binary,
        joined,
        pooled,
        lambda x: conv(x, kind="TRANSPOSE_CONV"),
        lambda x: g.op("PRELU", [x, g.constant(vector((1, 1, x.shape[3])))], x.shape),
        lambda x: g.op("LEAKY_RELU", [x], x.shape, "LeakyReluOptions", alpha=0.2),
        lambda x: g.op("PAD", [x, g.ints([[0, 0]] * 3 + [[1, 3]])], (1, 4, 4, x.shape[3] + 4)),
        lambda x: g.reshape(g.reshape(x, 16, x.shape[3]), *x.shape),
    ]
    seen.append(conv(seen[0]))
    for _ in range(12):
        seen.append(steps[random.integers(len(steps))](seen[-1]))
    return g.model(g.dense(seen[-1], weight=g.weight(8, seen[-1].size)), g.conv(seen[6], 4))
