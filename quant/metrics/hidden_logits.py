"""Logits in an output that is judged by its values.

A long tail of certain rejections makes up nearly all of their variance, so R² stays high when every
decision is lost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.metrics.metric import Metric, bound
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.scores import Scores
from quantscope.quant.metrics.signal import Signal
from quantscope.quant.metrics.values import Columns, Values
from quantscope.schema.dtypes import Array

_LONG_TAIL = 64  # Eight bits hold a shorter one in steps that no decision notices.
_LOPSIDED = 8  # times the reach above zero


@dataclass(frozen=True, kw_only=True, eq=False)
class HiddenLogits(Scores):
    columns: Columns
    chosen: Array  # for each column, whether it counts

    def probabilities(self, values: Array) -> Array:
        return super().probabilities(self.columns.picked(values, self.chosen))

    def logit_places(self) -> tuple[int, ...]:
        """They are only a guess, so their tail has to stay."""
        return ()


def logit_guards(metrics: Sequence[Metric], outputs: Sequence[Observed]) -> Iterator[Metric]:
    by_place = {output.facts.place: output for output in outputs}
    for metric in metrics:
        # A spectrum in decibels is lopsided too.
        if not isinstance(metric, Values) or (isinstance(metric, Signal) and not metric.pixels):
            continue
        output = by_place[metric.places[0]]
        if output.is_ids or output.values.min(initial=0) > -_LONG_TAIL:
            continue
        low, high = metric.columns.extremes(output.values)
        chosen = -low > np.maximum(_LONG_TAIL, _LOPSIDED * high)
        if (high[chosen] > 0).any():
            yield HiddenLogits(
                **bound("it seems to hold logits, of which a few are above 0 and many far below", output),
                are_logits=True,
                is_guard=True,
                columns=metric.columns,
                chosen=chosen,
            )
