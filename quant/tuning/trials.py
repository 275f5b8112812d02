"""Builds recipes into real files and runs them, so that every figure is measured."""

import math
import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, repeat
from pathlib import Path
from typing import Self, cast

from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.memory import Memory
from quantscope.quant.base.progress import Progress, result_of
from quantscope.quant.base.scratch import scratch_failure, scratch_folder
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.sample_cache import SampleCache
from quantscope.quant.comparison.basis import evidence
from quantscope.quant.metrics.inference import affordable_samples, infer_tasks
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.scoring import EvalSet, FarBehind, Score, score
from quantscope.quant.plan.plan import Plan
from quantscope.quant.planners.planner import make_plan, refitted_plan
from quantscope.quant.recipe.recipe import Recipe, RecipeError
from quantscope.quant.rewrite.rewrite import Rewritten, rewrite
from quantscope.quant.runtime.narrow_range import widened
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.threads import Threads
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.runtime.writing import stand_ins
from quantscope.quant.samples.sample import Samples
from quantscope.quant.targets.arena import Arena, estimate_arena
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import file_size, lay_out
from quantscope.schema.model import Model, Tensor
from quantscope.schema.output import write_pieces

_FRAMES_A_SAMPLE = 16
_TRIALS_BYTES = 2**20  # roughly, those of one search
_MACS_A_LAYER, _FEWEST_A_LAYER = 10**9, 12


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    size: int
    score: Score
    arena: int = 0  # estimated bytes, for Micro
    records: int = 0  # of those, the ones that are taken all the time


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
        self.threads = Threads(model_size(self.model), progress)
        # What was measured outlives this search, for the next one on the same samples.
        self._memory: Memory = calibration or statistics
        self._done: dict[object, dict[Recipe, Trial | None]] = {}
        self._keys = zip(repeat(os.urandom(8)), count())
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._folder = Path(self._stack.enter_context(scratch_folder()))
        self._stack.enter_context(self.threads)
        try:
            if self._logits:
                with rewrite(Plan(self.model, Recipe(), {}, {}), self.statistics, self.progress) as untouched:
                    self._original = self._written(untouched, self._folder / "original")
            else:
                self._original = Runnable.of(self.model)
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stack.close()

    def eval_set(self, samples: Samples, most: int) -> EvalSet:
        """Of a stream it takes more than `most` frames, since errors need time to pile up."""
        name = samples.identity if isinstance(samples, SampleCache) else cast(Hashable, samples)
        with Worker(self.progress.quiet()) as worker:
            samples = stand_ins(self.statistics, samples, self._original, worker)
            sets = evidence(self.calibration, samples)
            tasks = infer_tasks(self.statistics, Runnable.of(self.model), sets, self._task, worker)
        if samples.is_stream:
            most = max(most, affordable_samples(self.model, _FRAMES_A_SAMPLE * most))
        logits = [
            {
                place: len(entry.outputs) + added
                for added, place in enumerate(self._logits.get(entry.subgraph, ()))
            }
            for entry in self._entries
        ]
        found = EvalSet(next(self._keys), self._original, samples, most, tasks, logits)
        known = Trial, name, min(most, len(samples)), self._task
        self._done[found.key] = (
            {} if samples.is_synthetic else self._memory.remember(known, dict, _TRIALS_BYTES)
        )
        return found

    def layer_eval_set(self, samples: Samples, most: int) -> EvalSet:
        """For the many runs that measure one layer each: the costlier the model, the fewer samples."""
        affordable = _MACS_A_LAYER // max(1, sum(map(macs, self.model.operators())))
        return self.eval_set(samples, min(most, max(_FEWEST_A_LAYER, affordable)))

    def plan(self, recipe: Recipe) -> Plan:
        return make_plan(self.statistics, recipe, self.progress.quiet(), self.calibration)

    def size(self, recipe: Recipe) -> int:
        with self.build(recipe) as built:
            return file_size(built.model)

    def arena(self, recipe: Recipe) -> Arena:
        def measure() -> Arena:
            with self.build(recipe) as built:
                return estimate_arena(built.model)

        return self._memory.remember((Arena, recipe), measure)

    def run(self, eval_set: EvalSet, recipe: Recipe) -> Trial:
        """Raises QuantscopeError if the recipe does not fit the model or its result does not run."""
        done = self._done[eval_set.key]
        trial = done[recipe] = done.get(recipe) or result_of(self._start(eval_set, recipe))
        return trial

    def run_each(
        self, eval_set: EvalSet, recipes: Iterable[Recipe], activity: str = "", rival: Score | None = None
    ) -> Iterator[Trial | None]:
        """In order; None for a recipe that cannot be built or run, or that soon falls far behind `rival`."""
        listed, done = list(recipes), self._done[eval_set.key]
        running: deque[Future[Trial] | None] = deque()
        ahead = iter(listed)
        for number, recipe in enumerate(listed):
            self.progress.report(activity, number / len(listed)) if activity else self.progress.check()
            while len(running) <= self.threads.count and (upcoming := next(ahead, None)):
                running.append(None if upcoming in done else self._try_to_start(eval_set, upcoming, rival))
            if future := running.popleft():
                try:
                    done[recipe] = result_of(future)
                except FarBehind:
                    pass
                except RuntimeFailure:
                    done[recipe] = None
            yield done.get(recipe)

    def _try_to_start(self, eval_set: EvalSet, recipe: Recipe, rival: Score | None) -> Future[Trial] | None:
        try:
            return self._start(eval_set, recipe, rival)
        except RecipeError:
            return None

    def build(self, recipe: Recipe) -> Rewritten:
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
                lay_out(widened(built.model), self.progress.check),
                path,
                lambda _fraction: self.progress.check(),
                flush=False,
            )
        except OSError as error:
            raise scratch_failure(error) from error
        return Runnable.of(built.model, path)

    def _start(self, eval_set: EvalSet, recipe: Recipe, rival: Score | None = None) -> Future[Trial]:
        path = self._folder / os.urandom(8).hex()
        with self.build(recipe) as built:
            arena = estimate_arena(built.model) if parse_target(recipe.target).has_arena else Arena(0, 0)
            size, candidate = file_size(built.model), self._written(built, path)

        def finish(progress: Progress) -> Trial:
            bar = rival.early_loss if rival else math.inf
            try:
                with Worker(progress) as worker:
                    found = worker.call(score, eval_set, candidate, bar, seconds=candidate.step_seconds)
                return Trial(recipe, size, found, arena.total, arena.persistent)
            finally:
                path.unlink()

        return self.threads.start(finish)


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
