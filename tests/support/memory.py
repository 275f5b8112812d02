"""Models whose activations are hard to pack."""

from support.builder import Graph


def awkward_chain(called=()):
    """Placing the largest first leaves a hole. Its activations take 2, 8, 4, 4, 8 and 1 KiB."""
    g = Graph()
    if called:
        g.op("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=1)
    x = g.input((1, 8, 8, 8))
    for channels in (32, 16, 16, 32, 4):
        x = g.conv(x, channels, kernel=1)
    return g.model(x, called=called)


def tangle(seed):
    """Dense layers of any width, with skips and a second output."""
    g = Graph(seed=seed)
    seen = [g.input((1, 20))]
    for _ in range(14):
        earlier = seen[g.random.integers(len(seen))]
        x = g.dense(seen[-1], int(g.random.integers(3, 90)))
        seen.append(g.add(g.dense(x, earlier.shape[1]), earlier) if g.random.random() < 0.25 else x)
    return g.model(seen[-1], seen[9])


def wide_and_narrow():
    """In int4, the large dense layer is unpacked into the arena, and needs far more of it than the rest."""
    g = Graph()
    x = g.dense(g.dense(g.input((1, 160)), 160, name="large"), 24, name="middle")
    return g.model(g.dense(g.dense(x, 96, name="small"), 10, name="last"))
