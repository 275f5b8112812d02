"""What a search found."""

from dataclasses import dataclass, field

from quantscope.quant.base import text
from quantscope.quant.metrics.scoring import Score
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.trials import Trial


@dataclass(frozen=True)
class Point:
    """A file that was built and run."""

    trial: Trial
    is_reference: bool = False  # a plain mode: min-max ranges, rounding to nearest

    @property
    def label(self) -> str:
        return f"{'plain' if self.is_reference else 'tuned'} {self.trial.recipe.mode}"


@dataclass
class Tuning:
    goal: Goal
    points: list[Point] = field(default_factory=list)
    best: Point | None = None  # what meets the goal best, or else comes nearest
    is_met: bool = False
    final: Score | None = None  # of `best`, on samples that the search did not use
    was_cancelled: bool = False
    is_at_chance: bool = False  # The original is, so no limit on quality means anything.
    usual_size: int = 0  # of the mode without any layer narrowed or widened
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def table(self) -> list[tuple[str, ...]]:
        """Headings, and then the points from the smallest."""
        has_arena = any(point.trial.arena for point in self.points)
        rows = [
            (
                "→" if point is self.best else "",
                point.label,
                f"{point.trial.size:,}",
                *[f"{point.trial.arena:,}"] * has_arena,
                score.text if score.figure else "",
                text.decibels(score.sqnr_db),
                "" if score.accuracy is None else text.share(score.accuracy.quantized),
            )
            for point in sorted(self.points, key=lambda point: point.trial.size)
            for score in [point.trial.score]
        ]
        return [("", "Tried", "Bytes", *["Arena"] * has_arena, "Task", "Signal to noise", "Accuracy"), *rows]

    @property
    def summary(self) -> str:
        if self.best is None:
            return "Nothing was measured."
        score, size = self.final or self.best.trial.score, self.best.trial.size
        figures = list(dict.fromkeys([f"{size:,} bytes", score.text, text.decibels(score.sqnr_db)]))
        if self.goal.max_ram is not None:
            figures.insert(1, f"an arena of {self.best.trial.arena:,} bytes")
        if score.accuracy:
            figures.append(
                f"accuracy {text.share(score.accuracy.quantized)} against "
                f"{text.share(score.accuracy.original)}"
            )
        whose = "that the search did not use" if self.final else "of the search"
        found = f"{', '.join(figures)}, on {text.counted(score.samples, 'sample')} {whose}"
        if self.is_met:
            return f"Met {self.goal.text}: {found}."
        if self.is_at_chance:
            return f"Cannot tell whether any file has {self.goal.text}: the original is at chance."
        nearest = (
            "best" if self.goal.limits_quality and not self.goal.excess_ram(self.best.trial) else "smallest"
        )
        return f"Could not meet {self.goal.text}. The {nearest} that was reached: {found}."
