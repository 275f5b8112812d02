"""All of the recipe's rules with what each matches, and what a pattern would match."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.document import Document
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.recipe.patterns import matched_layers
from quantscope.quant.recipe.recipe import (
    RULE_KINDS,
    CustomOp,
    OperatorRule,
    PatternRule,
    Recipe,
    RecipeError,
    Rule,
    all_rules,
)
from quantscope.quant.recipe.wording import rule_key
from quantscope.schema.model import Model, Operator, Tensor


class Listed(NamedTuple):
    rule: Rule
    parts: Sequence[Tensor | Operator]
    overridden: int = 0  # of its parts, by a later pattern or by their own rules
    is_provisional: bool = False  # `auto` added it, so it is in the result but not in the recipe


class RuleList(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._listing, self._counting = document, document.jobs.add(), document.jobs.add()
        self.rows: list[Listed] = []
        self._is_following = False
        document.model_changed.connect(partial(self._take, []))
        document.model_changed.connect(self._counting.drop)
        for signal in (document.recipe_changed, document.preview_changed):
            signal.connect(self._list)

    def follow(self, is_wanted: bool) -> None:
        self._is_following = is_wanted
        self._list()

    def count(
        self,
        rule: PatternRule,
        then: Callable[[list[Operator]], object],
        failed: Callable[[Exception], object],
    ) -> None:
        if model := self._document.model:
            recipe = self._document.recipe
            self._counting.start(lambda _: list(matched_layers(model, recipe, rule)), then, failed)

    def stop_counting(self) -> None:
        self._counting.drop()

    def remove(self, rows: Sequence[Listed]) -> None:
        """`auto` would put its own rule back, so to remove one settles all that it chose."""
        document, preview = self._document, self._document.current_preview
        recipe = (
            preview.plan.recipe if preview and any(row.is_provisional for row in rows) else document.recipe
        )
        unwanted = {_identity(row.rule) for row in rows}
        kept: dict[str, Any] = {
            name: tuple(rule for rule in getattr(recipe, name) if _identity(rule) not in unwanted)
            for name in RULE_KINDS
        }
        document.set_recipe(replace(recipe, **kept), f"Remove {text.counted(len(rows), 'rule')}")

    def put(self, rule: PatternRule, instead_of: PatternRule | None = None) -> None:
        """A new one goes last, and so wins."""
        patterns = [each for each in self._document.recipe.patterns if each != rule or each == instead_of]
        if instead_of in patterns:
            patterns[patterns.index(instead_of)] = rule
        else:
            patterns.append(rule)
        self._set(patterns, "Change a rule" if instead_of else "Add a rule")

    def move(self, rule: PatternRule, step: int) -> None:
        patterns = list(self._document.recipe.patterns)
        if rule in patterns:
            place = patterns.index(rule)
            patterns.insert(max(0, place + step), patterns.pop(place))
            self._set(patterns, "Move a rule")

    def _set(self, patterns: list[PatternRule], step: str) -> None:
        self._document.set_recipe(replace(self._document.recipe, patterns=tuple(patterns)), step)

    def _list(self) -> None:
        document, preview = self._document, self._document.current_preview
        if document.model and self._is_following:
            work = partial(_listed, document.model, document.recipe, preview.plan.recipe if preview else None)
            self._listing.start(work, self._take)
        else:
            self._listing.drop()

    def _take(self, rows: list[Listed]) -> None:
        self.rows = rows
        self.changed.emit()


def _identity(rule: Rule) -> object:
    return rule if isinstance(rule, PatternRule) else rule_key(rule)


def _listed(model: Model, recipe: Recipe, settled: Recipe | None, progress: Progress) -> list[Listed]:
    own = all_rules(recipe)
    known = set(own)
    added = [
        r for r in all_rules(settled or recipe) if getattr(r, "author", None) == "auto" and r not in known
    ]
    taken = {part for rule in recipe.operators for part in _parts(model, recipe, rule)}
    rows = []
    for rule in reversed([*own, *added]):
        progress.check()
        parts = _parts(model, recipe, rule)
        is_pattern = isinstance(rule, PatternRule)
        rows.append(Listed(rule, parts, len(taken.intersection(parts)) * is_pattern, rule not in known))
        taken.update(parts if is_pattern else ())
    return rows[::-1]


def _parts(model: Model, recipe: Recipe, rule: Rule) -> Sequence[Tensor | Operator]:
    if isinstance(rule, PatternRule):
        try:
            return list(matched_layers(model, recipe, rule))
        except RecipeError:  # The preview says why, and the rule must be listed so that it can be removed.
            return []
    if isinstance(rule, CustomOp):
        return [each for each in model.operators() if each.kind == "CUSTOM" and each.custom_code == rule.name]
    if rule.index is None:
        return [tensor for tensor in model.tensors() if rule.is_for(tensor)]
    for subgraph in model.subgraphs[rule.subgraph or 0 :][:1]:
        return (subgraph.operators if isinstance(rule, OperatorRule) else subgraph.tensors)[
            rule.index : rule.index + 1
        ]
    return []
