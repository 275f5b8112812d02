"""Carries recipes over to another model, such as the same one retrained."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.project.digests import structure
from quantscope.quant.project.project import Candidate, Project, UnfitRule
from quantscope.quant.recipe.matching import own_rules
from quantscope.quant.recipe.patterns import assign_patterns
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, Rule, TensorRule
from quantscope.quant.recipe.wording import effect_text, subject_text
from quantscope.schema.model import Model, Tensor

_BOUND = ("custom_ops", "tensors", "operators")  # Patterns are bound to no model.
_EARLIER = "made for the earlier model"


def carried_over(project: Project, model: Model) -> tuple[Project, dict[str | None, list[str]]]:
    """The project with its recipes fitted to `model`, and by candidate a sentence on each doubtful rule.

    A rule that does not fit is set aside in its candidate. So that none is lost, the recipe in use becomes
    a candidate if it has such a rule. Otherwise its sentences are under None.
    """
    carrier, before = _Carrier(model), project.model.structure
    candidates = [carrier.candidate(each, before) for each in project.candidates]
    remarks: dict[str | None, list[str]] = {each.name: carrier.remarks(each) for each in candidates}
    chosen, recipe, tune = project.chosen, project.recipe, project.tune
    if recipe:
        name = text.unused(_EARLIER, [each.name for each in candidates])
        present = carrier.candidate(Candidate(name, recipe), before)
        chosen, recipe = (name, None) if present.unfit else (None, present.recipe)
        candidates += [present] * bool(present.unfit)
        remarks[chosen] = carrier.remarks(present)
    if tune and tune.search:
        points = tuple(replace(p, recipe=carrier.if_whole(p.recipe, before)) for p in tune.search.points)
        base = carrier.if_whole(tune.search.base, before)
        tune = replace(tune, search=replace(tune.search, base=base, points=points))
    return replace(project, chosen=chosen, recipe=recipe, candidates=tuple(candidates), tune=tune), remarks


class _Carrier:
    def __init__(self, model: Model) -> None:
        self._model, self._structure = model, structure(model)
        self._named: dict[str, list[Tensor]] = defaultdict(list)
        for tensor in model.tensors():
            self._named[tensor.name].append(tensor)

    def candidate(self, candidate: Candidate, before: str | None) -> Candidate:
        if not candidate.recipe:
            return candidate
        fitting: dict[str, Any] = {name: [] for name in _BOUND}
        unfit = []
        for recipe, made_for in (
            (candidate.recipe, before),
            *((u.recipe, u.structure) for u in candidate.unfit),
        ):
            for name in _BOUND:
                for rule in getattr(recipe, name):
                    try:
                        fitting[name].append(self._fitted(name, rule, made_for))
                    except RecipeError as error:
                        alone: dict[str, Any] = {name: (rule,)}
                        why = f"The rule for {subject_text(rule)} ({effect_text(rule)}) is set aside. {error}"
                        unfit.append(UnfitRule(why, Recipe(**alone), made_for))
        return replace(candidate, recipe=replace(candidate.recipe, **fitting), unfit=tuple(unfit))

    def if_whole(self, recipe: Recipe, before: str | None) -> Recipe:
        carried = self.candidate(Candidate(_EARLIER, recipe), before)
        return carried.recipe if carried.recipe and not carried.unfit else recipe

    def remarks(self, candidate: Candidate) -> list[str]:
        if not (recipe := candidate.recipe):
            return []
        said = [rule.why for rule in candidate.unfit] + assign_patterns(self._model, recipe)[1]
        if fixed := [subject_text(rule) for rule in recipe.tensors if isinstance(rule.range, tuple)]:
            said.append(
                f"Ranges that were chosen for the earlier weights still hold for {text.listed(fixed)}."
            )
        return said

    def _fitted(self, name: str, rule: Rule, made_for: str | None) -> Rule:
        if isinstance(rule, TensorRule):
            return self._tensor_rule(rule, made_for == self._structure)
        # An operator's rule has only its number to go by.
        if (
            isinstance(rule, OperatorRule)
            and made_for
            and made_for.split("-")[0] != self._structure.split("-")[0]
        ):
            raise RecipeError("The model has other operators now, so the number may mean another.")
        alone: dict[str, Any] = {name: (rule,)}
        own_rules(self._model, Recipe(**alone))
        return rule

    def _tensor_rule(self, rule: TensorRule, is_alike: bool) -> TensorRule:
        """In a model of the same structure its place counts, since converters number names anew."""
        graphs, subgraph = self._model.subgraphs, rule.subgraph or 0
        if rule.index is not None and is_alike:
            found = [t for graph in graphs[subgraph : subgraph + 1] for t in graph.tensors[rule.index :][:1]]
        elif rule.name is None:
            raise RecipeError("The model's structure has changed, so the number may mean another.")
        else:
            found = [t for t in self._named.get(rule.name, ()) if rule.subgraph in (None, t.subgraph.index)]
        if len(found) != 1:
            raise RecipeError(
                "Several tensors have that name now." if found else "The model has no such tensor."
            )
        if rule.shape not in (None, found[0].shape):
            raise RecipeError(f"Its shape is now {list(found[0].shape)}, not {list(rule.shape or ())}.")
        if rule.index is None:
            return rule
        name = None if rule.name is None else str(found[0].name)
        return replace(
            rule, subgraph=found[0].subgraph.index or rule.subgraph, index=found[0].index, name=name
        )
