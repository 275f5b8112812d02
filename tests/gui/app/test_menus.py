"""Find, the plots' fold, the theme and the manual."""

import json
import re

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QAction, QTextDocument
from PySide6.QtTest import QTest

from quantscope.gui.app.manual import FOLDER
from quantscope.gui.state.settings import Settings
from quantscope.gui.widgets import appearance, theme
from quantscope.gui.widgets.basic import FilterBox


def stored(user):
    return Settings(user.window._settings._path)


@pytest.fixture
def manual(user):
    next(each for each in user.window.findChildren(QAction) if "Manual" in each.text()).trigger()
    return user.window.menus.manual


def test_find_reaches_a_field_in_every_tab(user, cnn):
    window, found = user.window, {}
    for title in window.tabs.titles:
        window.tabs.show_tab(title)
        user.settle()
        window.tree.view.setFocus()
        user.press(Qt.Key.Key_F)
        found[title] = window.focusWidget()
        assert isinstance(found[title], FilterBox) and found[title].isVisible()
    assert found["Graph"] is window.tabs.show_tab("Graph").view.toolbar.search
    assert found["Tensors"] is window.tabs.show_tab("Tensors").filter
    assert found["Tune"] is window.tree.filter


def test_the_filter_key_opens_a_tree_that_was_dragged_shut(user, cnn):
    user.window.tree.parent().moveSplitter(0, 1)
    user.press(Qt.Key.Key_L)
    assert user.window.tree.parent().sizes()[0] > 100 and user.window.tree.filter.hasFocus()


def test_the_graph_takes_the_room_of_folded_plots(user, cnn):
    window, canvas = user.window, user.window.tabs.show_tab("Graph").view.canvas
    user.settle()
    height, plots, rows = canvas.height(), window.plots.height(), window.plots.parent()
    user.click(window.fold)
    assert canvas.height() >= height + plots and stored(user).plots_are_folded
    user.press(Qt.Key.Key_J)
    assert canvas.height() == height and not stored(user).plots_are_folded

    rows.moveSplitter(rows.height(), 1)
    assert window.fold.text() == "Show plots"
    user.click(window.fold)
    assert window.plots.height() == pytest.approx(plots, abs=20)


def test_a_theme_is_applied_and_remembered(user, qapp):
    before = qapp.palette()
    system, light, dark = user.window.menus.themes.actions()
    assert system.isChecked()
    try:
        for action, name, colours in ((dark, "dark", theme.DARK), (light, "light", theme.LIGHT)):
            action.trigger()
            user.settle()
            assert theme.current() is colours and stored(user).theme == name
            assert colours.muted.name() in user.window.styleSheet()
        dark.trigger()
        system.trigger()
        assert theme.current() is theme.LIGHT and stored(user).theme == "system"
    finally:
        appearance.choose_theme("system")
        qapp.setPalette(before)


@pytest.mark.parametrize("more", [{}, {"theme": ["dark"], "plots_folded": "yes"}])
def test_settings_without_a_sound_theme_follow_the_system(tmp_path, more):
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"version": 1, "recent_files": ["a"], **more}))
    settings = Settings(path)
    assert (settings.theme, settings.plots_are_folded) == ("system", False)
    settings.store_theme("dark")
    assert json.loads(path.read_text()) == {"version": 1, "recent_files": ["a"], **more, "theme": "dark"}


def test_the_manual_follows_its_own_links_and_no_others(manual):
    assert manual.isVisible() and manual.page.toPlainText().startswith("The manual")
    manual.page.anchorClicked.emit(QUrl("graph.md#saving-a-picture"))
    assert manual.contents.currentItem().text() == "The graph"
    assert manual.page.verticalScrollBar().value() > manual.page.height()
    for link in ("../README.md", (FOLDER / "window.md").as_uri()):
        manual.page.anchorClicked.emit(QUrl(link))
        assert manual.page.toPlainText().startswith("The graph")


def test_the_manual_shows_every_page_to_its_end(manual):
    titles = [manual.contents.item(row).text() for row in range(manual.contents.count())]
    for path in FOLDER.glob("*.md"):
        content = path.read_text(encoding="utf-8")
        manual.contents.setCurrentRow(titles.index(content.splitlines()[0].removeprefix("# ")))
        assert re.findall(r"^#+ ([\w ]+)", content, re.MULTILINE)[-1] in manual.page.toPlainText()


def test_the_manual_s_pictures_fit_its_width(manual, qtbot):
    manual.page.anchorClicked.emit(QUrl("tutorial.md"))
    for width in (1100, 700):
        manual.resize(width, 600)

        def fits():
            kind = QTextDocument.ResourceType.ImageResource
            shown = manual.page.document().resource(kind, QUrl("pictures/overview.png"))
            assert 0.8 < shown.deviceIndependentSize().width() / manual.page.viewport().width() < 1

        qtbot.waitUntil(fits)


def test_the_manual_can_be_searched(manual):
    QTest.keyClicks(manual.filter, "MINIMAP")
    assert manual.page.textCursor().selectedText().lower() == "minimap"
    assert manual.contents.currentItem().text() == "The graph" and manual.contents.isRowHidden(0)
