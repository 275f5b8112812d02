"""MACs where the file has placeholders for shapes."""

from quantscope import quant
from quantscope.quant.runtime.work import count_work
from support.builder import Graph, framed_model, save


def test_litert_works_out_a_dynamic_dimension_inside_the_graph(tmp_path):
    report = quant.inspect(save(framed_model(), tmp_path / "model.tflite"))
    assert (report["macs"], report["macs_basis"]["shapes"]) == (16 * 8 * 4, "litert")
    assert report["subgraphs"][0]["operators"][-1]["macs"] == 16 * 8 * 4


def test_a_model_that_does_not_run_says_that_its_count_is_a_lower_bound():
    work = count_work(framed_model("Unheard"))
    assert (work.basis, work.text) == ("unknown", "at least 32")
    assert "Unheard" in work.note


def test_a_dynamic_batch_alone_needs_no_run():
    graph = Graph()
    result = graph.dense(graph.input((1, 8), shape_signature=(-1, 8)), 4)
    result.shape_signature = (-1, 4)
    work = count_work(graph.model(result))
    assert (work.total, work.basis) == (32, "file")


def test_an_input_of_any_size_says_which_was_counted():
    graph = Graph()
    result = graph.conv(graph.input((1, 1, 1, 3), shape_signature=(1, -1, -1, 3)), 4)
    result.shape_signature = (1, -1, -1, 4)
    work = count_work(graph.model(result))
    assert work.total == 32 * 32 * 4 * 27 and "1×32×32×3" in work.note
