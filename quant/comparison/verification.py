"""What came of verifying an export. Apart from `verify`, so that skipping it loads no runtime code."""

from dataclasses import dataclass
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.metrics.verdict import Grounds, Verdict, unjudged
from quantscope.quant.numerics.error import json_decibels


@dataclass(frozen=True, slots=True)
class Verification:
    verified: bool  # It runs. Whether it is any good is for the verdict to say.
    verdict: Verdict
    reason: str = ""  # why not; or why with only one set of kernels
    sqnr_db: float | None = None  # of the worst output, over both sets of kernels
    warnings: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    samples: int = 0
    synthetic: bool = True
    is_held_out: bool = False  # The samples are the part of calibration's that it set aside.
    skipped: tuple[str, ...] = ()  # sentences on what there was no time for

    @property
    def summary(self) -> str:
        if not self.verified or self.sqnr_db is None:
            return f"Not verified: {self.reason}."
        one = f"{self.kernels[0]} only" if self.reason else self.kernels[0]
        kernels = "with and without XNNPACK" if len(self.kernels) > 1 else one
        samples = text.counted(self.samples, "synthetic sample" if self.synthetic else "sample")
        found = f"It runs in LiteRT {kernels}: worst output {text.decibels(self.sqnr_db)} on {samples}"
        return " ".join((f"{found} ({self.reason})." if self.reason else f"{found}.", *self.skipped))

    def to_json(self) -> dict[str, Any]:
        return {
            "verified": self.verified,
            "reason": self.reason or None,
            "sqnr_db": json_decibels(self.sqnr_db),
            "samples": self.samples,
            "synthetic": self.synthetic,
            "skipped": list(self.skipped),
            "warnings": list(self.warnings),
        }


def not_verified(reason: str, grounds: Grounds, warns: bool = False) -> Verification:
    verdict = unjudged("not-run", f"It was not run, since {reason}.", grounds, warns)
    return Verification(False, verdict, reason, warnings=verdict.warnings, synthetic=grounds.is_synthetic)
