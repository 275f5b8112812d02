"""Both models' accuracy on labelled samples."""

import math
from dataclasses import dataclass

from quantscope.quant.metrics.figure import Z, wilson


@dataclass(frozen=True, slots=True)
class Accuracy:
    samples: int
    both_right: int
    lost: int  # right in the original only
    gained: int

    @property
    def original(self) -> float:
        return (self.both_right + self.lost) / self.samples

    @property
    def quantized(self) -> float:
        return (self.both_right + self.gained) / self.samples

    @property
    def drop(self) -> float:
        """As a fraction; negative for a gain."""
        return (self.lost - self.gained) / self.samples

    def interval(self, accuracy: float) -> tuple[float, float]:
        """Wilson's interval, for `original` or `quantized`."""
        return wilson(accuracy, self.samples)

    @property
    def drop_interval(self) -> tuple[float, float]:
        """Agresti and Min's interval for paired results: far tighter, since both saw the same samples."""
        count, change = self.samples + 2, self.lost - self.gained
        half = Z * math.sqrt(self.lost + self.gained + 1 - change**2 / count) / count
        return max(-1.0, change / count - half), min(1.0, change / count + half)
