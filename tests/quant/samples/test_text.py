import io
import json

import numpy as np
import pytest

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataError, DataPath, DataRequest, TokenizerNeeded
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.samples.text.finding import all_text_ports
from quantscope.quant.samples.text.tokenizer_files import open_tokenizer
from quantscope.schema.dtypes import DType
from quantscope.schema.model import PackedFile
from support import transformers as tiny
from support.builder import Graph, small_cnn

A, B, C = tiny.WORDS[:3]  # with the ids 4, 5 and 6


@pytest.fixture
def read(tmp_path):
    def read(model, content, name="text.txt", tokenizer=None, **fields):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode())
        if tokenizer:
            fields["tokenizer"] = tmp_path / "tokenizer.json"
            fields["tokenizer"].write_text(tokenizer, encoding="utf-8")
        return open_samples(model, DataRequest((DataPath(tmp_path / name.split("/")[0]),), **fields))

    return read


def inputs(samples):
    return [[values.ravel().tolist() for values in sample.inputs] for sample in samples]


def padded(*values):
    return [*values, *[0] * (tiny.SENTENCE - len(values))]


def lookups(*ports, logits=False):
    """Each port is a name, a shape and the rows of the table that it indexes, if any."""
    graph, outputs = Graph(), []
    for name, shape, rows in ports:
        ids = graph.input(tuple(map(abs, shape)), DType.INT64, name, shape_signature=shape)
        width = rows if logits and not outputs else 8
        found = graph.tensor((*ids.shape, width), shape_signature=(*shape, width))
        outputs += (
            [graph.op("GATHER", [graph.weight(rows, width), ids], found, "GatherOptions")] if rows else []
        )
    return graph.model(*outputs)


def test_a_running_text_fills_whole_windows_however_it_was_saved(read):
    clean = inputs(read(tiny.decoder(), tiny.corpus(5) + f"{A} {B}", tokenizer=tiny.decoder_tokenizer()))
    assert clean == [[row] for row in tiny.token_ids(5).tolist()]
    messy = "\ufeff" + tiny.corpus(5).replace("\n", "\r\n\r\n")
    assert inputs(read(tiny.decoder(), messy, tokenizer=tiny.decoder_tokenizer())) == clean
    assert inputs(read(tiny.decoder(), messy, tokenizer=tiny.decoder_tokenizer(), limit=2)) == clean[:2]


def test_a_long_text_gives_a_spread_of_windows_unless_more_are_asked_for(read):
    model, content = lookups(("input_ids", (1, 256), 256), logits=True), tiny.corpus() * 20
    usual = read(model, content, tokenizer=tiny.decoder_tokenizer())
    assert (
        len(usual) == 52 and list(usual)[-1].name == "text.txt window 118" and "52 of 120" in usual.notes[0]
    )
    assert len(read(model, content, tokenizer=tiny.decoder_tokenizer(), limit=100)) == 100


@pytest.mark.parametrize(
    "names",
    [
        ("input_ids", "attention_mask", "token_type_ids"),
        ("input_word_ids:0", "input_mask:0", "input_type_ids:0"),
        ("token_ids", "padding_mask", "segment_ids"),
        ("inputIds", "attentionMask", "tokenTypeIds"),
        ("args_0", "args_1", "args_2"),
    ],
)
def test_an_encoder_gets_a_padded_line_with_its_mask(read, names):
    model = tiny.encoder(names, DType.INT64)
    samples = read(model, f"{A} {C}\n\n{f'{B} ' * 40}", tokenizer=tiny.encoder_tokenizer())
    short, long = inputs(samples)
    assert short == [padded(1, 4, 6, 2), padded(1, 1, 1, 1), padded()]
    assert long[:2] == [[1, *[5] * 14, 2], [1] * 16] and "1 longer text" in samples.notes[0]
    assert {values.dtype for values in next(iter(samples)).inputs} == {np.dtype(np.int64)}


def test_dynamic_lengths_follow_the_text_up_to_the_table_of_positions(read):
    ports = ("attention_mask", (-1, -1), 0), ("input_ids", (-1, -1), 256), ("position_ids", (-1, -1), 20)
    content = f"{A}\n{f'{B} ' * 40}"
    short, long = inputs(read(lookups(*ports), content, tokenizer=tiny.encoder_tokenizer()))
    assert short == [[1, 1, 1], [1, 4, 2], [0, 1, 2]] and long[2] == list(range(20))
    windows = inputs(read(lookups(*ports, logits=True), content, tokenizer=tiny.decoder_tokenizer()))
    assert [ids for _, ids, _ in windows] == [[4, *[5] * 19], [5] * 20]


@pytest.mark.parametrize(("types", "is_causal"), [(256, True), (2, False)])
def test_types_that_share_the_table_of_words_do_not_make_gpt2_an_encoder(types, is_causal):
    model = lookups(("input_ids", (1, 8), 256), ("token_type_ids", (1, 8), types), logits=True)
    assert [ports.is_causal for ports in all_text_ports(model)] == [is_causal]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f'\ufeffid,Text,label\r\n7,"{A}\n{B}",1\r\n\r\n8,{C},0\r\n'),
        ("a.tsv", f"label\tsentence\n1\t{A} {B}\n0\t{C}\n"),
        ("a.jsonl", f'\ufeff{{"text": "{A} {B}", "label": 1}}\r\n\r\n{{"label": 0, "text": "{C}"}}'),
        ("a.jsonl", f'{{"id": "x", "said": "{A} {B}", "y": 1}}\n{{"id": "y", "said": "{C}", "y": 0}}\n'),
    ],
)
def test_tables_and_records_give_their_text_and_labels(read, name, content):
    samples = read(tiny.encoder(classes=2), content, name, tiny.encoder_tokenizer())
    assert [ids for ids, _, _ in inputs(samples)] == [padded(1, 4, 5, 2), padded(1, 6, 2)]
    assert [sample.label for sample in samples] == [1, 0]


