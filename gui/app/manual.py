"""The manual, in a window of its own. Its pages come with the program, so nothing is fetched."""

import re
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, QUrl
from PySide6.QtGui import QKeySequence, QShortcut, QTextBlock, QTextCursor, QTextFrameFormat, QTextTable
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from quantscope import resources
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import FilterBox, rule
from quantscope.gui.widgets.layouts import hbox, vbox

# The pages lie beside the resources, both in a checkout and in an installed package.
FOLDER = Path(resources.__file__).resolve().parent.parent / "docs"
_FIRST = "window.md"


class Manual(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Quantscope Manual")
        self.resize(parent.size() * 0.85)
        paths = sorted(FOLDER.glob("*.md"), key=lambda path: (path.name != _FIRST, path.name))
        self._pages = {path: path.read_text(encoding="utf-8") for path in paths}
        self._shown = ""
        self.filter, self.contents, self.page = FilterBox("Find in the manual"), QListWidget(), QTextBrowser()
        self.contents.setAccessibleName("Pages")
        self.contents.setFrameShape(QListWidget.Shape.NoFrame)
        self.contents.setSpacing(2)
        self.contents.addItems([content.partition("\n")[0].lstrip("# ") for content in self._pages.values()])
        self.contents.setFixedWidth(self.contents.sizeHintForColumn(0) + 24)
        self.page.setAccessibleName("Page")
        self.page.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.page.setOpenLinks(False)
        side, line = vbox(self.filter, self.contents, margins=(8, 8, 8, 8), spacing=8), rule()
        line.setMaximumHeight(2**16)
        line.setFixedWidth(1)
        hbox(side, line, self.page, on=self, grows=self.page)

        self.contents.currentRowChanged.connect(self._show_page)
        self.page.anchorClicked.connect(self.follow)
        self.filter.textChanged.connect(self._filter)
        self.filter.returnPressed.connect(self._find_next)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.filter.setFocus)
        self.contents.setCurrentRow(0)
        if not paths:
            self.page.setPlainText(f"The manual's pages are missing from {FOLDER}.")

    def follow(self, link: QUrl) -> None:
        """Only to a page of the manual, or to a heading on one."""
        names = [path.name for path in self._pages]
        if not link.isRelative() or (link.path() and link.path() not in names):
            return
        if link.path():
            self.contents.setCurrentRow(names.index(link.path()))
        for block in self._blocks():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == link.fragment():
                top = self.page.document().documentLayout().blockBoundingRect(block).top()
                return self.page.verticalScrollBar().setValue(round(top))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange and self._shown:
            scrolled = self.page.verticalScrollBar().value()
            self._show_page(self.contents.currentRow())
            self.page.verticalScrollBar().setValue(scrolled)
        super().changeEvent(event)

    def _show_page(self, row: int) -> None:
        if row >= 0:
            self._shown = list(self._pages.values())[row]
            self.page.setMarkdown(self._shown)
            self._restyle()
            self._find_next()

    def _restyle(self) -> None:
        """Qt sets Markdown with no room above headings, and with heavy rules in tables."""
        document = self.page.document()
        edit = QTextCursor(document)
        edit.beginEditBlock()
        document.setDocumentMargin(20)
        for block in self._blocks():
            if (shape := block.blockFormat()).headingLevel():
                shape.setTopMargin(18)
                shape.setBottomMargin(6)
                QTextCursor(block).setBlockFormat(shape)
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                lines = table.format()
                lines.setBorder(1)
                lines.setBorderCollapse(True)
                lines.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
                lines.setBorderBrush(theme.current().border)
                lines.setCellPadding(5)
                lines.setTopMargin(8)
                lines.setBottomMargin(8)
                table.setFormat(lines)
        edit.endEditBlock()

    def _blocks(self) -> Iterator[QTextBlock]:
        block = self.page.document().begin()
        while block.isValid():
            yield block
            block = block.next()

    def _filter(self, typed: str) -> None:
        holds = [typed.casefold() in content.casefold() for content in self._pages.values()]
        for row, is_held in enumerate(holds):
            self.contents.setRowHidden(row, not is_held)
        if any(holds) and not holds[self.contents.currentRow()]:
            return self.contents.setCurrentRow(holds.index(True))
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
        self._find_next()

    def _find_next(self) -> None:
        if (typed := self.filter.text()) and not self.page.find(typed):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(typed)
