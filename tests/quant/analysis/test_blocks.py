import graphlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantscope.quant.analysis.blocks import Block, Grouping, operators_of
from quantscope.quant.analysis.scopes import scope_path
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support.builder import Graph
from support.graph_shapes import scoped_transformer
from support.shared import corpus_model, shared_files


def grouped(model):
    return Grouping(model.subgraphs[0])


def names(grouping, members=None):
    return [grouping.name(member) for member in (grouping.members if members is None else members)]


def chain(*output_names):
    graph = Graph()
    x = graph.input((1, 4))
    for name in output_names:
        x = graph.op("TANH", [x], graph.tensor((1, 4), name=name))
    return grouped(graph.model(x))


def assert_is_sound(grouping):
    """Every operator is there once, and no level has a cycle once its blocks are collapsed."""
    listed = [operator for member in grouping.members for operator in operators_of(member)]
    assert sorted(operator.index for operator in listed) == list(range(len(grouping.subgraph.operators)))
    for members in (grouping.members, *(block.members for block in grouping.blocks)):
        home = {operator: member for member in members for operator in operators_of(member)}
        sorter = graphlib.TopologicalSorter()
        for operator, member in home.items():
            for tensor in operator.inputs:
                source = tensor and tensor.producer
                if source in home and source.index < operator.index and home[source] is not member:
                    sorter.add(member, home[source])
        sorter.prepare()


def test_scopes_nest_and_the_models_own_scope_is_left_out():
    grouping = grouped(scoped_transformer(3))
    assert names(grouping) == ["embed", "layer_0", "layer_1", "layer_2", "head"]
    layer = grouping.members[2]
    assert names(grouping, layer.members) == ["attention", "add", "mlp", "add_1"]
    query = layer.operators[0]
    assert grouping.path(query) == "layer_1/attention/query"
    assert grouping.ancestors(query) == [layer, grouping.parent(query)]
    assert grouping.parent(layer) is None
    assert_is_sound(grouping)


def test_blocks_of_two_groupings_are_equal():
    model = scoped_transformer(2)
    first, second = grouped(model), grouped(model)
    assert first.blocks == second.blocks
    assert len(set(first.blocks)) == len(first.blocks)
    assert second.parent(first.blocks[1]) == first.blocks[0]


def test_a_numbered_prefix_is_a_scope_but_a_layers_counter_is_not():
    parts = [f"block_{n}_{part}/Tanh" for n in (1, 2) for part in ("expand", "depthwise", "project")]
    grouping = chain("conv2d_1/Tanh", "conv2d_2/Tanh", "conv2d_3/Tanh", *parts)
    assert names(grouping) == ["conv2d_1", "conv2d_2", "conv2d_3", "block_1", "block_2"]
    assert names(grouping, grouping.blocks[0].members)[0] == "block_1_expand"


def test_an_operator_that_the_converter_added_does_not_split_a_scope():
    grouping = chain("a/x", "a/y", "transpose_7", "a/z", "a/w", "b/x", "b/y", "b/z", "b/w")
    assert names(grouping) == ["a", "b"]
    assert names(grouping, grouping.blocks[0].members) == ["x", "y", "transpose_7", "z", "w"]


def test_a_fused_layer_is_named_for_its_weight_and_an_unnamed_one_for_its_kind():
    graph = Graph()
    x = graph.conv(graph.input((1, 4, 4, 3)), 4, name="net/batch_norm/FusedBatchNormV3;net/conv2d_5/Conv2D")
    x.name = "net/activation_9/Relu;net/batch_norm/FusedBatchNormV3;net/conv2d_8/Conv2D"
    y = graph.op("TANH", [x], graph.tensor(x.shape, name="net/squash/Tanh"))
    z = graph.op("ABS", [y], graph.tensor(x.shape, name="net/fold/Abs"))
    end = graph.op("NEG", [z], graph.tensor(x.shape, name="StatefulPartitionedCall:0"))
    assert names(grouped(graph.model(end))) == ["conv2d_5", "squash", "fold", "NEG"]


