"""Small parts that every panel uses. All of them show their text as text, never as markup."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

from PySide6.QtCore import (
    QEvent,
    QRectF,
    QSize,
    Qt,
    QTimer,
)
from PySide6.QtGui import QColor, QContextMenuEvent, QFont, QGradient, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QGridLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QScrollArea,
    QStackedWidget,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.base import text

if TYPE_CHECKING:
    from quantscope.gui.widgets.tables import Table

_BESIDE_AN_ENTRY = 36  # a combo box's frame, padding and arrow
_Widget = TypeVar("_Widget", bound=QWidget)
Tone = Literal["text", "muted", "warning", "error", "accent"]
Level = Literal["done", "note", "warning", "error"]  # of a message or a headline


def tip(*lines: str) -> str:
    """A tooltip that wraps, and in which markup stays text."""
    shown = "<br>".join(html.escape(line).replace("\n", "<br>") for line in lines if line)
    if not shown:
        return ""
    return f"<p style='white-space:{'pre' if max(map(len, lines)) < 60 else 'pre-wrap'}'>{shown}</p>"


def for_the_window(remark: str) -> str:
    return text.plain(text.without_flags(remark))


def having(widget: _Widget, **properties: object) -> _Widget:
    """Sets Qt properties, of which constructors' type stubs know only a few."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def scaled_font(font: QFont, factor: float = 1, bold: bool = False) -> QFont:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def fill_rounded(painter: QPainter, box: QRectF, fill: QColor | QGradient, radius: float) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(box, radius, radius)