def test_subfolders_name_the_classes_of_their_texts(read):
    model, tokenizer = tiny.encoder(classes=2), tiny.encoder_tokenizer()
    read(model, f"{A}\n{B}", "data/0/a.txt", tokenizer)
    samples = read(model, C, "data/1/b.txt", tokenizer)
    assert {sample.passage.text: sample.label for sample in samples} == {A: 0, B: 0, C: 1}


def test_a_pair_of_texts_gets_two_types(read):
    samples = read(tiny.encoder(), f"sentence1,sentence2\n{A},{B} {C}\n", "a.csv", tiny.encoder_tokenizer())
    assert inputs(samples) == [[padded(1, 4, 2, 5, 6, 2), padded(*[1] * 6), padded(0, 0, 0, 1, 1, 1)]]


def test_rows_of_ids_are_still_numbers(read):
    rows = "\n".join(",".join(map(str, row)) for row in tiny.token_ids(5))
    samples = read(tiny.decoder(), rows, "ids.csv", tiny.decoder_tokenizer())
    assert inputs(samples) == [[row] for row in tiny.token_ids(5).tolist()]


def test_a_packed_vocabulary_needs_no_tokenizer(read):
    pieces = PackedFile("vocab.txt", "\r\n".join([*tiny.encoder_vocabulary()[:-1], "##s"]).encode())
    samples = read(tiny.encoder(packed_files=[pieces]), f"{A.upper()}s, {B}")
    assert inputs(samples)[0][0] == padded(1, 4, 255, 3, 5, 2)
    words = lookups(("input_1", (1, 6), 20))
    listed = ["<PAD>", "<START>", "<UNKNOWN>", *tiny.WORDS[:16], "it's"]
    words.packed_files.append(
        PackedFile("vocab.txt", "".join(f"{w} {n}\n" for n, w in enumerate(listed)).encode())
    )
    assert inputs(read(words, f"It's {A}, zebra!")) == [[[1, 19, 3, 2, 0, 0]]]


def test_sentencepiece_starts_each_window_with_its_start_token(read, tmp_path):
    import sentencepiece

    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.corpus().splitlines()),
        model_writer=trained,
        vocab_size=250,
        model_type="bpe",
        minloglevel=2,
    )
    (tmp_path / "spiece.model").write_bytes(trained.getvalue())
    ids = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue()).encode(tiny.corpus(5))
    model = tiny.decoder()
    model.packed_files.append(PackedFile("spiece.model", trained.getvalue()))
    assert inputs(read(model, tiny.corpus(5)))[:2] == [[[1, *ids[:31]]], [[1, *ids[31:62]]]]
    tokenizer = open_tokenizer(tiny.decoder(), tmp_path)
    assert "".join(tokenizer.pieces(ids)) == " ".join(tiny.corpus(5).split())


def test_the_two_files_of_gpt2_read_as_one_tokenizer(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({t: n for n, t in enumerate(["a", "Ġ", "Ã", "©", "Ġa"])}))
    (tmp_path / "merges.txt").write_text("#version: 0.2\nĠ a\n", encoding="utf-8")
    tokenizer = open_tokenizer(tiny.decoder(), tmp_path)
    assert tokenizer.encode(["a aé"]) == [[0, 4, 2, 3]]
    assert tokenizer.pieces([0, 4, 2, 3]) == ["a", " a", "", "é"]


def test_text_that_cannot_be_used_says_why(read):
    with pytest.raises(TokenizerNeeded, match=r"holds text.*--tokenizer"):
        read(tiny.cached_decoder(), tiny.corpus(5))
    tokenizer, small = tiny.decoder_tokenizer(), lookups(("tokens", (1, 8), 40))
    for model, content, name, given, said in (
        (tiny.decoder(), A, "a.txt", "{}", "cannot be read as a tokenizer"),
        (tiny.decoder(), A, "a.txt", tokenizer, "too little text"),
        (small, tiny.WORDS[99], "a.txt", tokenizer, "has 256 tokens, and the model 40"),
        (small_cnn(), A, "a.txt", tokenizer, "one input of token ids"),
        (small, "", "a.txt", tokenizer, "holds no samples"),
        (small, "id,label\n1,0\n2,1\n", "a.csv", tokenizer, 'Head them "text"'),
        (small, '{"text": "a"}\n{"text": ', "a.jsonl", tokenizer, "Line 2 .* is not JSON"),
        (small, '{"a": "b", "c": "d"}', "a.jsonl", tokenizer, 'no field "text"; it has a, c'),
        (lookups(("tokens", (1, 8), 256), ("user", (1, 3), 9)), A, "a.txt", tokenizer, "also takes user"),
    ):
        with pytest.raises(DataError, match=said):
            read(model, content, name, given)
    assert [
        doubt.code for doubt in read(tiny.decoder(), "quite other words", tokenizer=tokenizer).doubts
    ] == ["tokenizer"]


def test_without_data_an_encoder_gets_a_mask_that_fits_its_ids():
    assert [ports.roles for ports in all_text_ports(small_cnn())] == []
    lengths = set()
    for ids, mask, types in inputs(synthetic_samples(tiny.encoder())):
        lengths.add(count := sum(mask))
        assert mask == padded(*[1] * count) and all(ids[:count]) and not any(ids[count:] + types)
    assert len(lengths) > 2