def test_without_scopes_repeated_units_are_cut_where_the_skip_connection_starts():
    graph = Graph()
    x = graph.conv(graph.input((1, 4, 4, 3)), 4)
    for _ in range(9):
        x = graph.add(x, graph.conv(graph.depthwise(graph.conv(x, 8)), 4))
    grouping = grouped(graph.model(graph.softmax(x)))
    assert [block.name for block in grouping.blocks] == [f"Block {n}" for n in range(1, 10)]
    kinds = {tuple(operator.kind for operator in block.operators) for block in grouping.blocks}
    assert kinds == {("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D", "ADD")}


def test_a_decoder_goes_with_the_layer_that_reads_it():
    graph = Graph()
    weights = [
        graph.op("DEQUANTIZE", [graph.constant(graph.normal(4, 4), DType.FLOAT16)], (4, 4)) for _ in range(6)
    ]
    x = graph.input((1, 4))
    for number, weight in enumerate(weights):
        x = graph.dense(x, weight=weight)
        x.name = f"half_{number // 3}/dense_{number}/MatMul"
    grouping = grouped(graph.model(x))
    assert [[operator.index for operator in block.operators] for block in grouping.members] == [
        [0, 6, 1, 7, 2, 8],
        [3, 9, 4, 10, 5, 11],
    ]


@pytest.mark.parametrize("name", ["", "a{odd}/x{n}", "s{n}/" * 400])
def test_thousands_of_operators_make_no_long_list(name):
    grouping = chain(*(name.format(n=n, odd=n % 2) for n in range(5000)))
    assert max(len(each.members) for each in (grouping, *grouping.blocks)) <= 64
    assert_is_sound(grouping)


@settings(max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.text("ab/;", max_size=6), st.integers(1, 6), st.integers(1, 6)), max_size=70))
def test_no_names_make_a_cycle_of_blocks(layers):
    graph = Graph()
    made = [graph.input((1,))] * 6
    for name, first, second in layers:
        made.append(graph.op("ADD", [made[-first], made[-second]], graph.tensor((1,), name=name)))
    assert_is_sound(grouped(graph.model(made[-1])))


@pytest.mark.parametrize(
    "path", shared_files("corpus/models/*", "corpus/tasks/*.tflite", "corpus/graphdef/*")
)
def test_public_models_group_soundly(path):
    for subgraph in read_model(path).subgraphs:
        assert_is_sound(Grouping(subgraph))


def test_a_public_transformer_has_its_twelve_blocks():
    grouping = grouped(read_model(corpus_model("keyword_transformer_kwt1")))
    blocks = [m for m in grouping.members if isinstance(m, Block) and m.name.startswith("transformer_block")]
    assert [len(block.operators) for block in blocks] == [49] * 12


def test_a_pytorch_layer_goes_by_its_own_module_among_those_fused_into_its_name():
    graph, norm = Graph(), "my.Net/my.Block_0/torch.nn.LayerNorm_norm"
    query, key, value = (f"my.Net/my.Block_1/torch.nn.Linear_{name}" for name in "qkv")
    x = graph.input((1, 4))
    for names_fused in ([norm, query], [norm, key, query], [norm, query, value]):
        graph.dense(x, 4, name=query).name = ";;".join(names_fused) + ";1"
    paths = [scope_path(operator)[:3] for operator in graph.subgraph().operators]
    assert paths == [("Net", "Block_1", name) for name in "qkv"]


def test_pytorch_modules_are_scopes_even_where_a_name_ends_with_one():
    model = "__main__.Net/my.models.Decoder_model"
    parts = [
        "/my.Attention_attn/torch.nn.Linear_q_proj",
        "/my.Attention_attn",
        "/my.Attention_attn",
        "",
        "/my.Norm_ln_2",
        "",
    ]
    grouping = chain(*(f"{model}/my.GPT2Block_{n}{part};{n}" for n in range(40) for part in parts))
    assert names(grouping) == [f"GPT2Block_{n}" for n in range(40)]
    assert names(grouping, grouping.members[7].members) == ["attn", "TANH", "ln_2", "TANH"]
    assert grouping.path(grouping.members[7].operators[0]) == "GPT2Block_7/attn/q_proj"