class Label(QLabel):
    """Plain text in one of the theme's tones."""

    def __init__(
        self,
        text: str = "",
        tone: Tone = "text",
        *,
        wraps: bool = False,
        bold: bool = False,
        scale: float = 1,
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setWordWrap(wraps)
        self.tone: Tone = tone
        self.setProperty("tone", tone)
        if bold or scale != 1:
            self.setFont(scaled_font(self.font(), scale, bold))

    def set_tone(self, tone: Tone) -> None:
        if tone != self.tone:
            self.tone = tone
            self.setProperty("tone", tone)
            self.style().polish(self)

    def minimumSizeHint(self) -> QSize:
        # One long word, such as a path, must not force the window wider.
        hint = super().minimumSizeHint()
        return QSize(min(hint.width(), 40), hint.height()) if self.wordWrap() else hint


class ElidedLabel(Label):
    """One line that gives way where it says least, with the whole in its tooltip."""

    def minimumSizeHint(self) -> QSize:
        return QSize(min(24, self.sizeHint().width()), super().minimumSizeHint().height())

    def show_text(self, text: str, more: str = "") -> None:
        self.setText(text)
        self.setToolTip(tip(more or text))

    def paintEvent(self, _event: QPaintEvent) -> None:
        room = self.contentsRect().adjusted(max(self.indent(), 0), 0, 0, 0)
        shown = shortened(self.text(), self.fontMetrics(), room.width() + 1)
        with QPainter(self) as painter:
            painter.setPen(getattr(theme.current(), self.tone if self.isEnabled() else "muted"))
            painter.drawText(room, self.alignment(), shown)


class LegendPart:
    """Marks a widget that goes into the saved picture of the `Graphic` beside it."""


class Key(LegendPart, ElidedLabel):
    """An entry of a legend. `role` names its colour in the theme."""

    def __init__(self, role: str, words: str = "", more: str = "", *, is_line: bool = False) -> None:
        super().__init__(tone="muted", scale=0.92)
        self._role, self._thickness = role, 2.0 if is_line else 9.0
        self.setIndent(14)  # A new style sheet would reset a margin.
        self.show_text(words, more)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            swatch = QRectF(0, (self.height() - self._thickness) / 2, 9, self._thickness)
            fill_rounded(painter, swatch, getattr(theme.current(), self._role), 2)


def enable_entry(box: QComboBox, row: int, is_enabled: bool) -> None:
    """Through the role in which an item keeps its flags.

    PySide 6.8 keeps its wrapper of an item after the list is cleared, and then takes whatever comes to lie at
    that address for the item.
    """
    box.setItemData(row, None if is_enabled else 0, Qt.ItemDataRole.UserRole - 1)


class ElidedComboBox(QComboBox):
    """A long entry gives way in the middle, where Qt would cut it off."""

    def paintEvent(self, event: QPaintEvent) -> None:
        room, metrics = self.width() - _BESIDE_AN_ENTRY, self.fontMetrics()
        if metrics.horizontalAdvance(self.currentText()) <= room:
            return super().paintEvent(event)
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        option.currentText = metrics.elidedText(self.currentText(), Qt.TextElideMode.ElideMiddle, room)
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class Choice(ElidedComboBox):
    """A list of values with labels. `activated` tells of the user's choices alone."""

    def __init__(self, name: str, choices: Iterable[tuple[object, str]] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.set_choices(choices)

    def set_choices(self, choices: Iterable[tuple[object, str]]) -> None:
        self.clear()
        for value, label in choices:
            self.addItem(label, value)

    def show_value(self, value: object, label: str = "") -> None:
        """A value that is not listed, as a recipe file may hold, is added."""
        values = [self.itemData(row) for row in range(self.count())]
        if value not in values:
            self.addItem(label or str(value), value)
        self.setCurrentIndex([*values, value].index(value))

    def set_obstacle(self, value: object, obstacle: str | None, purpose: str = "") -> None:
        """Disables one choice, with the reason in its tooltip."""
        row = self.findData(value)
        enable_entry(self, row, not obstacle)
        self.setItemData(row, tip(obstacle or purpose), Qt.ItemDataRole.ToolTipRole)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling a panel must not edit the recipe


class FilterBox(QLineEdit):
    def __init__(self, purpose: str) -> None:
        super().__init__()
        self.setPlaceholderText(purpose)
        self.setAccessibleName(purpose)
        self.setClearButtonEnabled(True)


class ProgressBar(QProgressBar):
    def __init__(self, name: str, width: int) -> None:
        super().__init__(textVisible=False, maximum=100)
        self.setAccessibleName(name)
        self.setFixedSize(width, 6)

    def show_fraction(self, fraction: float | None, is_endless: bool = False) -> None:
        percent, most = round(100 * (fraction or 0)), 0 if is_endless else 100
        if (percent, most) != (self.value(), self.maximum()):
            # Qt would paint at once, and with the bar whatever else in the window is half changed.
            self.setUpdatesEnabled(False)
            self.setMaximum(most)
            self.setValue(percent)
            self.setUpdatesEnabled(True)


class EmptyState(QWidget):
    """Says why there is nothing to see, and what would change that, if need be with a button."""

    def __init__(self, title: str = "", detail: str = "", button: QWidget | None = None) -> None:
        super().__init__()
        self.title, self.detail = Label(title, bold=True, wraps=True), Label(detail, "muted", wraps=True)
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        foot = hbox(None, button, None, margins=(0, 8, 0, 0)) if button else hbox()
        vbox(None, self.title, self.detail, foot, None, on=self, margins=(32, 8, 32, 8), spacing=6)

    def say(self, title: str, detail: str = "") -> None:
        self.title.setText(title)
        self.detail.setText(detail)


def offer_saving(widget: "Table | Graphic", event: QContextMenuEvent) -> None:
    from quantscope.gui.widgets.saving import pop_up  # kept out of the launch

    pop_up(widget, event.globalPos())


class Graphic(QWidget):
    """A plot or a picture. Being one is all that it takes to be copied, or saved as PNG or SVG."""

    def legend(self) -> list[QWidget]:
        """What lies beside it, and belongs in its picture."""
        parent = self.parentWidget()
        parent = parent.parentWidget() if isinstance(parent, QStackedWidget) else parent
        beside = [part for part in (parent or self).children() if isinstance(part, QWidget)]
        return [part for part in beside if isinstance(part, LegendPart) and part.isVisible()]

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        offer_saving(self, event)


def paint_in_the_next_turn(widget: QWidget) -> None:
    """Making a page and painting it for the first time each take frames. Clicks and keys get in between."""
    widget.setUpdatesEnabled(False)
    QTimer.singleShot(0, widget, lambda: widget.setUpdatesEnabled(True))


def is_theme_change(event: QEvent) -> bool:
    return event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange)


def set_obstacle(control: QWidget, obstacle: str | None, purpose: str = "") -> None:
    """Disables a control that does not apply. Its tooltip says why, or else what it is for."""
    control.setEnabled(not obstacle)
    control.setToolTip(tip(obstacle or purpose))


def rule() -> QFrame:
    line = having(QFrame(), objectName="rule")
    line.setFixedHeight(1)
    return line


class Scrolling(QScrollArea):
    """Scrolls up and down only."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)


class Form(QGridLayout):
    """Labelled controls, whose label column is equally wide in every form."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._labels: dict[QWidget, Label] = {}
        self.setContentsMargins(0, 0, 0, 0)
        self.setHorizontalSpacing(8)
        self.setVerticalSpacing(5)
        self.setColumnStretch(1, 1)

    def add(
        self, title: str, control: QWidget, side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignVCenter
    ) -> ElidedLabel:
        row, label = len(self._labels), ElidedLabel(title, "muted")
        label.setFixedWidth(label.fontMetrics().horizontalAdvance("Activation range") + 2)
        self._labels[control] = label
        self.addWidget(label, row, 0, side)
        self.addWidget(control, row, 1)
        return label

    def set_obstacle(self, control: QWidget, obstacle: str | None, purpose: str = "") -> None:
        for part in (control, self._labels[control]):
            set_obstacle(part, obstacle, purpose)

    def set_shown(self, control: QWidget, is_shown: bool) -> None:
        for part in (control, self._labels[control]):
            part.setVisible(is_shown)


def side_by_side(*parts: QWidget, spacing: int = 6) -> QWidget:
    row = QWidget()
    hbox(*parts, on=row, spacing=spacing)
    return row
