"""What both models write after a prompt."""

import time
from functools import partial
from itertools import islice

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import Worker, tick
from quantscope.quant.runtime.writing import Writer, continuation
from quantscope.quant.samples.text.passage import CachedDecoder
from quantscope.quant.samples.text.tokenizers import Tokenizer
from quantscope.quant.views.parts import Prose, Span
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError

_MOST_TOKENS, _FEWEST_TOKENS = 48, 8
_SECONDS = 8  # for the original, which sets how much the other writes


def continue_prompt(
    pair: Pair, writer: Writer, tokenizer: Tokenizer, prompt: str, worker: Worker
) -> tuple[Prose, Prose]:
    """Each takes its likeliest token every time, so that only the models can make a difference."""
    ports = writer.decode if isinstance(writer, CachedDecoder) else writer
    ids = tokenizer.prefix + tokenizer.encode([prompt])[0]
    if not ids or max(ids) >= (ports.vocabulary or tokenizer.size):
        raise QuantscopeError("The prompt gives no tokens that the model knows.")
    if len(ids) > ports.context:
        raise QuantscopeError(f"The prompt has {len(ids):,} tokens, and the model reads {ports.context:,}.")
    arguments = pair, writer, np.array(ids, np.int32), tokenizer.ends
    ours, theirs = with_best_kernels(
        partial(worker.call, _write_both, *arguments, seconds=pair.step_seconds)
    )[0]
    shared = next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)

    def prose(title: str, written: list[int]) -> Prose:
        pieces = enumerate(tokenizer.pieces(ids + written), -len(ids))
        spans = (Span(piece, 0.5 * (n == shared), n == shared, is_muted=n < 0) for n, piece in pieces)
        return Prose(title, tuple(spans))

    parting = "the same" if shared is None else f"parts from it after {text.counted(shared, 'token')}"
    return prose("Original", ours), prose(f"Quantized: {parting}", theirs)


def _write_both(pair: Pair, writer: Writer, prompt: Array, ends: list[int], xnnpack: bool) -> list[list[int]]:
    """Runs in the child."""
    sides: list[list[int]] = []
    most = _MOST_TOKENS
    for side, runnable in enumerate((pair.original, pair.quantized)):
        tokens = continuation(
            Runner(runnable, xnnpack=xnnpack), writer, prompt, lambda _ids, row: int(row.argmax())
        )
        sides.append(written := [])
        started = time.monotonic()
        for token in islice(tokens, most):
            written.append(token)
            tick("Continuing the prompt", (side + len(written) / most) / 2)
            if token in ends:
                break
            if not side and len(written) >= _FEWEST_TOKENS and time.monotonic() - started > _SECONDS:
                most = len(written)
                break
    return sides
