"""A finished search as plain data, with all that the window shows of it."""

from dataclasses import dataclass, fields, replace
from typing import Self

from quantscope.quant.metrics.scoring import Score
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.trials import Trial
from quantscope.schema.errors import QuantscopeError


@dataclass(frozen=True, kw_only=True)
class KeptScore(Score):
    """The metrics are gone, but for their headline figure."""

    headline: str
    value: float | None = None

    def __post_init__(self) -> None:
        if self.samples < 1 or self.loss < 0 or (self.accuracy and self.accuracy.samples < 1):
            raise QuantscopeError('A score needs "samples" of 1 or more, and a "loss" of 0 or more.')

    @classmethod
    def of(cls, score: Score) -> Self:
        plain = {each.name: getattr(score, each.name) for each in fields(Score) if each.compare}
        return cls(**plain, headline=score.text, value=score.fidelity)

    @property
    def fidelity(self) -> float | None:
        return self.value

    @property
    def text(self) -> str:
        return self.headline


@dataclass(frozen=True, kw_only=True)
class KeptPoint:
    size: int
    arena: int = 0
    is_reference: bool = False
    is_best: bool = False
    score: KeptScore
    recipe: Recipe


@dataclass(frozen=True, kw_only=True)
class KeptSearch:
    base: Recipe
    is_met: bool = False
    was_cancelled: bool = False
    is_at_chance: bool = False
    final: KeptScore | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    points: tuple[KeptPoint, ...]

    @classmethod
    def of(cls, tuning: Tuning, base: Recipe) -> Self:
        points = tuple(
            KeptPoint(
                size=point.trial.size,
                arena=point.trial.arena,
                is_reference=point.is_reference,
                is_best=point is tuning.best,
                score=KeptScore.of(point.trial.score),
                recipe=point.trial.recipe,
            )
            for point in tuning.points
        )
        return cls(
            base=base,
            is_met=tuning.is_met,
            was_cancelled=tuning.was_cancelled,
            is_at_chance=tuning.is_at_chance,
            final=KeptScore.of(tuning.final) if tuning.final else None,
            notes=tuple(tuning.notes),
            warnings=tuple(tuning.warnings),
            points=points,
        )

    def tuning(self, goal: Goal) -> Tuning:
        points = [Point(Trial(p.recipe, p.size, p.score, p.arena), p.is_reference) for p in self.points]
        best = next((point for point, kept in zip(points, self.points, strict=True) if kept.is_best), None)
        found = Tuning(goal, points, best, self.is_met, self.final, self.was_cancelled, self.is_at_chance)
        return replace(found, notes=list(self.notes), warnings=list(self.warnings))
