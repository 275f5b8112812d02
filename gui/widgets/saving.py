"""The menu that copies or saves any `Table` and any `Graphic`. Imported when it is first opened."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import Graphic
from quantscope.gui.widgets.snapshots import as_image, as_png, as_svg
from quantscope.gui.widgets.table_text import table_text
from quantscope.gui.widgets.tables import Table
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.output import staged


def pop_up(widget: Table | Graphic, at: QPoint) -> None:
    menu = QMenu(widget)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    fill(menu, widget)
    menu.popup(at)


def fill(menu: QMenu, widget: Table | Graphic) -> None:
    """A widget with a menu of its own calls this to add these entries."""
    clipboard = QGuiApplication.clipboard()
    acts: dict[str, Callable[[], object]]
    if isinstance(widget, Table):
        acts = {
            "&Copy as CSV": partial(_copy, widget, ","),
            "Copy for a S&preadsheet": partial(_copy, widget, "\t"),
            "&Save as CSV…": partial(_save, widget, ".csv", partial(_as_csv, widget)),
        }
    else:
        acts = {
            "&Copy Picture": lambda: clipboard.setImage(as_image(widget)),
            "Save as &PNG…": partial(_save, widget, ".png", partial(as_png, widget)),
            "Save as &SVG…": partial(_save, widget, ".svg", partial(as_svg, widget)),
        }
    for title, act in acts.items():
        menu.addAction(title, partial(_guarded, widget, act))


def on_show(window: QWidget) -> list[Table | Graphic]:
    found: list[Table | Graphic] = [*window.findChildren(Table), *window.findChildren(Graphic)]
    return [widget for widget in found if widget.isVisible() and widget.width() and widget.height()]


def _guarded(widget: QWidget, act: Callable[[], object]) -> None:
    window = widget.window()  # The widget itself may give way to a newer one while a dialog is open.
    try:
        act()
    except QuantscopeError as error:
        dialogs.warn(window, str(error))


def _copy(table: Table, delimiter: str) -> None:
    if (content := table_text(table, delimiter)) is not None:
        QGuiApplication.clipboard().setText(content)


def _as_csv(table: Table) -> bytes | None:
    content = table_text(table, ",")
    return None if content is None else content.encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def _save(widget: QWidget, suffix: str, make: Callable[[], bytes | None]) -> None:
    """What is on show now is saved, whatever changes while the user chooses a name."""
    if (content := make()) is None:
        return
    stem, kind = "-".join(re.findall(r"\w+", widget.accessibleName().lower())[:6]), suffix[1:].upper()
    proposed = _folder(widget) / f"{stem or 'figure'}{suffix}"
    if path := dialogs.file_to_save(widget.window(), f"Save as {kind}", proposed, f"{kind} (*{suffix})"):
        if path.suffix.lower() != suffix:  # A slip of the mouse must not put a table over a model.
            raise QuantscopeError(f"Cannot save {kind} as {path.name}: use a name that ends in {suffix}.")
        with staged(path) as draft:
            draft.write_bytes(content)


def _folder(widget: QWidget) -> Path:
    """Beside the open model, which the main window knows."""
    while parent := widget.parentWidget():
        widget = parent
    return dialogs.folder_for(Path(opened) if (opened := widget.windowFilePath()) else None)
