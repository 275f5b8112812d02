"""Figures that are measured once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

_Figure = TypeVar("_Figure")
ENTRY_BYTES = 2**11  # roughly, a small figure with its key


class Memory:
    """Threads may share it: at worst two of them measure the same thing."""

    def __init__(self, budget: int) -> None:
        self.budget, self.used = budget, 0
        self._kept: dict[Hashable, Any] = {}
        self._recent: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept or key in self._recent

    def keep(self, key: Hashable, measure: Callable[[], _Figure]) -> _Figure:
        """For figures that no choice of the user multiplies. They are never dropped."""
        return cast(_Figure, self._kept[key] if key in self._kept else self._kept.setdefault(key, measure()))

    def remember(self, key: Hashable, measure: Callable[[], _Figure], nbytes: int = 0) -> _Figure:
        """Beyond the budget, the figure that was used longest ago is dropped."""
        with self._lock:
            if found := self._recent.get(key):
                self._recent.move_to_end(key)
                return cast(_Figure, found[0])
        measured = measure(), nbytes + ENTRY_BYTES
        with self._lock:
            found = self._recent.setdefault(key, measured)
            self.used += found[1] if found is measured else 0
            while self.used > self.budget and len(self._recent) > 1:
                self.used -= self._recent.popitem(last=False)[1][1]
        return cast(_Figure, found[0])
