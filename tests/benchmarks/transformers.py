"""A language model and a text encoder, beside litert-quantizer. A bare interpreter does the judging."""

import os
import statistics
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from tokenizers import Tokenizer

from benchmarks.timing import QUANTSCOPE, ROOT, print_heading, print_row, timed
from benchmarks.verdicts import picked
from peers.environments import LITERT_QUANTIZER
from support.shared import SHARED

_SCRIPTS, _TEXTS = ROOT / "tests" / "peers" / "scripts", SHARED / "transformers"
_WINDOWS, _SENTENCES, _NEIGHBOURS = 16, 500, 10
_TEXT = "--data", _TEXTS / "calib.txt", "--samples"
# For each row, the peer's script or our flags.
_INT8 = {"LQ int8": "litert_quantizer_dynamic.py", "default": ()}
_ROWS = {
    "smollm2": _INT8
    | {
        "LQ int4": "litert_quantizer_blocks.py",
        "int4 without data": ("--weight-type", "int4"),
        "int4 with 32 windows": ("--weight-type", "int4", *_TEXT, 32),
    },
    "minilm": _INT8
    | {
        "full int8 with 64 sentences": ("--mode", "int8", *_TEXT, 64),
        "int16x8 with 64 sentences": ("--mode", "int16x8", *_TEXT, 64),
    },
}


class _Bench:
    def __init__(self, folder):
        self.model = folder / "model.tflite"
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self.tokenizer = tokenizer.compile()
        inputs = Interpreter(str(self.model)).get_signature_runner().get_input_details()
        length = int(next(iter(inputs.values()))["shape"][1])
        self.samples = self.read((_TEXTS / "test.txt").read_text(encoding="utf-8"), length)
        self.expected, self.milliseconds = self.run(self.model)

    def run(self, path):
        """What is kept of each output, and the median time of a sample on one thread."""
        runner, kept, seconds = Interpreter(str(path), num_threads=1).get_signature_runner(), [], []
        for sample in self.samples:
            started = time.thread_time()
            (output,) = runner(**sample).values()
            seconds.append(time.thread_time() - started)
            kept.append(self.keep(sample, output[0]))
        return np.array(kept), f"{1000 * statistics.median(seconds):.3g}"


class _LanguageModel(_Bench):
    headings = "Perplexity", "Loss", "Top-1 kept"

    def read(self, text, length):
        ids = np.array(self.tokenizer.encode(text).ids[: _WINDOWS * length], np.int32)
        return [{"tokens": window} for window in ids.reshape(-1, 1, length)]

    def keep(self, sample, logits):
        """For each token, how unlikely it was found, and the token that was expected in its place."""
        shifted, following = logits[:-1] - logits[:-1].max(axis=1, keepdims=True), sample["tokens"][0, 1:]
        surprise = np.log(np.exp(shifted).sum(axis=1)) - shifted[range(len(shifted)), following]
        return surprise, shifted.argmax(axis=1)

    def figures(self, found):
        loss, same = found[:, 0].mean() - self.expected[:, 0].mean(), found[:, 1] == self.expected[:, 1]
        return f"{np.exp(found[:, 0].mean()):.2f}", f"{loss:.3f}", f"{same.mean():.1%}"


class _Encoder(_Bench):
    headings = "Mean cosine", "Neighbours kept"

    def read(self, text, length):
        samples = []
        for encoded in self.tokenizer.encode_batch(text.splitlines()[:_SENTENCES]):
            ids, padded = encoded.ids, np.zeros((2, 1, length), np.int32)
            ids = ids if len(ids) <= length else [*ids[: length - 1], ids[-1]]
            padded[:, 0, : len(ids)] = ids, [1] * len(ids)
            samples.append({"input_ids": padded[0], "attention_mask": padded[1]})
        return samples

    def keep(self, _sample, vector):
        return vector / np.linalg.norm(vector)

    def figures(self, found):
        before, after = (np.argsort(-v @ v.T, axis=1)[:, 1 : _NEIGHBOURS + 1] for v in (self.expected, found))
        kept = (before[:, :, None] == after[:, None]).any(axis=2).mean()
        return f"{np.sum(found * self.expected, axis=1).mean():.4f}", f"{kept:.1%}"


_BENCHES = {"smollm2": _LanguageModel, "minilm": _Encoder}


def run(scratch):
    folder, result = Path(os.environ.get("QUANTSCOPE_TRANSFORMERS", "")), scratch / "result.tflite"
    for name, rows in picked(_ROWS, "CASES"):
        if not (folder / name / "model.tflite").is_file():
            print(f"Skipped: no {name}/model.tflite is in the folder that QUANTSCOPE_TRANSFORMERS names.")
            continue
        bench = _BENCHES[name](folder / name)
        print_heading(name, "MB", *bench.headings, "ms a sample", "Quantizing")
        print_row("float", _megabytes(bench.model), *bench.figures(bench.expected), bench.milliseconds, "")
        for label, way in picked(rows, "RECIPES"):
            result.unlink(missing_ok=True)
            if isinstance(way, str):
                cost = timed([LITERT_QUANTIZER.python(), _SCRIPTS / way, bench.model, result])
            else:
                tokenizer = ("--tokenizer", folder / name) if "--data" in way else ()
                cost = timed([QUANTSCOPE, "quantize", bench.model, "-o", result, *way, *tokenizer])
            found, milliseconds = bench.run(result)
            print_row(label, _megabytes(result), *bench.figures(found), milliseconds, cost)
        print()


def _megabytes(path):
    return f"{path.stat().st_size / 1e6:.2f}"
