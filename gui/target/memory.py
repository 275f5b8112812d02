"""Whether the result fits a device's flash and RAM, and where in the run its memory goes."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from quantscope.gui.state.device import Memory
from quantscope.gui.state.document import Document
from quantscope.gui.target.memory_plot import MemoryPlot
from quantscope.gui.target.memory_use import MemoryUse
from quantscope.gui.widgets.basic import ElidedLabel, Key, Label
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.gui.widgets.size_field import SizeField
from quantscope.quant.base import text
from quantscope.quant.tuning.goal import parse_size
from quantscope.schema.errors import QuantscopeError

_FIELDS: dict[Memory, tuple[str, str]] = {
    "flash": ("Flash", "What the device can spare for the model's file."),
    "ram": ("RAM", "What the device can spare for Micro's arena."),
}


class MemoryPanel(QWidget):
    answered = Signal()  # `excess` may have changed

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._device = document, document.searches.device
        self._use: MemoryUse | None = None
        self._current: int | None = None
        self.excess: dict[Memory, int] = {}  # bytes over each limit that is not met
        self.fields = {memory: SizeField(*words) for memory, words in _FIELDS.items()}
        self.answers = {memory: ElidedLabel() for memory in _FIELDS}
        self.plot, self.detail, self.alive = MemoryPlot(), ElidedLabel(), ElidedLabel(tone="muted")
        limits = hbox(spacing=6)
        for memory, (title, _) in _FIELDS.items():
            limits.addWidget(Label(title))
            limits.addWidget(self.fields[memory])
            limits.addWidget(self.answers[memory], 1)
            self.fields[memory].textEdited.connect(partial(self._device.type, memory))
        keys = (
            Key("after", "alive", "The tensors and scratch space that each operator needs, in turn."),
            Key("border", "records", "The interpreter's records, and variables."),
            Key("line", "arena", "All that Micro needs, with any holes between tensors.", is_line=True),
            Key("error", "RAM limit", is_line=True),
        )
        parts = limits, hbox(*keys, None, spacing=12), self.plot, self.detail, self.alive
        vbox(*parts, on=self, grows=self.plot, margins=(12, 8, 12, 8), spacing=4)
        self.plot.picked.connect(self._pick)
        self._device.changed.connect(self._show)
        document.selection_changed.connect(self._follow_selection)

    def show_use(self, use: MemoryUse | None) -> None:
        self._use, self._current = use, use.peak if use else None
        self._show()

    def set_current(self, is_current: bool) -> None:
        """The fields stay open, but what is said of an earlier result is grey."""
        for part in (self.plot, self.detail, self.alive, *self.answers.values()):
            part.setEnabled(is_current)

    def _pick(self, place: int) -> None:
        if self._use and (operator := self._use.operator(place)):
            self._document.select(operator)
        self._current = place  # An added conversion selects its neighbour, but is still the one described.
        self._show()

    def _follow_selection(self) -> None:
        if self._use and (place := self._use.place_of(self._document.selection)) is not None:
            self._current = place
            self._show()

    def _show(self) -> None:
        use, place, self.excess = self._use, self._current, {}
        self._answer("flash", use.size if use else 0)
        self.plot.show_use(use, self._answer("ram", use.arena.total if use else 0), place)
        title, alive = (use.title(place), use.alive(place)) if use and place is not None else ("", [])
        self.detail.show_text(title)
        self.alive.show_text(text.listed(alive, 3), text.listed(alive, 12))
        self.answered.emit()

    def _answer(self, memory: Memory, needed: int) -> int | None:
        """Says how `needed` compares with what is typed, and returns that limit."""
        typed, answer = self._device.typed[memory], self.answers[memory]
        self.fields[memory].show_text(typed)
        try:
            limit = parse_size(typed) if typed.strip() else None
        except QuantscopeError as error:
            answer.set_tone("warning")
            answer.show_text("Not a size", text.plain(str(error)))
            return None
        exact = f"It needs {needed:,} bytes."
        if limit is None:
            answer.set_tone("muted")
            answer.show_text(f"needs {text.size(needed)}", exact)
        elif needed <= limit:
            answer.set_tone("accent")
            answer.show_text(f"✓ fits: {text.size(needed)}, {text.size(limit - needed)} spare", exact)
        else:
            self.excess[memory] = needed - limit
            answer.set_tone("error")
            answer.show_text(
                f"✗ {text.size(needed)}, {text.size(needed - limit)} over",
                f"{exact} Tune can search for a file that fits.",
            )
        return limit
