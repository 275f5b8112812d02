"""Tiny transformers, laid out as litert-torch writes them, with their tokenizers and text.

The decoder's weights are seeded noise, and its language is whatever it writes itself. So it is the best
possible model of `corpus()`, and any damage to it raises the perplexity.
"""

import json
from functools import cache
from itertools import product

import numpy as np
from flatbuffers import flexbuffers

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Signature
from quantscope.schema.sources import InMemory
from support.builder import Graph, save

VOCABULARY, WIDTH, HIDDEN, HEADS, LAYERS = 256, 64, 128, 2, 2
HEAD = WIDTH // HEADS
WINDOW, PREFILL, CACHE, SENTENCE = 32, 16, 48, 16
SPECIALS = 4  # the first ids: padding, start, end and unknown
WORDS = ["".join(parts) for parts in product("bdklmnt", "aeo", "lmrs", "aiu")]
OUTLIER = 5  # the channel that is far louder than the others
HIDDEN_AWAY = -1e9
_EPSILON = 1e-5
_FREQUENCIES = np.tile(100.0 ** -np.linspace(0, 1, HEAD // 2), 2) * np.repeat([-1, 1], HEAD // 2)


# Tokenizers and text


def _tokenizer(kind, vocabulary, **parts):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    model = {
        "type": kind,
        "vocab": {word: n for n, word in enumerate(vocabulary)},
        "unk_token": vocabulary[3],
    }
    if kind == "WordPiece":
        model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    added = [{"id": n, "content": word, **flags} for n, word in enumerate(vocabulary[:SPECIALS])]
    return json.dumps({"version": "1.0", "added_tokens": added, "model": model, **parts})


def decoder_tokenizer():
    """The text of a tokenizer.json with a token for each word, which adds no token of its own."""
    vocabulary = ["<pad>", "<s>", "</s>", "<unk>", *WORDS]
    return _tokenizer("WordLevel", vocabulary, pre_tokenizer={"type": "WhitespaceSplit"})


def encoder_vocabulary():
    """The lines of a vocab.txt."""
    return ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *WORDS]


def encoder_tokenizer():
    """The text of a tokenizer.json as BERT has it: [CLS] words [SEP]."""
    return _tokenizer(
        "WordPiece",
        encoder_vocabulary(),
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )


@cache
def token_ids(windows=48, seed=0):
    """int32[windows, WINDOW], drawn from the decoder. Do not modify it."""
    random, past = np.random.default_rng(seed), {}
    ids = random.integers(SPECIALS, VOCABULARY, (windows, 1))
    for position in range(WINDOW - 1):
        scores = reference_logits(ids[:, -1:], position, past)[:, 0, SPECIALS:]
        ids = np.c_[ids, SPECIALS + (scores + random.gumbel(size=scores.shape)).argmax(1)]
    return ids.astype(np.int32)


def corpus(windows=48, seed=0):
    """A running text in the decoder's language, with a line for each window."""
    return "".join(" ".join(WORDS[n - SPECIALS] for n in row) + "\n" for row in token_ids(windows, seed))


def sentences(count=48, seed=0):
    """Lines of unlike length for the encoder. Each keeps to one of six topics, so that it has neighbours."""
    random, topics = np.random.default_rng(seed), np.array_split(WORDS, 6)
    return [
        " ".join(random.choice(topics[n % 6][:12], random.integers(4, SENTENCE - 1))) for n in range(count)
    ]


def write_files(folder, model, tokenizer, text):
    """Returns the paths of model.tflite, tokenizer.json and text.txt. `text` may be a list of lines."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(tokenizer, encoding="utf-8")
    (folder / "text.txt").write_text(text if isinstance(text, str) else "\n".join(text), encoding="utf-8")
    return save(model, folder / "model.tflite"), folder / "tokenizer.json", folder / "text.txt"


# The decoder


@cache
def decoder_weights():
    """By name. Rows differ in loudness, and the next layer makes up for it, as in a trained model."""
    random = np.random.default_rng(1)

    def matrix(rows, columns):
        return random.standard_normal((rows, columns)) / np.sqrt(columns)

    def loudness(rows, spread):
        return np.exp(spread * random.standard_normal(rows))

    louder = np.where(np.arange(WIDTH) == OUTLIER, 8.0, 1.0)
    table = 0.8 * matrix(VOCABULARY, WIDTH) * loudness(VOCABULARY, 0.15)[:, None]
    table[:SPECIALS] *= 0.3
    weights = {"table": table, "norm": 3 * loudness(WIDTH, 0.1)}
    for layer in range(LAYERS):
        values, ups = loudness(WIDTH, 0.7), loudness(HIDDEN, 0.7)
        own = {
            "attention_norm": louder * loudness(WIDTH, 0.2),
            "q": matrix(WIDTH, WIDTH) / louder,
            "k": matrix(WIDTH, WIDTH) / louder,
            "v": matrix(WIDTH, WIDTH) / louder * values[:, None],
            "o": (0.04, 0.25)[layer > 0] * matrix(WIDTH, WIDTH) / values,
            "mlp_norm": louder * loudness(WIDTH, 0.2),
            "gate": matrix(HIDDEN, WIDTH) / louder,
            "up": matrix(HIDDEN, WIDTH) / louder * ups[:, None],
            "down": (1.5, 0.7)[layer > 0] * matrix(WIDTH, HIDDEN) / ups,
        }
        weights |= {f"layers.{layer}/{name}": array for name, array in own.items()}
    return {name: array.astype(np.float32) for name, array in weights.items()}


def reference_logits(ids, start=0, past=None):
    """The decoder in NumPy: [batch, length] to [batch, length, VOCABULARY]. `past` keeps keys and values."""
    weights, (batch, length) = decoder_weights(), ids.shape
    angles = (np.arange(start, start + length)[:, None] * _FREQUENCIES).astype(np.float32)
    mask = np.triu(np.full((length, start + length), HIDDEN_AWAY, np.float32), 1 + start)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + _EPSILON) * weights[name]

    def dense(x, name):
        return (x.reshape(-1, x.shape[-1]) @ weights[name].T).reshape(batch, length, -1)

    x = weights["table"][ids]
    for at in (f"layers.{layer}/" for layer in range(LAYERS)):
        h = norm(x, at + "attention_norm")
        q, k, v = (dense(h, at + n).reshape(batch, length, HEADS, HEAD).swapaxes(1, 2) for n in "qkv")
        q, k = (y * np.cos(angles) + np.roll(y, HEAD // 2, -1) * np.sin(angles) for y in (q, k))
        if past is not None:
            k, v = past[at] = np.concatenate([past[at], (k, v)], 3) if start else np.array([k, v])
        shares = np.exp(q @ k.swapaxes(2, 3) * HEAD**-0.5 + mask)
        mixed = (shares / shares.sum(-1, keepdims=True)) @ v
        x = x + dense(mixed.swapaxes(1, 2).reshape(x.shape), at + "o")
        h = norm(x, at + "mlp_norm")
        gate = dense(h, at + "gate")
        x = x + dense(gate / (1 + np.exp(-gate)) * dense(h, at + "up"), at + "down")
    return dense(norm(x, "norm"), "table")


class _Layers(Graph):
    """The operators that both kinds of transformer are made of."""

    def named(self, name, shape):
        return self.tensor(shape, name=name)

    def linear(self, x, weight, bias=None, name=None):
        result = self.named(name or f"{weight.name}/linear", (*x.shape[:-1], weight.shape[0]))
        return self.op(
            "FULLY_CONNECTED", [x, weight, bias], result, "FullyConnectedOptions", keep_num_dims=True
        )

    def lookup(self, ids, table):
        flat = self.op("RESHAPE", [ids, self.ints([ids.size])], self.tensor((ids.size,), ids.dtype))
        if ids.dtype is not DType.INT32:
            flat = self.op("CAST", [flat], self.tensor(flat.shape, DType.INT32))
        rows = self.op("EMBEDDING_LOOKUP", [flat, table], (ids.size, table.shape[1]))
        return self.reshape(rows, *ids.shape, table.shape[1])

    def unary(self, kind, x):
        return self.op(kind, [x], x.shape)

    def mean(self, x):
        return self.op("MEAN", [x, self.ints([-1])], (*x.shape[:-1], 1), "ReducerOptions", keep_dims=True)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.ints(order)], tuple(x.shape[n] for n in order))

    def heads(self, x):
        return self.transpose(self.reshape(x, 1, x.shape[1], HEADS, HEAD), 0, 2, 1, 3)

    def matmul_transposed(self, a, b):
        return self.op("BATCH_MATMUL", [a, b], (*a.shape[:-1], b.shape[-2]), "BatchMatMulOptions", adj_y=True)

    def attend(self, q, k, transposed_v, mask):
        scores = self.add(self.mul(self.matmul_transposed(q, k), self.constant(HEAD**-0.5)), mask)
        mixed = self.matmul_transposed(self.softmax(scores), transposed_v)
        return self.reshape(self.transpose(mixed, 0, 2, 1, 3), 1, q.shape[2], WIDTH)

    def scaled_to_unit(self, x):
        return self.mul(x, self.unary("RSQRT", self.add(self.mean(self.mul(x, x)), self.constant(_EPSILON))))

    def signed(self, key, outputs):
        subgraph = self.subgraph(*outputs.values())
        inputs = tuple((tensor.name.removeprefix(f"{key}_"), tensor) for tensor in self.inputs)
        return Signature(key, subgraph, inputs, tuple(outputs.items()))


class _Decoder(_Layers):
    """One signature. `called` collects the norms' subgraphs, which follow the `entries` first ones."""

    def __init__(self, name, buffers, called, entries):
        super().__init__(name)
        self._buffers, self._called, self._entries = buffers, called, entries

    def stored(self, name):
        return self.tensor(decoder_weights()[name].shape, name=name, data=self._buffers[name])

    def norm(self, x, name):
        inner = _Layers(f"odml.rms_norm.impl_{len(self._called)}")
        result = inner.mul(inner.scaled_to_unit(inner.input(x.shape)), inner.input((WIDTH,)))
        self._called.append(inner.subgraph(result))
        self.op("STABLEHLO_COMPOSITE", [x, self.stored(name)], x.shape, "StableHLOCompositeOptions")
        operator = self.operators[-1]
        operator.options = operator.options.replace(
            name="odml.rms_norm",
            decomposition_subgraph_index=self._entries + len(self._called) - 1,
            composite_attributes=tuple(flexbuffers.Dumps({"epsilon": _EPSILON})),
        )
        return operator.outputs[0]

    def rotated(self, x, cos, sin):
        half = (*x.shape[:3], HEAD // 2)
        halves = [self.op("SLICE", [x, self.ints([0, 0, 0, n]), self.ints(half)], half) for n in (half[3], 0)]
        swapped = self.op("CONCATENATION", halves, x.shape, "ConcatenationOptions", axis=3)
        return self.add(self.mul(x, cos), self.mul(swapped, sin))

    def cached(self, name, shape, new, positions, axis):
        first = self.op("SLICE", [positions, self.ints([0]), self.ints([1])], self.tensor((1,), DType.INT32))
        parts = [first if n == axis else self.ints([0]) for n in range(4)]
        start = self.op("CONCATENATION", parts, self.tensor((4,), DType.INT32), "ConcatenationOptions")
        return self.op(
            "DYNAMIC_UPDATE_SLICE", [self.input(shape, name=f"{self.name}_{name}"), new, start], shape
        )

    def outputs(self, tokens, mask, positions=None, has_logits=True):
        """With `positions`, keys and values go through a cache."""
        length, outputs, table = tokens.shape[1], {}, self.stored("table")
        if positions is None:
            angles = np.arange(length)[:, None] * _FREQUENCIES
            cos, sin = self.constant(np.cos(angles)), self.constant(np.sin(angles))
        else:
            steps = self.reshape(self.op("CAST", [positions], (length,)), length, 1)
            angles = self.mul(steps, self.constant(_FREQUENCIES))
            cos, sin = self.unary("COS", angles), self.unary("SIN", angles)
        x = self.lookup(tokens, table)
        for layer in range(LAYERS):
            at = f"layers.{layer}/"
            h = self.norm(x, at + "attention_norm")
            k = self.rotated(self.heads(self.linear(h, self.stored(at + "k"))), cos, sin)
            v = self.transpose(self.heads(self.linear(h, self.stored(at + "v"))), 0, 1, 3, 2)
            if positions is not None:
                keys, values = f"kv_cache_k_{layer}", f"kv_cache_v_{layer}"
                k = outputs[keys] = self.cached(keys, (1, HEADS, CACHE, HEAD), k, positions, 2)
                v = outputs[values] = self.cached(values, (1, HEADS, HEAD, CACHE), v, positions, 3)
            if layer == LAYERS - 1 and not has_logits:
                return outputs
            q = self.rotated(self.heads(self.linear(h, self.stored(at + "q"))), cos, sin)
            x = self.add(x, self.linear(self.attend(q, k, v, mask), self.stored(at + "o")))
            h = self.norm(x, at + "mlp_norm")
            gate, up = (self.linear(h, self.stored(at + name)) for name in ("gate", "up"))
            gated = self.mul(self.mul(gate, self.unary("LOGISTIC", gate)), up)
            x = self.add(x, self.linear(gated, self.stored(at + "down")))
        return outputs | {"logits": self.linear(self.norm(x, "norm"), table, name="logits")}


def _buffers():
    return {name: InMemory(values.tobytes()) for name, values in decoder_weights().items()}


def decoder(length=WINDOW, name="tokens", dtype=DType.INT32):
    """`tokens` [1, length] to `logits` [1, length, VOCABULARY]."""
    called = []
    graph = _Decoder("main", _buffers(), called, 1)
    mask = graph.constant(np.triu(np.full((1, 1, length, length), HIDDEN_AWAY), 1))
    tokens = graph.input((1, length), dtype, f"serving_default_{name}")
    signature = graph.signed("serving_default", graph.outputs(tokens, mask))
    return Model([signature.subgraph, *called], [signature])


def cached_decoder(prefills=(PREFILL,)):
    """The same weights behind `prefill_N`, which gives only caches, and `decode`."""
    called, signatures, buffers = [], [], _buffers()
    for key, length in (*((f"prefill_{n}", n) for n in prefills), ("decode", 1)):
        graph = _Decoder(key, buffers, called, len(prefills) + 1)
        tokens = graph.input((1, length), DType.INT32, f"{key}_tokens")
        positions = graph.input((length,), DType.INT32, f"{key}_input_pos")
        mask = graph.input((1, 1, length, CACHE), name=f"{key}_mask")
        signatures.append(graph.signed(key, graph.outputs(tokens, mask, positions, key == "decode")))
    return Model([*(signature.subgraph for signature in signatures), *called], signatures)


# The encoder


def encoder(names=("input_ids", "attention_mask", "token_type_ids"), dtype=DType.INT32, classes=0, **fields):
    """Like BERT: ids, mask and types [1, SENTENCE] to a unit `embedding`, or to so many `classes`."""
    graph = _Layers()
    ids, mask, types = (graph.input((1, SENTENCE), dtype, f"serving_default_{name}") for name in names)
    louder = np.where(np.arange(WIDTH) == OUTLIER, 20.0, 1.0)

    def dense(x, rows, name, inputs=1.0, outputs=1.0):
        values = graph.normal(rows, x.shape[-1]) / inputs * np.reshape(outputs, (-1, 1))
        return graph.linear(x, graph.constant(values, name=name), graph.weight(rows))

    def norm(x, name):
        """The outlier is mostly an offset, as in trained encoders. It dominates the next norm's variance."""
        centred = graph.op("SUB", [x, graph.mean(x)], x.shape, "SubOptions")
        gains = np.where(louder > 1, 0.5, 1 if name == "embeddings" else 2.5)
        gains = graph.constant(
            gains * np.exp(0.2 * graph.random.standard_normal(WIDTH)), name=f"{name}/gamma"
        )
        offsets = graph.constant(louder - 1 + graph.normal(WIDTH), name=f"{name}/beta")
        return graph.add(graph.mul(graph.scaled_to_unit(centred), gains), offsets)

    rows = graph.normal(VOCABULARY, WIDTH) * np.exp(0.7 * graph.random.standard_normal((VOCABULARY, 1)))
    x = graph.lookup(ids, graph.constant(rows, name="embeddings/words"))
    x = graph.add(
        x, graph.lookup(types, graph.constant(0.2 * graph.normal(2, WIDTH), name="embeddings/types"))
    )
    x = norm(graph.add(x, graph.constant(0.2 * graph.normal(SENTENCE, WIDTH)[None])), "embeddings")
    shown = graph.op("CAST", [mask], mask.shape)
    hidden = graph.mul(graph.add(shown, graph.constant(-1.0)), graph.constant(-HIDDEN_AWAY))
    hidden = graph.reshape(hidden, 1, 1, 1, SENTENCE)
    for at in (f"layers.{layer}/" for layer in range(LAYERS)):
        spread = np.exp(0.7 * graph.random.standard_normal(WIDTH))
        q, k = (graph.heads(dense(x, WIDTH, at + name, louder)) for name in "qk")
        v = graph.transpose(graph.heads(dense(x, WIDTH, at + "v", louder, spread)), 0, 1, 3, 2)
        attended = dense(graph.attend(q, k, v, hidden), WIDTH, at + "o", spread, 0.5)
        x = norm(graph.add(x, attended), at + "attention_norm")
        inner = graph.op("GELU", [dense(x, HIDDEN, at + "up", louder)], (1, SENTENCE, HIDDEN), "GeluOptions")
        x = norm(graph.add(x, dense(inner, WIDTH, at + "down", outputs=0.5)), at + "mlp_norm")
    x = graph.mul(dense(x, WIDTH, "pooler", louder), graph.reshape(shown, 1, SENTENCE, 1))
    pooled = graph.op("SUM", [x, graph.ints([1])], (1, WIDTH), "ReducerOptions")
    result = graph.op("L2_NORMALIZATION", [pooled], pooled.shape, "L2NormOptions")
    if classes:
        result = graph.softmax(dense(result, classes, "classifier", outputs=30.0))
    signature = graph.signed("serving_default", {"classes" if classes else "embedding": result})
    return Model([signature.subgraph], [signature], **fields)
