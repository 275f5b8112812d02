"""A result in one line, with its evidence beneath and room for a button."""

from PySide6.QtWidgets import QFrame, QPushButton

from quantscope.gui.widgets.basic import Label, Level, having
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.base import text
from quantscope.quant.metrics.scoring import Score


def score_text(score: Score) -> str:
    figures = list(dict.fromkeys([score.text, text.decibels(score.sqnr_db)]))
    if accuracy := score.accuracy:
        figures.append(
            f"accuracy {text.share(accuracy.quantized)} (original {text.share(accuracy.original)})"
        )
    return ", ".join(figures)


class Headline(QFrame):
    def __init__(self, button: str = "") -> None:
        super().__init__()
        self.title, self.detail = Label(bold=True, wraps=True, scale=1.1), Label(wraps=True)
        self.button = having(QPushButton(button), objectName="primary")
        words = vbox(self.title, self.detail, spacing=2)
        hbox(words, self.button, on=self, grows=words, margins=(12, 8, 12, 8), spacing=12)
        self.button.hide()
        self.hide()

    def say(self, level: Level, title: str, detail: str) -> None:
        self.title.setText(title)
        self.detail.setText(detail)
        self.detail.setVisible(bool(detail))
        if level != self.property("level"):
            self.setProperty("level", level)
            self.style().polish(self)
        self.show()
