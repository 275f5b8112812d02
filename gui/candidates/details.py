"""What one candidate is, or how two differ."""

from collections.abc import Iterator, Sequence

from PySide6.QtWidgets import QHeaderView, QPushButton, QWidget

from quantscope.gui.candidates.columns import Row
from quantscope.gui.state.document import Document
from quantscope.gui.state.options import OPTIONS
from quantscope.gui.state.pairings import Pairings
from quantscope.gui.widgets.basic import ElidedLabel, Label, Tone, for_the_window, tip
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.project.project import Candidate
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.recipe.wording import Difference, differences
from quantscope.quant.report.wording import percent_text, ratio_text

_LONGEST_REMARK = 300


class Details(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.pairings = Pairings(document)
        self._selected: Sequence[Row] = ()
        self.lines: list[Sequence[str]] = []
        self.title, self.words = ElidedLabel(bold=True), Label(wraps=True)
        self.run, self.table = QPushButton("Run both", flat=True), Table("Settings and differences")
        self._rows = TextRows((), 3, self)
        self.table.setModel(self._rows)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setSectionsClickable(False)
        head = vbox(
            hbox(self.title, self.run, grows=self.title), self.words, margins=(12, 8, 12, 6), spacing=3
        )
        vbox(head, self.table, None, on=self).setStretch(1, 100)
        self.run.clicked.connect(self.pairings.run)
        self.pairings.changed.connect(self._show)
        self._show()

    def show_rows(self, selected: Sequence[Row]) -> None:
        if selected != self._selected:
            self._selected = selected
            self.pairings.choose(tuple(row.candidate for row in selected) if len(selected) == 2 else ())
            self._show()

    def _show(self) -> None:
        selected, pairings = self._selected, self.pairings
        self.run.setVisible(len(selected) == 2 and not (pairings.result or pairings.job.is_running))
        if len(selected) == 1:
            self._show_one(selected[0])
        elif len(selected) == 2:
            self._show_two(selected[0].candidate, selected[1].candidate)
        else:
            title = f"{len(selected)} selected" if selected else "Nothing selected"
            self._say(title, "Click one to switch to it. Ctrl-click a second to compare the two.", "muted")
            self._list((), [])

    def _show_one(self, row: Row) -> None:
        candidate, figures = row.candidate, row.candidate.figures
        verdict = figures.verdict if figures else "It has not been measured."
        said = "Measuring…" if row.is_awaited else row.failure or f"{row.staleness} {verdict}".strip()
        tone: Tone = "error" if row.failure else "warning" if row.staleness else "text"
        self._say(candidate.name, said, tone)
        if not candidate.recipe:
            return self._list(("Setting", "Value"), [("File", str(candidate.file))])
        usual = Recipe(mode=candidate.recipe.mode)
        lines: list[Sequence[str]] = [("Mode", candidate.recipe.mode)]
        lines += [(each.subject, each.second) for each in _titled(differences(usual, candidate.recipe))]
        self._list(("Setting", "Value"), [*(("Does not fit", rule.why) for rule in candidate.unfit), *lines])

    def _show_two(self, first: Candidate, second: Candidate) -> None:
        result, failure = self.pairings.result, self.pairings.failure
        found = result.comparison if result else None
        idle = (
            "LiteRT does not run frozen graphs." if result else "They have not been run against each other."
        )
        waiting = "Running one against the other…" if self.pairings.job.is_running else idle
        title = f"{second.name} against {first.name}"
        self._say(title, _summary(found) if found else failure or waiting, "error" if failure else "text")
        lines: list[Sequence[str]] = list(_measured(found)) if found else []
        if first.recipe and second.recipe:
            lines += _titled(differences(first.recipe, second.recipe))
        else:
            lines.append(
                ("Made from", *(each.file.name if each.file else "a recipe" for each in (first, second)))
            )
        lines += [(f"Stores {each.subject}", *each[1:]) for each in result.weights] if result else []
        lines += _disputed(found) if found else ()
        self._list(("Difference", text.elided(first.name, 20), text.elided(second.name, 20)), lines)

    def _say(self, title: str, words: str, tone: Tone) -> None:
        self.title.show_text(text.plain(title))
        self.words.setText(text.elided(for_the_window(words), _LONGEST_REMARK))
        self.words.setToolTip(tip(for_the_window(words)))
        self.words.set_tone(tone)

    def _list(self, titles: Sequence[str], lines: list[Sequence[str]]) -> None:
        self.lines = lines
        self._rows.show(len(lines), lambda row, column: lines[row][column], titles)
        self.table.setVisible(bool(lines))


def _titled(found: list[Difference]) -> list[Difference]:
    return [
        each._replace(subject=OPTIONS[each.subject].title) if each.subject in OPTIONS else each
        for each in found
    ]


def _summary(found: Comparison) -> str:
    figure = None if found.synthetic else found.verdict.figure
    samples = text.counted(found.samples, "synthetic sample" if found.synthetic else "sample")
    figures = ", ".join(filter(None, [figure.short_text if figure else "", ratio_text(found.sqnr_db)]))
    said = f"Between the two: {figures}, on {samples}."
    if accuracy := found.accuracy:
        least, most = accuracy.drop_interval
        chance = ", which is within chance" if least <= 0 <= most else ""
        said += (
            f" It loses {text.counted(accuracy.lost, 'right answer')} and gains {accuracy.gained:,}{chance}."
        )
    return said


def _measured(found: Comparison) -> Iterator[Difference]:
    """From the one run, in which they took turns."""
    first, second = found.original, found.quantized
    yield Difference("Bytes", f"{first.size:,}", f"{second.size:,}")
    if accuracy := found.accuracy:
        yield Difference("Accuracy", percent_text(accuracy.original), percent_text(accuracy.quantized))
    yield Difference("Latency", first.latency.text, second.latency.text)


def _disputed(found: Comparison) -> Iterator[Difference]:
    for sample in () if found.synthetic else found.changed:
        if sample.original != sample.quantized:
            truth = "" if sample.label is None else f" (label {sample.label})"
            yield Difference(f"{sample.name}{truth}", sample.original or "", sample.quantized or "")
