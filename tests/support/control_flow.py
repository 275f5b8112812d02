"""Small models with loops, branches and state."""

import numpy as np

from quantscope.schema.dtypes import DType
from support.builder import Graph


def loop_model(passes=3, *, step=1, weight=None):
    """A WHILE whose body multiplies by `weight`, or else halves. With `step` 0 it never ends."""

    def carried(graph):
        return graph.input((), DType.INT32), graph.input((1, 8))

    cond, body, main = Graph("cond"), Graph("body"), Graph()
    goes_on = cond.op("LESS", [carried(cond)[0], cond.ints(passes)], cond.tensor((), DType.BOOL))
    count, x = carried(body)
    count = body.op("ADD", [count, body.ints(step)], body.tensor((), DType.INT32), "AddOptions")
    x = body.dense(x, weight=body.constant(np.eye(8) / 2 if weight is None else weight), bias=None)
    results = [main.tensor((), DType.INT32), main.tensor((1, 8))]
    start = main.dense(main.input((1, 8)), weight=main.constant(np.eye(8)), bias=None)
    main.op(
        "WHILE", [main.ints(0), start], results, "WhileOptions", cond_subgraph_index=1, body_subgraph_index=2
    )
    return main.model(main.dense(results[1], 4), called=[cond.subgraph(goes_on), body.subgraph(count, x)])


def branch_model():
    """IF: doubles its second input when the first is true, and triples it otherwise."""
    branches = []
    for factor in (2, 3):
        graph = Graph(f"times {factor}")
        branches.append(graph.subgraph(graph.mul(graph.input((4,)), graph.constant([factor]))))
    main = Graph()
    inputs = [main.input((1,), DType.BOOL), main.input((4,))]
    result = main.op("IF", inputs, (4,), "IfOptions", then_subgraph_index=1, else_subgraph_index=2)
    return main.model(result, called=branches)


def running_total_model():
    """Adds each input to a resource variable that starts at 10."""

    def handle(graph):
        return graph.op(
            "VAR_HANDLE",
            [],
            graph.tensor((), DType.RESOURCE),
            "VarHandleOptions",
            container="",
            shared_name="total",
        )

    start, main = Graph("start"), Graph()
    start.op("ASSIGN_VARIABLE", [handle(start), start.constant([10.0])], [])
    main.op("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=1)
    variable = handle(main)
    total = main.add(main.op("READ_VARIABLE", [variable], (1,)), main.input((1,)))
    main.op("ASSIGN_VARIABLE", [variable, total], [])
    return main.model(total, called=[start.subgraph()])
