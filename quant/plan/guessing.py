"""What a draft's layers are likely to be given, without samples. It is measured once, on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from quantscope.quant.calibrate.layer import MatrixLayer, weighted_layers
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.constants import constants_of
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import affordable_kinds, affordable_runs, is_text_transformer

if TYPE_CHECKING:
    from quantscope.quant.calibrate.guess import Guess
    from quantscope.quant.samples.synthetic_pictures import SyntheticPictures


def guessed_moments(draft: Draft) -> Mapping[MatrixLayer, Moments]:
    found = guess(draft)
    return found.moments if found else {}


def guess(draft: Draft) -> Guess | None:
    """None unless the model takes a picture or tokens. A quick draft does without it, and is provisional."""
    if is_text_transformer(draft.statistics):
        is_for_rounding = "FULLY_CONNECTED" in affordable_kinds(draft)
        return _kept(draft, is_for_rounding, partial(_from_tokens, draft, is_for_rounding))
    pictures = draft.statistics.keep(_pictures, partial(_pictures, draft))
    return _kept(draft, None, partial(_from_pictures, draft, pictures)) if pictures else None


def _kept(draft: Draft, key: object, measure: Callable[[], Guess | None]) -> Guess | None:
    if draft.is_quick:
        draft.is_provisional = True
    if draft.is_quick or draft.has_lost_child:
        return None
    from quantscope.quant.runtime.worker import ChildLost  # Other models start sooner.

    try:
        return draft.statistics.keep((guess, key), measure)
    except ChildLost as error:
        draft.has_lost_child = True
        draft.warnings.append(f"Weights are rounded without synthetic inputs, and so less well. {error}")
        return None


def _from_tokens(draft: Draft, is_for_rounding: bool) -> Guess | None:
    from quantscope.quant.calibrate.guess import guess_from_tokens

    return guess_from_tokens(draft.statistics, is_for_rounding, draft.progress)


def _pictures(draft: Draft) -> SyntheticPictures | None:
    if not (most := affordable_runs(draft)):
        return None
    from quantscope.quant.samples.synthetic_pictures import SyntheticPictures

    return SyntheticPictures.for_model(draft.model, most)


def _from_pictures(draft: Draft, pictures: SyntheticPictures) -> Guess | None:
    from quantscope.quant.calibrate.guess import LeadingLayer, guess_from_pictures

    constants, layers = constants_of(draft.statistics), weighted_layers(draft.model.subgraphs[0].operators)
    lead = next(iter(layers), None)
    if lead is None or not (weight := constants.get(lead.inputs[1]) if lead.inputs[1] else None):
        return None
    bias = constants.get(tensor) if (tensor := bias_of(lead)) else None
    first = LeadingLayer(
        layers[lead], real_values(weight.values), real_values(bias.values).ravel() if bias else 0.0
    )
    return guess_from_pictures(draft.model, pictures, first, list(layers.values()), draft.progress)
