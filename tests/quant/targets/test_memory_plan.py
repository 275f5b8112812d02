from itertools import combinations

import numpy as np
import pytest

from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.targets.arena import estimate_arena, memory_profile
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.memory_plan import memory_plan
from quantscope.quant.targets.micro import MICRO
from quantscope.schema.files import read_model
from quantscope.schema.sources import read_all
from support import litert
from support.builder import Graph, save
from support.memory import awkward_chain, tangle
from support.operator_results import preview_for
from support.quantizing import Subject

PLAN = "OfflineMemoryAllocation"
IN_FLOAT = Recipe(min_elements=10**9)


def offsets_of(model, content):
    version, _, count, *offsets = np.frombuffer(content, "<i4").tolist()
    assert version == 0 and count == len(offsets)
    return dict(zip(model.tensors(), offsets, strict=True))


def alive_at(subgraph, step):
    """Worked out from the graph, and not by the product's own lifetimes."""
    made = {*subgraph.inputs, *(t for op in subgraph.operators[: step + 1] for t in op.outputs)}
    wanted = {*subgraph.outputs, *subgraph.operators[step].outputs}
    return made & (wanted | {t for op in subgraph.operators[step:] for t in op.inputs})


def test_no_two_live_tensors_overlap():
    planned = 0
    for model in map(tangle, range(40)):
        own, (main,) = estimate_arena(model).activations, model.subgraphs
        if not (plan := memory_plan(model)):
            continue
        planned, offsets = planned + 1, offsets_of(model, read_all(plan.data))
        assert all(offset == -1 if t.data else offset % 16 == 0 <= offset for t, offset in offsets.items())
        for step in range(len(main.operators)):
            for a, b in combinations(sorted(alive_at(main, step), key=offsets.get), 2):
                assert offsets[a] + 4 * a.size <= offsets[b]
        model.metadata.append(plan)
        assert memory_profile(model).peak.live <= estimate_arena(model).activations < own
    assert planned >= 15


def test_the_file_gets_a_plan_that_needs_no_more_than_the_peak(tmp_path):
    subject = Subject(save(awkward_chain(), tmp_path / "m.tflite"))
    result = subject.quantize(min_elements=10**9, target="micro")
    written = read_model(result.path)
    assert result.metadata(PLAN) and not check_target(written, MICRO)
    assert (estimate_arena(subject.model).activations, estimate_arena(written).activations) == (16384, 12288)
    assert memory_profile(written).peak.live == 12288
    assert litert.worst_decibels(subject.path, result.path) > 100


def test_no_plan_is_written_that_gains_nothing_or_that_no_runtime_reads():
    g = Graph()
    for model, target in ((g.model(g.dense(g.input((1, 64)), 64)), "micro"), (awkward_chain(), "litert")):
        assert not preview_for(model, IN_FLOAT, target).result.model.metadata_named(PLAN)


@pytest.mark.parametrize(("target", "plans"), [("micro", 1), ("litert", 0)])
def test_an_earlier_plan_is_replaced_or_dropped_with_a_warning(target, plans):
    preview = preview_for(preview_for(awkward_chain(), IN_FLOAT, "micro").result.model, IN_FLOAT, target)
    assert [entry.name for entry in preview.result.model.metadata].count(PLAN) == plans
    assert any("plan was dropped" in warning for warning in preview.warnings) == (not plans)


def test_a_plan_means_the_same_to_builds_that_restart_it_for_each_subgraph():
    start = Graph("start")
    start.op("RELU", [start.op("RELU", [start.constant([1.0], name="first")], (1,))], (1,))
    start.tensors.reverse()
    model = awkward_chain(called=[start.subgraph()])
    offsets = offsets_of(model, read_all(memory_plan(model).data))
    main, inner = model.subgraphs
    assert {offsets[t] for t in inner.tensors} == {-1} and offsets[main.tensors[0]] == -1
