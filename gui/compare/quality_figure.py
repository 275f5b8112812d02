"""Shows the verdict in the status bar."""

from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import ElidedLabel, Tone, for_the_window, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.gui.widgets.verdicts import tone_of, verdict_lines, verdict_text
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.report.wording import ratio_text


class QualityFigure(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._quality = document, document.quality
        self.label, self.measure = ElidedLabel(), QPushButton("Measure", flat=True)
        self.label.setAccessibleName("Output quality")
        self.measure.setToolTip(tip("This model is too large or too slow to be run after every change."))
        hbox(self.label, self.measure, on=self, spacing=6)
        self.measure.clicked.connect(self._quality.measure)
        self._quality.changed.connect(self._show)
        document.comparisons.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        quality = self._quality
        words, tone, more = self._wording()
        self.label.show_text(words, more)
        self.label.set_tone(tone)
        self.measure.setVisible(bool(words) and quality.is_due and not quality.follows)
        self.measure.setEnabled(not quality.is_running)

    def _wording(self) -> tuple[str, Tone, str]:
        quality, model = self._quality, self._document.model
        if model is None or model.format != "tflite":
            return "", "muted", ""
        # One file has one headline figure, so the full comparison's replaces the quick one.
        full = None if self._document.comparisons.other else self._document.comparisons.freshest
        if found := full or quality.result:
            if quality.is_interim and not full and not self._document.preview_error:
                return f"{_figure(found)} (so far)", "muted", quality.staleness
            if quality.staleness and not full:
                why = "The recipe or the data changed after it was measured."
                return f"{_figure(found)} (stale)", "muted", why
            tone = "warning" if found.warnings and found.verdict.grade != "poor" else tone_of(found.verdict)
            return _figure(found), tone, _explanation(found, found is quality.result)
        if quality.failure:
            return "Output cannot be measured", "error", quality.failure_text
        if self._document.preview_error:
            return "", "muted", ""
        is_coming = quality.follows or quality.is_running
        return "Measuring the output…" if is_coming else "Output not measured", "muted", ""


def _figure(found: Comparison) -> str:
    grade, figure = found.verdict.grade.capitalize(), found.verdict.figure
    if found.synthetic:
        return f"{grade}: {ratio_text(found.sqnr_db)} on synthetic inputs"
    value = figure.short_text if figure else "nothing to judge by"
    return f"{grade}: {value} on {text.counted(found.samples, 'sample')}"


def _explanation(found: Comparison, is_quick: bool) -> str:
    lines = [verdict_text(found.verdict), *verdict_lines(found.verdict)]
    lines.append(f"The worst output's signal-to-noise ratio is {ratio_text(found.sqnr_db)}.")
    if is_quick and not found.synthetic:
        lines.append("This is a quick look. The Compare tab and the export use every sample.")
    return "\n".join(dict.fromkeys([*lines, *map(for_the_window, found.warnings)]))
