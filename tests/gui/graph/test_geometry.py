from collections import Counter

import numpy as np
import pytest

from quantscope.gui.graph import layout
from quantscope.gui.graph.cards import Role, Ruler
from quantscope.gui.graph.diagram import BoxIndex, lay_out
from quantscope.gui.graph.levels import Form
from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.quant.base.progress import Cancelled, Progress
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.model import Model
from support import graph_shapes
from support.builder import Graph, small_cnn
from support.shared import EVERY_TFLITE, shared_files

RULER = Ruler(lambda text: 7.5 * len(text), lambda text: 6.2 * len(text))


def drawn(model):
    return lay_out(model, model.subgraphs[0], RULER)


def overlaps(first, second):
    """Pairs of boxes that share more than a border, by brute force rather than by the index under test."""
    a, b = first[:, None], second[None]
    return np.argwhere(((a[..., :2] + 1 < b[..., 2:]) & (b[..., :2] + 1 < a[..., 2:])).all(axis=2)).tolist()


def on_border(point, box):
    inside = (box[:2] - 1 <= point).all() and (point <= box[2:] + 1).all()
    return inside and np.abs(np.tile(point, 2) - box).min() <= 1


def assert_apart(diagram):
    cards, labels = diagram.card_boxes.boxes, diagram.label_boxes.boxes
    assert [(a, b) for a, b in overlaps(cards, cards) if a != b] == []
    assert [(a, b) for a, b in overlaps(labels, labels) if a != b] == []
    assert overlaps(labels, cards) == []
    assert overlaps(diagram.segment_boxes.boxes, cards) == []
    for link, route in zip(diagram.links, diagram.routes, strict=True):
        for number, point in ((link.source, route[0]), (link.target, route[-1])):
            # An edge that leads up meets a frame at its other bar.
            bars = {Role.HEAD: [number + 1], Role.FOOT: [number - 1]}.get(diagram.cards[number].role, [])
            assert any(on_border(point, cards[each]) for each in (number, *bars))


def assert_sound_with_blocks(model, subgraph):
    grouping = Grouping(subgraph)
    for form in (
        Form(grouping, frozenset(), True, (660, 240)),
        Form(grouping, frozenset(), False, (1200, 700)),
        Form(grouping, frozenset(grouping.blocks[::2]), True),
        Form(grouping, frozenset(grouping.blocks)),
    ):
        diagram = lay_out(model, subgraph, RULER, form=form)
        assert_apart(diagram)
        for head, card in enumerate(diagram.cards):
            if card.role is Role.HEAD:
                met = diagram.card_boxes.meeting(diagram.extent(head)).tolist()
                held = {diagram.cards[n].item for n in met if not diagram.cards[n].hidden}
                assert all(item == card.item or card.item in grouping.ancestors(item) for item in held)
                assert held >= set(card.item.members) - grouping.decoders
        assert_flows_arrive(diagram, grouping)


def assert_flows_arrive(diagram, grouping):
    """Each tensor can be followed from its writer to each reader, through any heads and feet between."""
    drawn = {*diagram.links, *(link for card in diagram.cards for link in card.hidden)}
    assert drawn >= set(diagram.flows)
    sources = {(flow.tensor, flow.target): flow.source for flow in diagram.flows}
    for operator in set(diagram.subgraph.operators) - grouping.decoders:
        for tensor in (
            t for t in operator.inputs if t and t.producer and t.producer not in grouping.decoders
        ):
            (at,), (writer,) = diagram.cards_showing(operator), diagram.cards_showing(tensor.producer)
            while at != writer:
                at = sources[tensor, at]
                assert at == writer or isinstance(diagram.cards[at].item, Block)


def assert_sound(diagram):
    assert_apart(diagram)
    # Every operator can be found, and every flow is either drawn or has a stub at each end.
    assert all(diagram.cards_showing(operator) for operator in diagram.subgraph.operators)
    stubs = Counter(link for card in diagram.cards for link in card.hidden)
    links = set(diagram.links)
    assert all((flow in links, stubs[flow]) in ((True, 0), (False, 2)) for flow in diagram.flows)
    shown = {(flow.tensor, diagram.cards[flow.target].item) for flow in diagram.flows}
    own = {card.item for card in diagram.cards}
    for operator in own.intersection(diagram.subgraph.operators):
        assert all((t, operator) in shown for t in operator.inputs if t and t.producer in own)


@pytest.mark.parametrize(
    ("shape", "operators"),
    [
        ("chain", 500),
        ("transformer", 600),
        ("fan", 20),
        ("fan", 300),
        ("unrolled", 400),
        ("dense_block", 80),
        ("islands", 500),
        ("tangle", 600),
        ("cycles", 500),
    ],
)
def test_built_graphs_are_sound(shape, operators):
    model = getattr(graph_shapes, shape)(operators)
    assert_sound(drawn(model))
    assert_sound_with_blocks(model, model.subgraphs[0])


