"""The manual, in a window of its own. Its pages come with the program, so nothing is fetched."""

import re
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QImage,
    QKeySequence,
    QResizeEvent,
    QShortcut,
    QTextBlock,
    QTextCursor,
    QTextFrameFormat,
    QTextTable,
)
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QTextBrowser, QWidget

from quantscope import resources
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import FilterBox, rule, scaled_font
from quantscope.gui.widgets.layouts import hbox, vbox

# The pages lie beside the resources, both in a checkout and in an installed package.
FOLDER = Path(resources.__file__).resolve().parent.parent / "docs"
_INDEX = "index.md"
_MARGIN = 20


def _contents() -> list[Path | str]:
    """The index, and then its headings and pages in its own order."""
    if not (index := FOLDER / _INDEX).exists():
        return []
    entries = re.findall(
        r"^## (.+)|^\| \[.+?\]\((.+?\.md)\)", index.read_text(encoding="utf-8"), re.MULTILINE
    )
    return [index, *(heading or FOLDER / name for heading, name in entries)]


class _Page(QTextBrowser):
    """Shrinks pictures to its width. Qt's own scaling is coarse, and would blur their text."""

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        picture = QImage(str(FOLDER / QUrl(name).path()))
        ratio = self.devicePixelRatioF()
        width = round(min(picture.width(), self.width() - 3 * _MARGIN) * ratio)
        if not picture.isNull():
            picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
            picture.setDevicePixelRatio(ratio)
        return picture


class Manual(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Quantscope Manual")
        self.resize(parent.size() * 0.85)
        self._rows: dict[str, int] = {}  # by file name
        self._pages: dict[int, str] = {}  # by row; a heading has none
        self._resting = QTimer(self, singleShot=True, interval=100)
        self.filter, self.contents, self.page = FilterBox("Find in the manual"), QListWidget(), _Page()
        self.contents.setAccessibleName("Pages")
        self.contents.setFrameShape(QListWidget.Shape.NoFrame)
        self.contents.setSpacing(1)
        self._fill_contents()
        self.contents.setFixedWidth(self.contents.sizeHintForColumn(0) + 32)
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
        self._resting.timeout.connect(self._show_again)
        self.contents.setCurrentRow(0)
        if not self._pages:
            self.page.setPlainText(f"The manual's pages are missing from {FOLDER}.")

    def _fill_contents(self) -> None:
        for row, entry in enumerate(_contents()):
            if isinstance(entry, Path):
                self._rows[entry.name], self._pages[row] = row, entry.read_text(encoding="utf-8")
                self.contents.addItem(self._pages[row].partition("\n")[0].lstrip("# "))
            else:
                heading = QListWidgetItem(entry.upper(), self.contents)
                heading.setFlags(Qt.ItemFlag.NoItemFlags)
                heading.setFont(scaled_font(self.font(), 0.85, bold=True))

    def follow(self, link: QUrl) -> None:
        """Only to a page of the manual, or to a heading on one."""
        if not link.isRelative() or (link.path() and link.path() not in self._rows):
            return
        if link.path():
            self.contents.setCurrentRow(self._rows[link.path()])
        for block in self._blocks():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == link.fragment():
                top = self.page.document().documentLayout().blockBoundingRect(block).top()
                return self.page.verticalScrollBar().setValue(round(top))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange and self._pages:
            self._show_again()
        super().changeEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._resting.start()  # The pictures follow once the size has settled.
        super().resizeEvent(event)

    def _show_again(self) -> None:
        scrolled = self.page.verticalScrollBar().value()
        self._show_page(self.contents.currentRow())
        self.page.verticalScrollBar().setValue(scrolled)

    def _show_page(self, row: int) -> None:
        if row in self._pages:
            self.page.document().clear()  # It would keep the pictures at their earlier size.
            self.page.setMarkdown(self._pages[row])
            self._restyle()
            self._find_next()

    def _restyle(self) -> None:
        """Qt sets Markdown with no room above headings, and with heavy rules in tables."""
        document = self.page.document()
        edit = QTextCursor(document)
        edit.beginEditBlock()
        document.setDocumentMargin(_MARGIN)
        for block in self._blocks():
            if (shape := block.blockFormat()).headingLevel():
                shape.setTopMargin(18)
                shape.setBottomMargin(6)
                QTextCursor(block).setBlockFormat(shape)
            elif shape.nonBreakableLines():  # code, where a long command would run off the page
                shape.setNonBreakableLines(False)
                shape.setLeftMargin(2 * _MARGIN)
                shape.setTextIndent(-_MARGIN)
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
        found = [row for row, content in self._pages.items() if typed.casefold() in content.casefold()]
        for row in range(self.contents.count()):
            self.contents.setRowHidden(row, bool(typed) and row not in found)
        if found and self.contents.currentRow() not in found:
            return self.contents.setCurrentRow(found[0])
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
        self._find_next()

    def _find_next(self) -> None:
        if (typed := self.filter.text()) and not self.page.find(typed):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(typed)
