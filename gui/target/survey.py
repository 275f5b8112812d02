"""The result and the opened file against every target, a column for each."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QHeaderView

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip
from quantscope.gui.widgets.tables import ALIGNMENT, COLOUR, DISPLAY, ROOT, TIP, Index, Table
from quantscope.quant.base import text
from quantscope.quant.targets.check import summarized
from quantscope.quant.targets.survey import Standing
from quantscope.quant.targets.target import Target

# A sign and a tone for each effect, so that colour is never alone.
_LOOKS = {"": ("✓", "accent"), "cpu": ("◐", "warning"), "refused": ("✕", "error"), "wrong": ("✕", "error")}
_MOST_CAUSES = 4


class _Standings(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.files: Sequence[str] = ()
        self.standings: Sequence[Standing] = ()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.files)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.standings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        if role != DISPLAY:
            return None
        if orientation is Qt.Orientation.Vertical:
            return self.files[section]
        return self.standings[section].label.replace(" ", "\n", 1)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        fitness = self.standings[index.column()].files[index.row()]
        sign, tone = _LOOKS[fitness.effect]
        if role == DISPLAY:
            return f"{sign} {fitness.text}"
        if role == TIP:
            causes = [text.plain(cause) for cause in summarized(fitness.findings)[:_MOST_CAUSES]]
            return tip(*causes or ["No known problem."])
        if role == COLOUR:
            return getattr(theme.current(), tone)
        return Qt.AlignmentFlag.AlignCenter if role == ALIGNMENT else None


class SurveyTable(Table):
    picked = Signal(object)  # a Target

    def __init__(self) -> None:
        super().__init__("All targets")
        self._model = _Standings(self)
        self.setModel(self._model)
        self.setAlternatingRowColors(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectColumns)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setCornerButtonEnabled(False)
        self.setStyleSheet("QTableCornerButton::section { background: transparent; border: none }")
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionsClickable(False)
        self.verticalHeader().show()
        self.selectionModel().currentColumnChanged.connect(self._pick)
        self._marked: Target | None = None

    def show_standings(
        self, files: Sequence[str], standings: Sequence[Standing], marked: Target | None
    ) -> None:
        self._model.beginResetModel()
        self._model.files, self._model.standings, self._marked = files, standings, marked
        self._model.endResetModel()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + self.verticalHeader().length())
        self.setVisible(bool(standings))
        for column, standing in enumerate(standings):
            if marked in standing.targets:
                self.setCurrentIndex(self._model.index(0, column))

    def _pick(self, index: Index) -> None:
        if index.isValid() and self._marked not in (targets := self._model.standings[index.column()].targets):
            self._marked = targets[0]
            self.picked.emit(targets[0])
