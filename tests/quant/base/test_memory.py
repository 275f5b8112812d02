from quantscope.quant.analysis.candidates import Grid, weight_candidate
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.memory import ENTRY_BYTES, Memory
from quantscope.quant.numerics.formats import INT8
from support.builder import small_cnn


def test_the_figure_used_longest_ago_is_dropped_first():
    memory, measured = Memory(2 * (100 + ENTRY_BYTES)), []
    memory.keep("whole", lambda: measured.append("whole"))
    for key in "abacab":
        memory.remember(key, lambda key=key: measured.append(key), 100)
    memory.keep("whole", lambda: measured.append("whole"))
    assert measured == ["whole", "a", "b", "c", "b"]


def test_dragged_ranges_do_not_pile_up():
    statistics = Statistics(small_cnn())
    statistics.budget = 20 * ENTRY_BYTES
    weight = next(tensor for tensor in statistics.model.tensors() if tensor.name == "stem/filter")
    first, *_, last = (
        weight_candidate(statistics, weight, Grid(INT8), (-1, 1 + n / 100)) for n in range(100)
    )
    assert statistics.used <= statistics.budget
    assert weight_candidate(statistics, weight, Grid(INT8), (-1, 1.99)) is last
    assert weight_candidate(statistics, weight, Grid(INT8), (-1, 1)) is not first
