"""How much time a measurement may take, where more samples would only make its figure a little surer."""

import time

from quantscope.quant.analysis.cost import macs
from quantscope.schema.model import Model, Operator, ScaleTensors

SECONDS = 20.0  # for one pass over the samples
# LiteRT's own kernel for blockwise weights is a plain loop, some eighty times slower than XNNPACK's.
SLOW_MACS_A_SECOND = 10**8


class Budget:
    """In the child. It counts processor time, so that a busy machine measures as much as an idle one."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._started = self._asked = time.process_time()

    def is_spent(self) -> bool:
        """Ask after each step. It is spent when one more step like the last would not fit."""
        last, self._asked = self._asked, time.process_time()
        return self._seconds is not None and 2 * self._asked - last - self._started >= self._seconds


def slow_layers(model: Model) -> list[Operator]:
    """The dense layers with blockwise weights."""
    return [
        operator
        for operator in model.operators()
        if operator.kind == "FULLY_CONNECTED"
        and (weight := operator.input(1))
        and weight.quantization
        and isinstance(details := weight.quantization.details, ScaleTensors)
        and details.kind == "blockwise"
    ]


def slow_seconds(model: Model) -> float:
    """Roughly what those layers take without XNNPACK, to run once each."""
    return sum(map(macs, slow_layers(model))) / SLOW_MACS_A_SECOND
