"""How long work reports on itself and learns that it should stop."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

_Result = TypeVar("_Result")


class Cancelled(Exception):
    """The user stopped the work. Not an error: nothing needs saying."""


@dataclass(frozen=True)
class Progress:
    on_report: Callable[[str, float], None] = lambda _activity, _fraction: None
    is_cancelled: Callable[[], bool] = lambda: False

    def check(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    def report(self, activity: str, fraction: float) -> None:
        """Says how far `activity` is, from 0 to 1. Raises Cancelled if the work should stop."""
        self.check()
        self.on_report(activity, fraction)

    def quiet(self) -> "Progress":
        """For a small step of a larger activity: can be cancelled, but does not report."""
        return Progress(is_cancelled=self.is_cancelled)

    def part(self, start: float, stop: float) -> "Progress":
        """For a stage that fills this span of the whole."""
        return Progress(
            lambda activity, fraction: self.on_report(activity, start + (stop - start) * fraction),
            self.is_cancelled,
        )

    def steady(self, share: float) -> "Progress":
        """For work of many activities, whose number is not known: each fills `share` of what is left."""
        start, last = 0.0, ("", 0.0)

        def report(activity: str, fraction: float) -> None:
            nonlocal start, last
            if last[0] and (activity != last[0] or fraction < last[1]):
                start += (1 - start) * share * last[1]
            last = activity, fraction
            self.on_report(activity, start + (1 - start) * share * fraction)

        return Progress(report, self.is_cancelled)


SILENT = Progress()


def time_left(seconds: float, fraction: float) -> str:
    """After `seconds` of work, in round figures, since it is a guess. Empty while it is too soon to say."""
    if seconds < 2 or not 0.03 < fraction < 1:
        return ""
    left = seconds * (1 - fraction) / fraction
    return f"about {5 * math.ceil(left / 5)} s left" if left <= 55 else f"about {round(left / 60)} min left"


def result_of(future: "Future[_Result]") -> _Result:
    """Waits in short steps, since on Windows Ctrl-C does not interrupt a wait for a lock."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(0.1)
    return future.result()
