"""Has a language model write: its own samples where there is no data, and what follows a prompt."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, Worker, tick
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import SyntheticSamples
from quantscope.quant.samples.text.finding import language_model
from quantscope.quant.samples.text.passage import CachedDecoder, Passage
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.quant.samples.text.tokenizer_files import open_tokenizer
from quantscope.quant.samples.text.written import WrittenSamples
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model

Writer = CachedDecoder | TextPorts

# Counted in work and not in time, so that the same text is written on every machine.
_BUDGET_MACS = 3 * 10**11
_TOKENS_A_STEP = 24  # A decode step waits for memory, and takes as long as this many tokens of a window.
_MOST_PASSAGES, _PROMPT, _DYNAMIC_LENGTH = 8, 16, 64
_FEWEST_PASSES, _USUAL_PASSES = 4, 12
_COOL = 0.8  # A temperature at which a text that has not settled yet is still made of usual words.
_OPENINGS = ("The", "In", "When", "She", "It", "After", "We", "A")
_ACTIVITY = "Letting the model write samples"


def stand_ins(statistics: Statistics, samples: Samples, original: Runnable, worker: Worker) -> Samples:
    """Synthetic samples as the model needs them: of sizes that fit, and for a language model its own text.

    Other samples stay as they are.
    """
    samples, model = fit_samples(samples, original, worker), statistics.model
    if not (
        isinstance(samples, SyntheticSamples) and samples.may_be_written and (writer := language_model(model))
    ):
        return samples
    ports, seed = writer.decode if isinstance(writer, CachedDecoder) else writer, samples.seed
    cost = sum(map(macs, model.subgraphs[original.entries[ports.entry].subgraph].operators))
    cost *= _TOKENS_A_STEP if ports.caches else _DYNAMIC_LENGTH if ports.is_dynamic else 1
    runs, count = _BUDGET_MACS // max(1, cost), min(samples.count, _MOST_PASSAGES)

    def write() -> tuple[Passage, ...]:
        arguments = original, writer, _openings(model, ports, count, seed), runs, seed
        return with_best_kernels(partial(worker.call, _write, *arguments, seconds=original.step_seconds))[0]

    with suppress(RuntimeFailure):  # Verification says why a model does not run.
        return WrittenSamples(ports, statistics.keep((WrittenSamples, count, seed), write), samples)
    return samples


def _openings(model: Model, ports: TextPorts, count: int, seed: int) -> list[Array]:
    """Some models write nonsense unless they start from their own start token."""
    with suppress(QuantscopeError):
        if (tokenizer := open_tokenizer(model, None)) and tokenizer.size <= ports.vocabulary:
            found = [tokenizer.prefix + ids for ids in tokenizer.encode(_OPENINGS[:count])]
            if all(0 < len(ids) < ports.context // 2 for ids in found):
                return [np.array(ids, np.int32) for ids in found]
    return list(ports.random_ids(np.random.default_rng(seed), count)[:, None])


def _write(
    original: Runnable, writer: Writer, openings: list[Array], runs: int, seed: int, xnnpack: bool
) -> tuple[Passage, ...]:
    """Runs in the child."""
    runner, passages = Runner(original, xnnpack=xnnpack), []
    if isinstance(writer, CachedDecoder):
        length = min(*writer.lengths, _PROMPT + writer.steps + 1)
    else:
        length = min(writer.length, _DYNAMIC_LENGTH) if writer.is_dynamic else writer.length
    runs_each = length if isinstance(writer, CachedDecoder) else min(length, _USUAL_PASSES)
    count = max(1, min(len(openings), round(runs / runs_each)))
    for number, opening in enumerate(openings[:count]):
        tick(_ACTIVITY, number / count)
        random = np.random.default_rng([seed, number])
        if isinstance(writer, CachedDecoder):
            written = continuation(runner, replace(writer, prefills=()), opening, partial(_drawn, random))
            ids = np.array([*opening, *islice(written, length - len(opening))], np.int32)
            passages.append(writer.passage(ids, number))
        else:
            ids = np.concatenate([opening, writer.random_ids(random, length - len(opening))])
            passes = max(_FEWEST_PASSES, runs // count)
            passages.append(Passage(_redrawn(runner, writer, ids, len(opening), passes, [seed, number])))
    if isinstance(writer, CachedDecoder):  # Every prefill must run, if need be on a text that another had.
        passages += [writer.passage(passages[n % count].ids, n) for n in range(count, len(writer.prefills))]
    return tuple(passages)


def _drawn(random: np.random.Generator, ids: Array, scores: Array, temperature: float = 1) -> int:
    """The token after `ids`, by Gumbel's way: the greatest logit plus noise is a draw from their softmax.

    No pair of tokens comes twice. Small models fall into loops, which even a ruined file predicts well.
    """
    with np.errstate(all="ignore"):
        is_probability = scores.min() >= 0 and abs(scores.sum() - 1) < 0.02
        noise = np.log(random.standard_exponential(len(scores), np.float32))
        drawn = (np.log(scores) if is_probability else scores) - temperature * noise
    drawn[ids[1:][(ids[:-1] == ids[-1]) & (ids[1:] < len(drawn))]] = -np.inf
    return int(drawn.argmax())


def _redrawn(
    runner: Runner, ports: TextPorts, ids: Array, settled: int, passes: int, seed: list[int]
) -> Array:
    """Without a cache each token would cost a whole window, so every pass draws all of them again.

    Each position keeps its noise, so the text settles from the front, on what drawing in turn would give.
    """
    for _ in range(passes):
        if settled >= len(ids):
            break
        scores, earlier = runner.logits(ports, ids), ids.copy()
        for position in range(settled, len(ids)):
            random = np.random.default_rng([*seed, position])
            ids[position] = _drawn(random, earlier[:position], scores[position - 1], _COOL)
        changed = np.flatnonzero(ids != earlier)
        settled = int(changed[0]) + 1 if changed.size else len(ids)
    return ids


def continuation(
    runner: Runner, writer: Writer, prompt: Array, choose: Callable[[Array, Array], int]
) -> Iterator[int]:
    """The tokens that follow, until a cache is full. A model without one sees only its last window.

    `choose` takes the tokens so far and the scores for the next.
    """
    ids = np.array(prompt, np.int32)
    if isinstance(writer, CachedDecoder):
        room = writer.decode.context
        fitting = [ports for ports in writer.prefills if -(-len(ids) // ports.length) * ports.length <= room]
        prefill = min(fitting, key=lambda ports: (ports.length < len(ids), ports.length), default=None)
        for ports, some, start in Passage(
            ids, "", 0, writer, prefill, len(ids) - 1 if prefill else 0
        ).steps():
            runner.feed(ports, some, start)
    while not (isinstance(writer, CachedDecoder) and len(ids) > writer.decode.context):
        if isinstance(writer, CachedDecoder):
            scores = runner.logits(writer.decode, ids[-1:], len(ids) - 1)
        else:
            scores = runner.logits(writer, ids[-writer.length :])
        ids = np.append(ids, np.int32(choose(ids, scores[-1])))
        yield int(ids[-1])
