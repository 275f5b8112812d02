"""Health findings, on models with one flaw each."""

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.cli.main import main
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.report.health import default_health, health
from quantscope.schema.files import read_model
from support.builder import Graph, save, small_cnn
from support.shared import corpus_model, shared_files


def dense_model(change=lambda _weight: None):
    graph = Graph()
    weight = graph.normal(32, 64)
    change(weight)
    return graph.model(graph.dense(graph.input((1, 64)), weight=graph.constant(weight, name="w")))


def under(recipe, model):
    statistics = Statistics(model)
    return health(statistics, make_plan(statistics, recipe))


def test_an_ordinary_model_has_no_findings():
    assert default_health(small_cnn()) == []


def test_dead_channels_count_each_weight_once():
    def kill(weight):
        weight[:16] *= 1e-30
        weight[:, :32] = 0

    (finding,) = default_health(dense_model(kill))
    assert (finding.code, finding.level) == ("dead-channels", "warning")
    assert finding.title.startswith("75% of the weights")
    assert "16 of 32 output channels and 32 of 64 input channels" in finding.symptoms[0].text


def test_a_depthwise_filter_has_its_channels_last():
    graph = Graph()
    weight = graph.normal(1, 3, 3, 8)
    weight[..., 5] = 0
    model = graph.model(graph.depthwise(graph.input((1, 4, 4, 8)), weight=graph.constant(weight)))
    (finding,) = default_health(model)
    assert "1 of 8 output channels, which is 12.5%" in finding.symptoms[0].text


def test_one_huge_weight_does_not_make_the_others_dead():
    findings = default_health(dense_model(lambda weight: weight.put(0, 1e12)))
    assert {finding.code for finding in findings} == {"outlier-channels", "beyond-float16"}


def test_outliers_are_a_warning_until_the_remedy_gives_each_channel_a_scale():
    model = dense_model(lambda weight: weight[7].fill(20))
    (finding,) = under(Recipe(), model)
    assert (finding.code, finding.level) == ("outlier-channels", "warning")
    assert finding.symptoms[0].text.startswith("Channel 7 ")
    (after,) = under(finding.remedy.applied(Recipe()), model)
    assert (after.level, after.remedy) == ("note", None)


def test_no_remedy_is_offered_that_the_mode_would_not_grant():
    model = dense_model(lambda weight: weight[7].fill(20))
    (finding,) = under(Recipe(mode="weight-only", weight_type="uint8"), model)
    assert (finding.level, finding.remedy) == ("warning", None)


def test_values_that_are_not_finite_come_first_and_explain_the_float_weight():
    first, second = default_health(dense_model(lambda weight: weight.put([0, 9], [np.nan, np.inf])))
    assert (first.code, first.level, second.code) == ("non-finite", "error", "stays-float")
    assert "2 NaN or infinite values" in second.symptoms[0].text
    assert second.remedy is None


def test_a_large_constant_that_is_no_weight_can_become_float16():
    graph = Graph()
    model = graph.model(graph.add(graph.input((64, 64)), graph.weight(64, 64)))
    (finding,) = under(Recipe(), model)
    assert finding.code == "stays-float" and "not a weight" in finding.symptoms[0].text
    assert under(finding.remedy.applied(Recipe()), model) == []


def test_inspect_gives_the_findings_as_text_and_as_json(tmp_path, capsys):
    graph = Graph()
    values = graph.normal(32, 32)
    first, second = graph.constant(values, name="first"), graph.constant(-values, name="second")
    model = graph.model(graph.dense(graph.dense(graph.input((1, 32)), weight=first), weight=second))
    path = save(model, tmp_path / "twins.tflite")
    # The writer would have stored equal values once.
    path.write_bytes(path.read_bytes().replace((-values).tobytes(), values.tobytes()))
    report = quant.inspect(path)
    (entry,) = report["health"]
    assert set(entry) == {"code", "subgraph", "tensor", "text"}
    assert (entry["code"], entry["subgraph"], entry["tensor"]) == ("duplicate-constant", 0, second.index)
    assert report["parameters"] == 2 * (32 * 32 + 32)
    assert main(["inspect", str(path)]) == 0
    assert 'second: It repeats the 4.1 kB of "first".' in capsys.readouterr().out


def test_most_of_a_public_mobilenet_is_dead():
    model = read_model(corpus_model("vww_mobilenet_96"))
    finding = default_health(model)[0]
    assert finding.code == "dead-channels"
    assert float(finding.title.partition("%")[0]) == pytest.approx(83, abs=1)


@pytest.mark.parametrize("path", shared_files("corpus/graphdef/*", "awkward/*.tflite"))
def test_every_finding_names_a_constant_of_the_file(path):
    report = quant.inspect(path)
    tensors = [report["subgraphs"][f["subgraph"]]["tensors"][f["tensor"]] for f in report["health"]]
    assert all(tensor["bytes"] for tensor in tensors)
