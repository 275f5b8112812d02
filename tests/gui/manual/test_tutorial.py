"""docs/tutorial.md, step by step. Its commands for the terminal run in tests/test_docs.py."""

import re

import numpy as np
import pytest
from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QLabel

from quantscope.gui.app.manual import FOLDER
from quantscope.gui.compare.quality_figure import QualityFigure
from quantscope.resources import SAMPLE_TEST_DATA
from support.driver import cells
from support.litert import accuracy
from support.tune_user import open_tab


class Reader:
    """Holds the window to the page, in the page's order."""

    def __init__(self, user):
        self.user, self.rest = user, " ".join((FOLDER / "tutorial.md").read_text("utf-8").split())

    def reads(self, pattern):
        found = re.search(pattern, self.rest)
        assert found, pattern
        self.rest = self.rest[found.end() :]
        return found[found.lastindex or 0]

    def presses(self, button):
        self.reads(rf"\*\*{re.escape(button.text().strip(' +'))}\*\*")
        self.user.click(button)

    def opens(self, title):
        self.reads(rf"\*\*{title}\*\* tab")
        return open_tab(self.user, title)

    def types(self, field):
        self.user.type(field, self.reads("[Tt]ype `(.+?)`"))

    def sees_the_size(self):
        assert self.user.document.preview.size == pytest.approx(
            1000 * int(self.reads(r"about (\d+) kB")), 0.03
        )

    def sees_the_verdict(self):
        grade, figure = self.reads(r"\*\*(Good|Poor)\*\*"), self.user.window.findChild(QualityFigure)
        self.user.wait(lambda: not self.user.document.quality.is_due)
        assert figure.label.text().startswith(f"{grade}: agreement")


def test_the_tutorial(user, picture, tmp_path, monkeypatch):
    # Windows does not take its documents folder from the environment.
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _kind: str(tmp_path))
    window, document, reader = user.window, user.document, Reader(user)

    reader.presses(window.welcome.sample)
    assert window.status.file_size.text().startswith(reader.reads(r"from (\d+ kB)"))
    reader.sees_the_size()
    reader.sees_the_verdict()
    picture("overview")
    reader.presses(window.menus.switcher.keep)
    window.messages.latest.hide()  # It would be in every later picture.

    reader.opens("Graph")
    user.choose(window.controls.choices["weight_type"], reader.reads(r"\*\*Weight type\*\* to \*\*(\w+)"))
    reader.sees_the_size()
    reader.sees_the_verdict()
    assert document.selection.name == reader.reads("weight, `(.+?)`")
    picture("graph")

    reader.types(window.inspector.ranges.high)
    assert document.tensor_figures.chosen.clipped > 0.5
    reader.sees_the_verdict()
    compare = reader.opens("Compare")
    user.wait(lambda: document.outputs.survey)
    assert any(" became " in label.text() for label in compare.findChildren(QLabel))
    picture("poor")

    reader.presses(compare.diagnose)
    assert document.diagnoses.result.sensitivities[0].layer.lead.outputs[0].name == reader.reads("`(.+?)`")
    picture("diagnose")
    reader.presses(window.menus.toolbar.widgetForAction(window.menus.undo))
    reader.sees_the_verdict()

    tune = reader.opens("Tune")
    reader.types(tune.limit.field)
    assert tune.headline.property("level") == "done"
    picture("tune")
    reader.presses(tune.headline.button)
    reader.presses(window.menus.switcher.keep)

    assert len(cells(reader.opens("Candidates").table)) == 2
    reader.presses(window.menus.export_button)
    message = window.messages.latest
    assert message.text.text().startswith("Good") and reader.reads(r"all (\d+) test") in message.text.text()
    assert message.button.text() == reader.reads(r"\*\*(.+?)\*\*")
    picture("candidates")
    (written,) = tmp_path.rglob("*.tflite")
    with np.load(SAMPLE_TEST_DATA) as data:
        assert written.stat().st_size <= 40_000 and accuracy(written, data["x"], data["y"]) > 0.97
