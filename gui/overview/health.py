"""The card of health findings, each with a way to see it and, where there is one, a remedy."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets import appearance
from quantscope.gui.widgets.basic import ElidedLabel, EmptyState, Label, Level, Scrolling, for_the_window, tip
from quantscope.gui.widgets.cards import Card
from quantscope.gui.widgets.layouts import RIGHT, hbox, stack, vbox
from quantscope.quant.base import text

if TYPE_CHECKING:
    from quantscope.quant.report.health import Finding, Remedy

_CHECKED = "No dead or outlier channels, no extreme values, no duplicates, and no large constant stays float."
_ICON = 16


class HealthCard(Card):
    def __init__(self, document: Document) -> None:
        super().__init__(margin=10)
        self._document, self._overview = document, document.overview
        self.entries: list[Entry] = []
        self.count, self.empty, self._list = ElidedLabel(tone="muted", scale=0.92), EmptyState(), Scrolling()
        self.count.setAlignment(RIGHT)
        self._list.setAccessibleName("Health")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.viewport().setAutoFillBackground(False)
        self._pages = stack(self.empty, self._list)
        self._pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        title = Label("Health", bold=True)
        self.column.addLayout(hbox(title, self.count, grows=self.count, margins=(0, 3, 0, 6), spacing=8))
        self.column.addWidget(self._pages, 1)
        self._overview.health_changed.connect(self._show)
        document.preview_changed.connect(self._ask)
        self._show()

    def showEvent(self, _event: QShowEvent) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible():
            self._overview.check_health()

    def _show(self) -> None:
        findings, failure = self._overview.findings, self._overview.health_failure
        if failure:
            self.empty.say("The weights cannot be read", text.plain(failure))
        else:
            self.empty.say(
                *(("", "Reading the weights…") if findings is None else ("Nothing is amiss", _CHECKED))
            )
        self.entries = [Entry(finding, self._document) for finding in findings or ()]
        self.count.show_text(text.counted(len(findings), "finding") if findings else "")
        page = QWidget()
        page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        vbox(*self.entries, None, on=page, spacing=6)
        if earlier := self._list.takeWidget():
            earlier.setParent(self)
            earlier.deleteLater()
        self._list.setWidget(page)
        page.setAutoFillBackground(False)
        self._pages.setCurrentIndex(int(bool(findings)))


class Entry(QWidget):
    def __init__(self, finding: Finding, document: Document) -> None:
        super().__init__()
        self.finding, worst = finding, finding.symptoms[0]
        self.setAccessibleName(f"{finding.level}: {finding.title}")
        self.title = Label(finding.title, bold=True, wraps=True)
        self.advice = Label(for_the_window(finding.advice), "muted", wraps=True, scale=0.92)
        self.see, self.mend = QPushButton("Show", flat=True), QPushButton(flat=True)
        self.see.setToolTip(tip(text.elided(worst.tensor.label), for_the_window(worst.text)))
        self.see.clicked.connect(lambda: document.overview.show_finding(finding))
        words = vbox(self.title, self.advice, margins=(5, 0, 0, 0), spacing=1)
        vbox(words, hbox(self.see, self.mend, None, spacing=4), on=self, margins=(_ICON + 2, 0, 2, 0))
        self.mend.setVisible(finding.remedy is not None)
        if remedy := finding.remedy:
            self.mend.setText(remedy.label)
            self.mend.setToolTip(tip(remedy.purpose))
            self.mend.clicked.connect(partial(_apply, document, remedy))

    def paintEvent(self, _event: QPaintEvent) -> None:
        level: Level = self.finding.level
        with QPainter(self) as painter:
            appearance.icon(level, appearance.level_colour(level)).paint(painter, QRect(0, 0, _ICON, _ICON))


def _apply(document: Document, remedy: Remedy) -> None:
    document.set_recipe(remedy.applied(document.recipe), remedy.label)
