"""Small float models with state: LSTMs of every variant, SVDFs, and streams with resource variables."""

import numpy as np

from quantscope.schema.dtypes import DType
from support.builder import RELU, RELU6, TANH, Graph

FEATURES, CELLS, STEPS = 12, 16, 6


def lstm(
    *,
    batch=1,
    coupled=False,
    peepholes=False,
    normalized=False,
    projected=0,
    slots=24,
    biases=None,
    **options,
):
    """`coupled` has no input gate; `projected` is the output's width; `single` makes it one step of LSTM."""
    g, width, single = Graph(), projected or CELLS, options.pop("single", False)
    lead = (batch,) if single else (STEPS, batch) if options.get("time_major") else (batch, STEPS)

    def gates(make, count=4):
        return [None if coupled and gate == 0 else make(gate) for gate in range(count)]

    inputs = [
        g.input((*lead, FEATURES)),
        *gates(lambda _: g.weight(CELLS, FEATURES)),
        *gates(lambda _: g.weight(CELLS, width)),
        *gates(lambda _: g.weight(CELLS, fan_in=4) if peepholes else None, 3),
        *gates(lambda gate: g.constant(g.normal(CELLS, fan_in=9) + (biases[gate] if biases else 0))),
        *((g.weight(width, CELLS), g.weight(width)) if projected else (None, None)),
        g.state(batch, width),
        g.state(batch, CELLS),
        *gates(lambda _: g.constant(1 + g.normal(CELLS)) if normalized else None),
    ]
    kind, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
    kind, table = ("LSTM", "LSTMOptions") if single else (kind, table)
    options = {"fused_activation_function": TANH} | options
    return g.model(g.op(kind, inputs[:slots], (*lead, width), table, **options))


def svdf(*, activation=0, rank=2, memory=8, bias=True, gain=1.0):
    g, filters = Graph(), CELLS * rank
    inputs = [
        g.input((1, FEATURES)),
        g.weight(filters, FEATURES),
        g.constant(gain * g.normal(filters, memory)),
        g.weight(CELLS, fan_in=4) if bias else None,
        g.state(1, filters * memory),
    ]
    return g.model(
        g.op("SVDF", inputs, (1, CELLS), "SVDFOptions", rank=rank, fused_activation_function=activation)
    )


def handle(graph, name):
    resource = graph.tensor((), DType.RESOURCE)
    return graph.op("VAR_HANDLE", [], resource, "VarHandleOptions", container="", shared_name=name)


def ring_buffers(first=0.0, frames=5):
    """A streaming model: each of two dense layers reads its last few inputs, which a variable keeps."""
    start, g = Graph("start"), Graph()
    g.op("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=1)
    x = g.input((1, FEATURES))
    for name in ("first", "second"):
        kept, variable = (frames - 1, x.shape[1]), handle(g, name)
        start.op("ASSIGN_VARIABLE", [handle(start, name), start.constant(np.full(kept, first))], [])
        window = g.op(
            "CONCATENATION",
            [g.op("READ_VARIABLE", [variable], kept), x],
            (frames, kept[1]),
            "ConcatenationOptions",
        )
        g.op("ASSIGN_VARIABLE", [variable, g.op("SLICE", [window, g.ints([1, 0]), g.ints(kept)], kept)], [])
        x = g.dense(window, weight=g.weight(CELLS, window.size), activation=RELU)
    return g.model(x, called=[start.subgraph()])


# The forms that every runtime with the operator computes in integers, and those of LiteRT alone.
PLAIN_FORMS = {
    "lstm": lstm,
    "lstm of 20 inputs": lambda: lstm(slots=20),
    "lstm in batches": lambda: lstm(batch=3),
    "lstm by time": lambda: lstm(batch=3, time_major=True),
    "lstm with a clip": lambda: lstm(cell_clip=0.75),
    "svdf": svdf,
    "svdf relu": lambda: svdf(activation=RELU),
    "svdf relu6": lambda: svdf(activation=RELU6, gain=4.0),
    "svdf without bias": lambda: svdf(bias=False, rank=1),
    "svdf of long memory": lambda: svdf(memory=400),
    "ring buffers": ring_buffers,
    "ring buffers that start full": lambda: ring_buffers(first=5.0),
}
RARE_FORMS = {
    "coupled gates": lambda: lstm(coupled=True),
    "peepholes": lambda: lstm(peepholes=True, batch=3, time_major=True),
    "projection": lambda: lstm(projected=8),
    "clipped projection": lambda: lstm(projected=8, proj_clip=0.3),
    "layer norm": lambda: lstm(normalized=True),
    "all at once": lambda: lstm(normalized=True, peepholes=True, projected=CELLS, coupled=True),
    "one step": lambda: lstm(single=True, batch=2),
    "one step with all": lambda: lstm(single=True, normalized=True, peepholes=True, projected=CELLS),
}
