"""The flash and RAM that the user's device has, as typed. The Target and Tune tabs share them."""

from typing import Literal

from PySide6.QtCore import QObject, Signal

Memory = Literal["flash", "ram"]


class Device(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.typed: dict[Memory, str] = {"flash": "", "ram": ""}

    def type(self, memory: Memory, typed: str) -> None:
        if typed != self.typed[memory]:
            self.typed[memory] = typed
            self.changed.emit()

    def set_limit(self, memory: Memory, limit: int | None) -> None:
        self.type(memory, "" if limit is None else str(limit) if limit % 1000 else f"{limit // 1000}kB")
