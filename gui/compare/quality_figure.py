"""Shows the quality figure in the status bar."""

from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.request import MeasurementRequest
from quantscope.gui.widgets.basic import ElidedLabel, Tone, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.report.wording import percent_text, ratio_text, samples_text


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
        if (found := quality.result) and (request := quality.answered):
            if quality.staleness:
                why = "The recipe or the data changed after it was measured."
                return f"{_figure(found, request)} (stale)", "muted", why
            return (_figure(found, request), "warning" if found.warnings else "text", _explanation(found))
        if quality.failure:
            return "Output cannot be measured", "error", quality.failure_text
        if self._document.preview_error:
            return "", "muted", ""
        is_coming = quality.follows or quality.is_running
        return "Measuring the output…" if is_coming else "Output not measured", "muted", ""


def _figure(found: Comparison, request: MeasurementRequest) -> str:
    data = "synthetic inputs" if found.synthetic else text.counted(found.samples, request.noun)
    return f"Output {ratio_text(found.sqnr_db)} on {data}"


def _explanation(found: Comparison) -> str:
    lines = [
        "Signal-to-noise ratio of the recipe's worst output; higher is better.",
        f"On {samples_text(found)}.",
    ]
    if found.synthetic:
        lines.append("Real data may give quite another figure. Add some.")
    elif found.agreement is not None:
        lines.append(f"Top-1 agreement {percent_text(found.agreement)}. The Compare tab uses every sample.")
    return "\n".join([*lines, *found.warnings])
