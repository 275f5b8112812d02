import gc
import weakref

import pytest

from quantscope.gui.app.dismantling import WatchedGraph, collect_young
from quantscope.schema.model import Model, Subgraph
from support.builder import save, small_cnn


def swept(graph):
    if graph.is_orphan:
        list(graph.free_if_unreachable())
    return graph.is_freed


def test_a_graph_is_freed_without_the_collector_once_its_model_is_gone():
    model = small_cnn()
    graph = WatchedGraph(model.subgraphs[0])
    marker = model.subgraphs[0].tensors[1].data = type("Marker", (), {})()
    marker = weakref.ref(marker)
    assert not swept(graph) and marker()
    del model
    assert swept(graph) and not marker()


@pytest.mark.parametrize(
    "hold",
    [
        lambda subgraph: subgraph,
        lambda subgraph: subgraph.tensors[3],
        lambda subgraph: subgraph.operators[-1],
        lambda subgraph: subgraph.outputs[0],
    ],
)
def test_a_graph_stays_whole_while_any_part_is_held(hold):
    graph = WatchedGraph((model := small_cnn()).subgraphs[0])
    held = hold(model.subgraphs[0])
    del model
    assert not swept(graph)
    assert getattr(held, "subgraph", held).name == "main"
    del held
    assert swept(graph)


def test_parts_that_another_subgraph_took_over_stay_whole():
    first = small_cnn().subgraphs[0]
    graph = WatchedGraph(first)
    model = Model([Subgraph("second", first.tensors, first.operators, first.inputs, first.outputs)])
    del first
    list(graph.free_if_unreachable())
    assert not graph.is_freed and all(tensor.subgraph.name == "second" for tensor in model.tensors())


def test_new_graphs_are_found():
    gc.collect(1)
    subgraph = small_cnn().subgraphs[0]
    assert [graph.size for graph in collect_young()] == [len(subgraph.tensors) + len(subgraph.operators)]


def test_a_closed_model_lets_go_of_its_file_without_a_full_collection(user, tmp_path):
    full_collections = gc.get_stats()[2]["collections"]
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    file = weakref.ref(user.document.model.file)
    for title in user.window.tabs.titles:
        user.window.tabs.show_tab(title)
        user.settle()
    user.document.close_model()
    user.wait(lambda: file() is None)
    assert gc.get_stats()[2]["collections"] == full_collections
