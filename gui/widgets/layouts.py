"""Rows and columns in one call."""

from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QVBoxLayout, QWidget

Part = QWidget | QLayout | None  # None is spare room
Margins = tuple[int, int, int, int]  # left, top, right, bottom
_Box = TypeVar("_Box", bound=QBoxLayout)


def hbox(
    *parts: Part,
    on: QWidget | None = None,
    grows: Part = None,
    margins: Margins = (0, 0, 0, 0),
    spacing: int = 0,
) -> QHBoxLayout:
    """The layout of the widget `on`, or else one to nest. The part that `grows` takes the spare room."""
    return _filled(QHBoxLayout(on) if on else QHBoxLayout(), parts, grows, margins, spacing)


def vbox(
    *parts: Part,
    on: QWidget | None = None,
    grows: Part = None,
    margins: Margins = (0, 0, 0, 0),
    spacing: int = 0,
) -> QVBoxLayout:
    return _filled(QVBoxLayout(on) if on else QVBoxLayout(), parts, grows, margins, spacing)


def _filled(box: _Box, parts: Sequence[Part], grows: Part, margins: Margins, spacing: int) -> _Box:
    box.setContentsMargins(*margins)
    box.setSpacing(spacing)
    for part in parts:
        if part is None:
            box.addStretch()
        elif isinstance(part, QLayout):
            box.addLayout(part, int(part is grows))
        else:
            box.addWidget(part, int(part is grows))
    return box
