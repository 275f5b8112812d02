"""A tensor's elements, one to a row. Only one page of them is read at a time."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QSpinBox, QWidget

from quantscope.gui.plots.remarks import measured_remarks
from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import having
from quantscope.gui.widgets.layouts import vbox
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base import text
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

PAGE = 100_000


class ValuesTable(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._figures, self._job = document.tensor_figures, document.jobs.add()
        self._rows = TextRows((), 0, self)
        self._plotted = document.plot_figures
        self._shown: tuple[Tensor, Stored] | None = None
        self.table = Table("Values")
        self.table.setModel(self._rows)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.page = having(QSpinBox(), prefix="Page ", minimum=1, keyboardTracking=False)
        self.page.setAccessibleName("Page of values")
        self.page.valueChanged.connect(self._read)
        vbox(self.table, on=self, spacing=4).addWidget(self.page, alignment=Qt.AlignmentFlag.AlignHCenter)
        document.model_changed.connect(self._forget)

    def obstacle(self) -> tuple[str, str] | None:
        return None

    def caption(self) -> str:
        if not self._shown:
            return ""
        count = self._shown[1].values.stored_size
        if self._plotted.scope:
            return "  ·  ".join([text.counted(count, "value"), *measured_remarks(self._plotted)])
        return f"{count:,} stored, in the file's order"

    def redraw(self) -> None:
        request, stored, earlier = self._figures.request, self._plotted.stored, self._shown
        if not request or not stored or (earlier and stored is earlier[1]):
            return
        self._shown = request.tensor, stored
        pages = -(-stored.values.stored_size // PAGE)
        self.page.setMaximum(pages)
        self.page.setSuffix(f" of {pages:,}")
        self.page.setVisible(pages > 1)
        if not earlier or earlier[0] is not request.tensor:
            self._show_page((), 0, {})
            self.page.setValue(1)
        self._read()

    def _forget(self) -> None:
        self._shown = None
        self._job.drop()

    def _read(self) -> None:
        if not self._shown:
            return
        tensor, stored = self._shown
        tensor = tensor if tensor.data else stored.values
        values, start = stored.values, (self.page.value() - 1) * PAGE
        stop = min(start + PAGE, values.stored_size)
        shape = (values.stored_size,) if values.sparsity or not values.shape else values.shape
        self._job.start(
            lambda _progress: stored.columns(tensor, start, stop),
            partial(self._show_page, shape, start),
        )

    def _show_page(self, shape: tuple[int, ...], start: int, columns: dict[str, Array]) -> None:
        titles = "Index", *columns

        def cell(row: int, column: int) -> str:
            if column == 0:
                return ", ".join(map(str, np.unravel_index(start + row, shape)))
            if not isinstance(value := columns[titles[column]][row], np.floating):
                return str(value)
            return f"{value:.3g}" if titles[column] in ("Error", "Scale") else f"{value:.6g}"

        self._rows.show(min(map(len, columns.values()), default=0), cell, titles)
