"""A constant's elements, one to a row. Only one page of them is read at a time."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtWidgets import QHeaderView, QSpinBox, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.tensor_figures import TensorRequest
from quantscope.gui.widgets.basic import ROOT, Index, Table, having
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.distribution import value_columns
from quantscope.schema.dtypes import Array

PAGE = 100_000
_DISPLAY, _ALIGNMENT = int(Qt.ItemDataRole.DisplayRole), int(Qt.ItemDataRole.TextAlignmentRole)
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Rows(QAbstractTableModel):
    _titles: tuple[str, ...] = ()
    _columns: tuple[Array, ...] = ()
    _shape: tuple[int, ...] = ()
    _start = 0

    def show(self, shape: tuple[int, ...], start: int, columns: dict[str, Array]) -> None:
        self.beginResetModel()
        self._titles, self._columns = ("Index", *columns), tuple(columns.values())
        self._shape, self._start = shape, start
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self._columns[0]) if self._columns and not parent.isValid() else 0

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY and orientation is Qt.Orientation.Horizontal:
            return self._titles[section]
        return _RIGHT if role == _ALIGNMENT else None

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role != _DISPLAY:
            return _RIGHT if role == _ALIGNMENT else None
        if index.column() == 0:
            return ", ".join(map(str, np.unravel_index(self._start + index.row(), self._shape)))
        value = self._columns[index.column() - 1][index.row()]
        if not isinstance(value, np.floating):
            return str(value)
        return f"{value:.3g}" if self._titles[index.column()] in ("Error", "Scale") else f"{value:.6g}"


class ValuesTable(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._figures, self._job, self._rows = document.tensor_figures, document.jobs.add(), _Rows(self)
        self._shown: TensorRequest | None = None
        self.table = Table("Values")
        self.table.setModel(self._rows)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.page = having(QSpinBox(), prefix="Page ", minimum=1, keyboardTracking=False)
        self.page.setAccessibleName("Page of values")
        self.page.valueChanged.connect(self._read)
        vbox(self.table, on=self, spacing=4).addWidget(self.page, alignment=Qt.AlignmentFlag.AlignHCenter)
        document.model_changed.connect(self._forget)

    def obstacle(self) -> tuple[str, str] | None:
        if self._figures.request and self._figures.request.activations:
            return "No stored values", "An activation is computed at run time; only its histogram is kept."
        return None

    def caption(self) -> str:
        return f"{self._shown.stored.values.stored_size:,} stored, in the file's order" if self._shown else ""

    def redraw(self) -> None:
        request, earlier = self._figures.request, self._shown
        if not request or request is earlier:
            return
        self._shown = request
        pages = -(-request.stored.values.stored_size // PAGE)
        self.page.setMaximum(pages)
        self.page.setSuffix(f" of {pages:,}")
        self.page.setVisible(pages > 1)
        if not earlier or earlier.tensor is not request.tensor:
            self._rows.show((), 0, {})
            self.page.setValue(1)
        self._read()

    def _forget(self) -> None:
        self._shown = None
        self._job.drop()

    def _read(self) -> None:
        if not (request := self._shown):
            return
        values, start = request.stored.values, (self.page.value() - 1) * PAGE
        stop = min(start + PAGE, values.stored_size)
        shape = (values.stored_size,) if values.sparsity or not values.shape else values.shape
        self._job.start(
            lambda _progress: value_columns(request.tensor, request.stored, start, stop),
            lambda columns: self._rows.show(shape, start, columns),
        )
