"""What came of verifying an export. Apart from `verify`, so that skipping it loads no runtime code."""

from dataclasses import dataclass
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.numerics.error import json_decibels


@dataclass(frozen=True, slots=True)
class Verification:
    verified: bool
    reason: str = ""  # why not; or why with only one set of kernels
    sqnr_db: float | None = None  # of the worst output, over both sets of kernels
    warnings: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    samples: int = 0
    synthetic: bool = True

    @property
    def summary(self) -> str:
        if not self.verified or self.sqnr_db is None:
            return f"Not verified: {self.reason}."
        kernels = "with and without XNNPACK" if len(self.kernels) > 1 else f"{self.kernels[0]} only"
        samples = text.counted(self.samples, "synthetic sample" if self.synthetic else "sample")
        found = f"Verified in LiteRT {kernels}: worst output {text.decibels(self.sqnr_db)} on {samples}"
        return f"{found} ({self.reason})." if self.reason else f"{found}."

    def to_json(self) -> dict[str, Any]:
        return {
            "verified": self.verified,
            "reason": self.reason or None,
            "sqnr_db": json_decibels(self.sqnr_db),
            "samples": self.samples,
            "synthetic": self.synthetic,
            "warnings": list(self.warnings),
        }
