"""Builds recipes into real files and runs them, so that every figure is measured."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, repeat
from pathlib import Path
from queue import SimpleQueue
from typing import Self

from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress, result_of
from quantscope.quant.base.scratch import scratch_failure, scratch_folder
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.comparison.basis import evidence
from quantscope.quant.metrics.inference import affordable_samples, infer_tasks
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.scoring import EvalSet, Score, score
from quantscope.quant.plan.plan import Plan
from quantscope.quant.planners.planner import make_plan, refitted_plan
from quantscope.quant.recipe.recipe import Recipe, RecipeError
from quantscope.quant.rewrite.rewrite import Rewritten, rewrite
from quantscope.quant.runtime.narrow_range import widened
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.runtime.writing import stand_ins
from quantscope.quant.samples.sample import Samples
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import file_size, lay_out
from quantscope.schema.model import Model, Tensor
from quantscope.schema.output import write_pieces

_MOST_WORKERS, _SHARED_BYTES = 4, 2**29
_FRAMES_A_SAMPLE = 16
_MACS_A_LAYER, _FEWEST_A_LAYER = 10**9, 12


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    size: int
    score: Score
    arena: int = 0  # estimated bytes, for Micro


class Trials:
    """A context manager: it keeps children, which run one candidate while the next is being built.

    In a recipe given to it, `auto` means min-max ranges and rounding to nearest.
    """

    def __init__(
        self,
        statistics: Statistics,
        calibration: Calibration | None,
        progress: Progress,
        task: TaskRequest = INFERRED,
    ) -> None:
        self.statistics, self.calibration, self.progress = statistics, calibration, progress
        self.model, self._task = statistics.model, task
        self._entries = entry_points(self.model)
        self._logits = _find_logits(self.model)
        # Each child holds the original twice, as the file and as XNNPACK packs it.
        self._count = max(1, min(_MOST_WORKERS, os.cpu_count() or 1, _SHARED_BYTES // model_size(self.model)))
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        self._is_closing = False
        self._done: dict[tuple[object, Recipe], Trial | None] = {}
        self._keys = zip(repeat(os.urandom(8)), count())
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        quiet = Progress(is_cancelled=lambda: self._is_closing or self.progress.is_cancelled())
        self._folder = Path(self._stack.enter_context(scratch_folder()))
        for _ in range(self._count):
            self._idle.put(self._stack.enter_context(Worker(quiet)))
        self._pool = self._stack.enter_context(ThreadPoolExecutor(self._count))
        try:
            untouched = rewrite(Plan(self.model, Recipe(), {}, {}), self.statistics, self.progress)
            self._original = (
                self._written(untouched, self._folder / "original")
                if self._logits
                else Runnable.of(self.model)
            )
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        self._is_closing = True
        self._stack.close()

    def eval_set(self, samples: Samples, most: int) -> EvalSet:
        """Of a stream it takes more than `most` frames, since errors need time to pile up."""
        worker = self._idle.get()
        try:
            samples = stand_ins(self.statistics, samples, self._original, worker)
            sets = evidence(self.calibration, samples)
            tasks = infer_tasks(self.statistics, Runnable.of(self.model), sets, self._task, worker)
        finally:
            self._idle.put(worker)
        if samples.is_stream:
            most = max(most, affordable_samples(self.model, _FRAMES_A_SAMPLE * most))
        logits = [
            {
                place: len(entry.outputs) + added
                for added, place in enumerate(self._logits.get(entry.subgraph, ()))
            }
            for entry in self._entries
        ]
        return EvalSet(next(self._keys), self._original, samples, most, tasks, logits)

    def layer_eval_set(self, samples: Samples, most: int) -> EvalSet:
        """For the many runs that measure one layer each: the costlier the model, the fewer samples."""
        affordable = _MACS_A_LAYER // max(1, sum(map(macs, self.model.operators())))
        return self.eval_set(samples, min(most, max(_FEWEST_A_LAYER, affordable)))

    def plan(self, recipe: Recipe) -> Plan:
        return make_plan(self.statistics, recipe, self.progress.quiet(), self.calibration)

    def size(self, recipe: Recipe) -> int:
        return file_size(self._build(recipe).model)

    def run(self, eval_set: EvalSet, recipe: Recipe) -> Trial:
        """Raises QuantscopeError if the recipe does not fit the model or its result does not run."""
        trial = self._done.get((eval_set.key, recipe)) or result_of(self._start(eval_set, recipe))
        self._done[eval_set.key, recipe] = trial
        return trial

    def run_each(
        self, eval_set: EvalSet, recipes: Iterable[Recipe], activity: str = ""
    ) -> Iterator[Trial | None]:
        """In order; None for a recipe that cannot be built or run."""
        listed = list(recipes)
        running: deque[Future[Trial] | None] = deque()
        ahead = iter(listed)
        for number, recipe in enumerate(listed):
            self.progress.report(activity, number / len(listed)) if activity else self.progress.check()
            while len(running) <= self._count and (upcoming := next(ahead, None)):
                running.append(self._try_to_start(eval_set, upcoming))
            if future := running.popleft():
                try:
                    self._done[eval_set.key, recipe] = result_of(future)
                except RuntimeFailure:
                    self._done[eval_set.key, recipe] = None
            yield self._done.get((eval_set.key, recipe))

    def _try_to_start(self, eval_set: EvalSet, recipe: Recipe) -> Future[Trial] | None:
        try:
            return None if (eval_set.key, recipe) in self._done else self._start(eval_set, recipe)
        except RecipeError:
            return None

    def _build(self, recipe: Recipe) -> Rewritten:
        quiet = self.progress.quiet()
        return rewrite(
            refitted_plan(self.statistics, recipe, quiet, self.calibration), self.statistics, quiet
        )

    def _written(self, built: Rewritten, path: Path) -> Runnable:
        """Nobody else has `built`, so its logits can be made outputs too."""
        for subgraph, logits in self._logits.items():
            built.model.subgraphs[subgraph].outputs += [built.tensors[tensor] for tensor in logits.values()]
        try:
            write_pieces(
                lay_out(widened(built.model)), path, lambda _fraction: self.progress.check(), flush=False
            )
        except OSError as error:
            raise scratch_failure(error) from error
        return Runnable.of(built.model, path)

    def _start(self, eval_set: EvalSet, recipe: Recipe) -> Future[Trial]:
        built, path = self._build(recipe), self._folder / os.urandom(8).hex()
        arena = estimate_arena(built.model).total if parse_target(recipe.target).has_arena else 0
        size, candidate = file_size(built.model), self._written(built, path)

        def finish() -> Trial:
            worker = self._idle.get()
            try:
                found = worker.call(score, eval_set, candidate, seconds=candidate.step_seconds)
                return Trial(recipe, size, found, arena)
            finally:
                self._idle.put(worker)
                path.unlink()

        return self._pool.submit(finish)


def _find_logits(model: Model) -> dict[int, dict[int, Tensor]]:
    """By subgraph and output: the input of the SOFTMAX that gives it."""
    found: dict[int, dict[int, Tensor]] = {}
    for subgraph in model.outermost_subgraphs():
        index, outputs = subgraph.index, subgraph.outputs
        for place, output in enumerate(outputs):
            source = (
                output.producer.input(0) if output.producer and output.producer.kind == "SOFTMAX" else None
            )
            if source and source.producer and source.shape and source not in outputs:
                found.setdefault(index, {})[place] = source
    return found