@pytest.mark.parametrize("path", shared_files(*EVERY_TFLITE, "corpus/graphdef/*"))
def test_public_models_are_sound(path):
    model = read_model(path)
    for subgraph in model.subgraphs:
        assert_sound(lay_out(model, subgraph, RULER))
        assert_sound_with_blocks(model, subgraph)


def test_edges_lead_down_and_a_skip_connection_is_drawn():
    diagram = drawn(small_cnn())
    assert not any(card.hidden for card in diagram.cards)
    assert all(route[0, 1] < route[-1, 1] for route in diagram.routes)
    add = diagram.subgraph.operators[3]
    assert [diagram.cards[n].title for n in diagram.sources(*diagram.cards_showing(add))] == [
        "Conv2D",
        "Conv2D",
    ]


def test_a_loop_is_cut_at_its_next_iteration():
    graph = Graph()
    back = graph.tensor((1,))
    merged = graph.op("Merge", [graph.op("Enter", [graph.input((1,))], (1,)), back], (1,))
    done, again = graph.op("Switch", [merged], [graph.tensor((1,)), graph.tensor((1,))])
    graph.op("NextIteration", [graph.op("Add", [again, again], (1,))], back)
    result = graph.op("Exit", [done], (1,))
    graph.operators.reverse()
    diagram = drawn(Model([graph.subgraph(result)], format="graphdef"))
    assert_sound(diagram)
    pairs = zip(diagram.links, diagram.routes, strict=True)
    assert [link.tensor for link, route in pairs if route[0, 1] > route[-1, 1]] == [back]


def test_only_the_shared_mask_becomes_stubs():
    diagram = drawn(graph_shapes.transformer(600))
    stubs = [card for card in diagram.cards if card.hidden]
    assert {card.item.name for card in stubs} == {"mask"}
    assert [card.title for card in stubs if card.role is Role.TO_AFAR] == [f"mask ({len(stubs) - 1})"]


def test_repeated_blocks_are_laid_out_once_and_stay_in_one_column(monkeypatch):
    requests, solve = [], layout._solve
    monkeypatch.setattr(layout, "_solve", lambda request: requests.append(request) or solve(request))
    left, _, right, _ = drawn(graph_shapes.transformer(4000)).bounds
    assert len(requests) <= 10
    assert max(len(request.nodes) for request in requests) < 250
    assert right - left < 1500


def test_cancelling_stops_between_pieces():
    model, reports = graph_shapes.chain(2000), []
    progress = Progress(lambda _, fraction: reports.append(fraction), lambda: len(reports) >= 2)
    with pytest.raises(Cancelled):
        lay_out(model, model.subgraphs[0], RULER, progress)
    assert len(reports) == 2


def test_a_card_shows_weights_values_and_its_activation():
    cards = drawn(small_cnn()).cards
    assert [card.title for card in cards[:3]] == ["image", "Conv2D", "DepthwiseConv2D"]
    assert [(row.name, row.detail) for row in cards[1].rows] == [("filter", "48×3×3×3"), ("bias", "48")]
    assert [card.footer for card in cards[1:4]] == ["Relu", "Relu", ""]
    assert [(row.name, row.detail) for row in cards[5].rows] == [("axes", "= 1, 2")]


def test_only_a_constant_dequantize_is_folded():
    graph = Graph()
    stored = graph.constant(np.ones((4, 4)), DType.FLOAT16)
    weight = graph.op("DEQUANTIZE", [graph.op("DENSIFY", [stored], (4, 4))], (4, 4))
    x = graph.op("DEQUANTIZE", [graph.input((1, 4), DType.INT8)], (1, 4))
    y = graph.dense(graph.dense(x, weight=weight, bias=None), weight=weight, bias=None)
    exposed = graph.op("DEQUANTIZE", [stored], (4, 4))
    diagram = drawn(graph.model(y, exposed))
    assert_sound(diagram)
    titles = [card.title for card in diagram.cards if card.role is Role.OPERATOR]
    assert titles == ["Dequantize", "FullyConnected", "FullyConnected", "Dequantize"]
    assert diagram.cards[2].rows[0].target is stored
    assert diagram.cards_showing(weight) == diagram.cards_showing(weight.producer) == [2, 3]


def test_the_index_finds_what_a_scan_finds():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 1000, (400, 2))
    boxes = np.hstack([corners, corners + random.exponential(40, (400, 2))])
    boxes[::7] = np.nan
    index = BoxIndex(boxes)
    for area in boxes[1:60]:
        meets = (boxes[:, :2] <= area[2:]).all(axis=1) & (boxes[:, 2:] >= area[:2]).all(axis=1)
        assert sorted(index.meeting(tuple(area))) == np.flatnonzero(meets).tolist()
