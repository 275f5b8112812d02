"""Rows, columns, grids and stacks in one call."""

from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QGridLayout,
    QHBoxLayout,
    QLayout,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

Part = QWidget | QLayout | None  # None is spare room
Margins = tuple[int, int, int, int]  # left, top, right, bottom
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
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


def grid_of(on: QWidget | None = None, *, grows: int, spacing: tuple[int, int]) -> QGridLayout:
    """Without margins. The column `grows` takes the spare room; `spacing` is across, then down."""
    grid = QGridLayout(on)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(spacing[0])
    grid.setVerticalSpacing(spacing[1])
    grid.setColumnStretch(grows, 1)
    return grid


def stack(*pages: QWidget) -> QStackedWidget:
    whole = QStackedWidget()
    for page in pages:
        whole.addWidget(page)
    return whole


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
