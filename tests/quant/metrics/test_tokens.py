import zipfile

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.calibrate.sample_cache import cache_samples
from quantscope.quant.metrics import predictions
from quantscope.quant.metrics.figure import Accumulator
from quantscope.quant.metrics.tokens import Tokens
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.runtime.writing import stand_ins
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.samples.text.finding import all_text_ports
from quantscope.quant.samples.text.passage import Passage
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import transformers as tiny
from support.builder import Graph, save

PLAIN = {"weight_range": "minmax", "rounding": "nearest"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoders")
    models = {"plain": tiny.decoder(), "cached": tiny.cached_decoder(), "two": tiny.cached_decoder((8, 40))}
    return {
        name: tiny.write_files(folder / name, model, tiny.decoder_tokenizer(), tiny.corpus())
        for name, model in models.items()
    }


def log_softmax(logits):
    logits = logits.astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def surprise(logs, ids):
    return -np.take_along_axis(logs[..., :-1, :], ids[..., 1:, None], -1).mean()


def test_the_figures_are_the_textbook_s_and_a_kept_reference_comes_close():
    random = np.random.default_rng(0)
    before = 3 * random.standard_normal((40, 5000), np.float32)
    after = before + 0.3 * random.standard_normal(before.shape, np.float32) + 7
    before[:, 0] = after[:, 0] = -np.inf  # a token that the model rules out
    ids = random.integers(1, 5000, 30)  # The other ten positions are padding.
    (ports,) = all_text_ports(tiny.decoder(40))
    metric = Tokens(entry=0, places=(0,), output="", why="", width=5000, ports=ports, predicts_next=True)
    sample = Sample(0, (), None, "", passage=Passage(ids))

    def figures(reference):
        found = metric.condense(sample, reference, after)
        (accumulator := Accumulator(metric)).add([found.before[None]], [found.after[None]])
        return (figure := accumulator.figure()), metric.extras(figure.totals)

    ours, theirs = log_softmax(before[:30, 1:]), log_softmax(after[:30, 1:])
    figure, exact = figures(before)
    assert exact == pytest.approx(
        {
            "original_perplexity": np.exp(surprise(ours, ids - 1)),
            "perplexity": np.exp(surprise(theirs, ids - 1)),
            "kl": (np.exp(ours) * (ours - theirs)).sum(1)[:-1].mean(),
            "agreement": np.mean(ours.argmax(1)[:-1] == theirs.argmax(1)[:-1]),
            "tokens": 29,
        },
        rel=1e-4,
    )
    assert figure.value == pytest.approx(exact["original_perplexity"] / exact["perplexity"])
    assert figure.interval[1] - figure.interval[0] == pytest.approx(2 * 1.96 * 0.3 / 29**0.5, rel=0.4)
    kept = metric.keep(sample, before)
    _, close = figures(kept)
    assert kept.nbytes < before.nbytes / 6 and close.pop("kl") == pytest.approx(exact.pop("kl"), rel=0.03)
    assert close == pytest.approx(exact)
    same = predictions.side_by_side(before, before, np.full(40, -1), True)
    assert not same.after[:, predictions.DIVERGENCE].any()


def test_prefill_and_decode_give_what_the_whole_window_gives(files, tmp_path):
    path, tokenizer, text = files["two"]
    model = read_model(path)
    samples = open_samples(model, DataRequest((DataPath(text),), limit=4, tokenizer=tokenizer))
    assert samples.entries == {0, 1, 2} and not samples.warnings
    stored = cache_samples(samples, tmp_path / "samples")
    assert (tmp_path / "samples").stat().st_size < 1000  # The caches alone would be 200 kB.
    runner = Runner(Runnable.of(model), xnnpack=False, keep_tensors=True)
    routes = set()
    for sample in stored:
        ids, prompt = sample.passage.ids, sample.passage.prompt
        wanted = tiny.reference_logits(ids[None, :-1])[:, prompt:]
        np.testing.assert_allclose(runner.play(sample)[-1], wanted, atol=1e-4)
        routes.add(tuple(frame.subgraph for frame in runner.trace(sample) if not frame.path))
    assert routes == {(*[0] * 4, *[2] * 16), (1, *[2] * 16)}


@pytest.mark.parametrize("name", ["plain", "cached"])
def test_without_data_the_model_writes_likely_text(files, name):
    model = read_model(files[name][0])
    with Worker() as worker:
        first, again = (
            stand_ins(Statistics(model), synthetic_samples(model, 3), Runnable.of(model), worker)
            for _ in "ab"
        )
    ids = np.array([sample.passage.ids for sample in first])
    assert ids.tolist() == [sample.passage.ids.tolist() for sample in again] and len(set(ids.flat)) > 40
    assert np.exp(surprise(log_softmax(tiny.reference_logits(ids)), ids)) < 30


@pytest.mark.parametrize("name", ["plain", "two"])
def test_the_verdict_follows_the_perplexity(files, name, tmp_path):
    path, tokenizer, text = files[name]
    data, sound, ruined = quant.Data(text, tokenizer=tokenizer), tmp_path / "sound", tmp_path / "ruined"
    blind = quant.quantize(path, sound, recipe=quant.Recipe(mode="float16"))
    assert blind["verdict"]["grade"] == "unknown" and not blind["warnings"] and blind["task"]["value"] > 0.999
    found = quant.compare(path, sound, data=data, layers=False)
    assert found["verdict"]["grade"] == "good" and not found["warnings"]
    assert found["task"]["metric"] == "perplexity_ratio" and 12 < found["task"]["original_perplexity"] < 30
    four_bits = quant.Recipe(mode="weight-only", weight_type="int4", **PLAIN)
    assert quant.quantize(path, ruined, recipe=four_bits)["verdict"]["grade"] == "poor"
    assert quant.compare(path, ruined, data=data, layers=False)["verdict"]["grade"] == "poor"


@pytest.mark.parametrize("name", ["plain", "cached"])
def test_ids_in_an_array_are_judged_as_the_text_is(files, name, tmp_path):
    path, tokenizer, text = files[name]
    np.savez(tmp_path / "ids.npz", tokens=tiny.token_ids()[:, None])
    recipe = quant.Recipe(weight_type="int4", **PLAIN)
    by_ids, by_text = (
        quant.quantize(path, tmp_path / "out", recipe=recipe, data=data, force=True)
        for data in (tmp_path / "ids.npz", quant.Data(text, tokenizer=tokenizer))
    )
    assert by_ids["task"] == by_text["task"] and by_ids["task"]["kl"] > 0.01


def test_another_model_s_text_casts_a_doubt(files, tmp_path):
    path, tokenizer, _ = files["plain"]
    (tmp_path / "noise.txt").write_text(" ".join(np.random.default_rng(0).choice(tiny.WORDS, 300)))
    found = quant.compare(
        path, path, data=quant.Data(tmp_path / "noise.txt", tokenizer=tokenizer), layers=False
    )
    assert found["verdict"]["grade"] == "doubtful" and found["verdict"]["reasons"][0]["code"] == "chance"


@pytest.mark.parametrize("as_ids", [False, True])
def test_padding_does_not_flatter_a_tagger(tmp_path, as_ids):
    def tagger(changed):
        """Each word has a tag of its own. Those of the first `changed` ids after the special ones move."""
        graph, table = Graph(), 9.0 * np.eye(5)[np.arange(tiny.VOCABULARY) % 5]
        moved = slice(tiny.SPECIALS, tiny.SPECIALS + changed)
        table[moved] = np.roll(table[moved], 1, axis=1)
        ids, _ = (graph.input((1, 200), DType.INT32, name) for name in ("input_ids", "attention_mask"))
        scores = graph.op("GATHER", [graph.constant(table), ids], (1, 200, 5), "GatherOptions")
        return graph.model(graph.softmax(scores) if as_ids else scores)

    lines = [f"{tiny.WORDS[n]} {tiny.WORDS[100 + n]}" for n in range(20)]
    path, tokenizer, text = tiny.write_files(tmp_path, tagger(0), tiny.encoder_tokenizer(), lines)
    data = quant.Data(text, tokenizer=tokenizer)
    if as_ids:
        ids = np.pad([[1, 4 + n, 104 + n, 2] for n in range(20)], [(0, 0), (0, 196)])
        np.savez(data := tmp_path / "ids.npz", input_ids=ids, attention_mask=np.sign(ids))
    else:
        assert "for each token" in quant.compare(path, path, data=data, layers=False)["task"]["why"]
    other = save(tagger(20), tmp_path / "other")
    found = quant.compare(path, other, data=data, task="classes", layers=False)
    assert (found["task"]["kind"], found["task"]["value"]) == ("classes", 0.75)
    assert found["verdict"]["grade"] != "good"


def test_a_bundle_s_own_tokenizer_calibrates_and_compares_both_signatures(files, tmp_path):
    path, tokenizer, text = files["cached"]
    bundle, result = tmp_path / "chat.task", tmp_path / "result.task"
    with zipfile.ZipFile(bundle, "w") as archive:
        for file in (path, tokenizer):
            archive.write(file, file.name)
    recipe = quant.Recipe(mode="int16x8", activation_range="minmax", **PLAIN)
    made = quant.quantize(bundle, result, recipe=recipe, data=text)
    dense = [op for op in made["operators"] if op["kind"] == "FULLY_CONNECTED"]
    assert {(op["subgraph"], op["kernel"]) for op in dense} == {(0, "int16"), (1, "int16")}
    assert made["task"]["kind"] == "tokens" and made["task"]["value"] > 0.9
    layers = quant.compare(bundle, result, data=quant.Data(text, samples=2))["layers"]
    assert {layer["subgraph"] for layer in layers} == {0, 1}
