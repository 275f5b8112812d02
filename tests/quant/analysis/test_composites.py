"""A composite operator is shown and counted as one, under its own name."""

from flatbuffers import flexbuffers

from quantscope import quant
from quantscope.quant.analysis.composites import enclosing_composites
from quantscope.quant.cli.main import main
from quantscope.schema.tflite.options import option_text
from support.builder import Graph, save
from support.control_flow import loop_model


def composite(graph, x, name, index):
    options = {"name": name, "decomposition_subgraph_index": index}
    return graph.op("STABLEHLO_COMPOSITE", [x], x.shape, "StableHLOCompositeOptions", **options)


def nested():
    """A composite that holds a dense layer and another composite."""
    top, outer, inner = Graph(), Graph("outer"), Graph("inner")
    tanh = inner.op("TANH", [inner.input((1, 40))], (1, 40))
    squashed = composite(outer, outer.dense(outer.input((1, 40)), 40), "my.squash", 2)
    result = composite(top, top.input((1, 40)), "my.layer", 1)
    return top.model(result, called=[outer.subgraph(squashed), inner.subgraph(tanh)])


def test_decompositions_belong_to_the_outermost_composite():
    model = nested()
    (layer,) = model.subgraphs[0].operators
    assert model.own_subgraphs() == model.subgraphs[:1] and layer.label == "my.layer"
    assert list(enclosing_composites(model).values()) == [layer] * 3
    assert len(loop_model().own_subgraphs()) == 3


def test_inspect_counts_it_once_with_all_its_work(tmp_path, capsys):
    path = save(nested(), tmp_path / "a.tflite")
    main(["inspect", str(path)])
    shown = capsys.readouterr().out
    assert "1 subgraph, 1 operator" in shown and "TANH" not in shown
    assert next(row for row in shown.splitlines() if row.startswith("my.layer")).split()[1:5] == [
        "1",
        "1",
        "1.6",
        "k",
    ]
    described = quant.inspect(path)
    assert described["composite_counts"] == {"my.layer": 1, "my.squash": 1}
    assert described["operator_counts"]["STABLEHLO_COMPOSITE"] == 2


def test_a_rule_may_call_it_by_its_kind_or_its_name(tmp_path):
    path = save(nested(), tmp_path / "a.tflite")
    for kind in ("STABLEHLO_COMPOSITE", "my.layer"):
        recipe = quant.Recipe(operators=[quant.OperatorRule(0, "float32", kind=kind)])
        assert quant.quantize(path, recipe=recipe, dry_run=True)["recipe"]["operators"][0]["kind"] == kind


def test_its_attributes_are_spelled_out():
    stored = tuple(flexbuffers.Dumps({"epsilon": 1e-5, "axes": [1, 2]}))
    assert option_text("composite_attributes", stored) == "axes = …, epsilon = 1e-05"
    assert option_text("composite_attributes", (1, 2, 3)) == "3 bytes"
