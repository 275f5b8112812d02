"""The colour and line of each role. Colour never tells them apart alone."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from quantscope.gui.widgets import theme
from quantscope.quant.views.parts import Colour, Role

# Pictures look the same in both themes, so what is drawn on them does too.
_ON_PICTURES: dict[Role, str] = {
    "before": "#56b4e9",
    "after": "#f0ad26",
    "lost": "#ff5a4e",
    "new": "#2fd0a0",
    "moved": "#f0e442",
}


def on_picture(role: Role | Colour) -> QColor:
    return QColor(_ON_PICTURES[role]) if isinstance(role, str) else QColor(*role)


def on_canvas(role: Role) -> QColor:
    colours = theme.current()
    return {"before": colours.before, "after": colours.after, "lost": colours.error}.get(role, colours.accent)


def line_of(role: Role) -> Qt.PenStyle:
    return Qt.PenStyle.DashLine if role == "lost" else Qt.PenStyle.SolidLine
