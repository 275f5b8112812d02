"""A table as delimited text, in which no cell becomes a formula."""

import csv
import io
import re

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressDialog

from quantscope.gui.widgets.tables import Table
from quantscope.quant.base import text
from quantscope.schema.errors import QuantscopeError

_ROWS_AT_ONCE, _PATIENCE_MS = 500, 300
# A figure, perhaps with its unit. It may start with a sign, and is no formula for that.
_FIGURE = re.compile(r"[-+−]?(\d[\d,]*(\.\d*)?(e[-+]?\d+)?|inf)(%|×| (dB|[kMG]?B|[µm]?s|[kMG]|points))?")
_FORMULA = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def table_text(table: Table, delimiter: str) -> str | None:
    """Every row, in the order shown, and every column that has any text. None if the user cancels."""
    if (rows := _rows(table)) is None:
        return None
    columns = [n for n in range(len(rows[0])) if any(row[n] for row in rows[1:] or rows)]
    content = io.StringIO()
    # All in quotes, so that a spreadsheet which splits at semicolons finds no new cell within one.
    writer = csv.writer(content, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerows([_inert(row[n]) for n in columns] for row in rows)
    return content.getvalue()


def _inert(cell: str) -> str:
    if _FIGURE.fullmatch(cell):
        return cell.replace("−", "-")
    cell = text.plain(cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _rows(table: Table) -> list[list[str]] | None:
    """The headings first. Cells are worded from the window's state, so this cannot move to a thread."""
    model, rows, resets = table.model(), [[each.replace("\n", " ") for each in table.headings()]], []
    count = model.rowCount()
    waiting = QProgressDialog("Reading the table…", "Cancel", 0, count, table.window())
    waiting.setWindowModality(Qt.WindowModality.WindowModal)  # Its `setValue` then keeps the window alive.
    waiting.setMinimumDuration(_PATIENCE_MS)
    model.modelReset.connect(note_reset := lambda: resets.append(True))
    try:
        for start in range(0, count, _ROWS_AT_ONCE):
            waiting.setValue(start)
            if waiting.wasCanceled():
                return None
            if resets:
                raise QuantscopeError("The table changed while it was being read. Try again.")
            rows += map(table.row_text, range(start, min(count, start + _ROWS_AT_ONCE)))
        return rows
    finally:
        model.modelReset.disconnect(note_reset)
        waiting.reset()
        waiting.deleteLater()
