"""What Tune is asked for."""

import math
import re
from dataclasses import dataclass

from quantscope.quant.base import text
from quantscope.quant.tuning.trials import Trial
from quantscope.schema.errors import QuantscopeError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_size(typed: str) -> int:
    """Bytes, or a number with a unit: `60kB`, `1.5MiB`."""
    match = re.fullmatch(r"(\d{1,3}(?:,\d{3}){1,5}|\d{0,15}\.?\d{1,15}) *([kmg]i?|)b?", typed.strip().lower())
    # "1,500kB" and "60.000" mean different things in different countries.
    if match and not ("," in match[1] and match[2]) and (match[2] or "." not in match[1]):
        size = round(float(match[1].replace(",", "")) * _UNITS[match[2]])
        if size > 0:
            return size
    raise QuantscopeError(
        f"{typed!r} is not a size. Write whole bytes, or a number with a unit: 60kB, 1.5MiB."
    )


@dataclass(frozen=True)
class Goal:
    """One limit on size or quality, a limit on Micro's arena, or one of each."""

    max_size: int | None = None
    min_sqnr: float | None = None
    max_accuracy_drop: float | None = None  # in percentage points
    min_fidelity: float | None = None  # of the task's headline figure
    max_ram: int | None = None

    def __post_init__(self) -> None:
        limits = [
            limit
            for limit in (self.max_size, self.min_sqnr, self.max_accuracy_drop, self.min_fidelity)
            if limit is not None
        ]
        given = limits if self.max_ram is None else [*limits, self.max_ram]
        if not given or len(limits) > 1 or not all(0 <= limit < math.inf for limit in given):
            raise QuantscopeError(
                "Give one limit, of 0 or more: a size, a fidelity, a signal-to-noise ratio or an "
                "accuracy drop. A limit on RAM may go with it, or stand alone."
            )
        if (self.min_fidelity or 0) > 1:
            raise QuantscopeError(
                "A fidelity is at most 1, which means the same outputs: write 0.98 for 98%."
            )

    @property
    def is_in_percent(self) -> bool:
        """Whether the figure that it limits is a share."""
        return self.max_accuracy_drop is not None or self.min_fidelity is not None

    @property
    def limits_quality(self) -> bool:
        """If so the smallest file that passes is the best, and otherwise the most faithful."""
        return self.is_in_percent or self.min_sqnr is not None

    @property
    def text(self) -> str:
        ram = "" if self.max_ram is None else f"an arena of at most {self.max_ram:,} bytes"
        return " and ".join(filter(None, (self._first_text(), ram)))

    def _first_text(self) -> str:
        if self.max_size is not None:
            return f"at most {self.max_size:,} bytes"
        if self.min_sqnr is not None:
            return f"at least {text.decibels(self.min_sqnr)}"
        if self.min_fidelity is not None:
            return f"a fidelity of at least {self.min_fidelity:g}"
        drop = self.max_accuracy_drop
        return "" if drop is None else f"an accuracy drop of at most {drop:g} point{'s' * (drop != 1)}"

    def excess_ram(self, trial: Trial) -> int:
        return 0 if self.max_ram is None else max(0, trial.arena - self.max_ram)

    def is_met(self, trial: Trial, with_margin: bool = False) -> bool:
        """The margin allows for chance, so that what passes on the search's samples passes on others."""
        score = trial.score
        if self.excess_ram(trial):
            return False
        if not self.limits_quality:
            return self.max_size is None or trial.size <= self.max_size
        if self.min_sqnr is not None:
            return score.sqnr_db >= self.min_sqnr + with_margin * score.chance_db
        if self.min_fidelity is not None:
            figure = score.figure
            if figure is None or figure.value is None:
                return False
            margin = (figure.value - figure.interval[0]) / 4  # half a standard error
            return figure.value - with_margin * margin >= self.min_fidelity
        if (accuracy := score.accuracy) is None:
            return False
        margin = math.sqrt(accuracy.lost + accuracy.gained) / accuracy.samples / 2  # half a standard error
        return 100 * (accuracy.drop + with_margin * margin) <= (self.max_accuracy_drop or 0) + 1e-9
