"""Layer by layer: the chart, the ranking, and the selected layer's activations."""

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QStackedWidget, QWidget

from quantscope.gui.compare.charts import ActivationPlot, LayerChart
from quantscope.gui.compare.rows import NOISE_IS_NOT_HARM, Ratio, RowTable, layer_title
from quantscope.gui.state.comparisons import ComparisonResult
from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import ElidedLabel, EmptyState, Key
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.quant.base import text


class LayersPage(QStackedWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._result: ComparisonResult | None = None  # that is shown
        self._all: ComparisonResult | None = None
        self.all_samples = QPushButton("All samples", flat=True)
        self._is_following = False
        self.chart, self.activations = LayerChart(), ActivationPlot()
        self.table = RowTable("Layers, the noisiest first", ("Noisiest first", "Own", "Accum."))
        self.caption, self.name = ElidedLabel(tone="muted", scale=0.92), ElidedLabel(bold=True, scale=0.92)
        self.unmatched, self.no_layer = EmptyState(), EmptyState()
        self._detail = stack(self.no_layer, self.activations)
        own = Key("after", "own error", "What the layer adds when it is given the original's inputs.")
        total = Key("text", "accumulated", "With the error of every layer before it.", is_line=True)
        below, self._whole = QSplitter(), QSplitter(Qt.Orientation.Vertical)
        below.addWidget(self.table)
        below.addWidget(_headed(self._detail, self.name, Key("before", "before"), Key("after", "after")))
        self._whole.addWidget(_headed(self.chart, self.caption, self.all_samples, own, total))
        self._whole.addWidget(below)
        for splitter in (below, self._whole):
            splitter.setChildrenCollapsible(False)
            splitter.setHandleWidth(1)
            splitter.setSizes([1000, 1000])
        self.addWidget(self._whole)
        self.addWidget(self.unmatched)

        self.chart.picked.connect(self._select)
        self.table.selectionModel().currentRowChanged.connect(self._select_row)
        self.all_samples.clicked.connect(lambda: document.chosen_sample.choose(None))
        document.selection_changed.connect(self._follow_selection)
        document.sample_layers.changed.connect(self._show)

    def showEvent(self, _event: QShowEvent) -> None:
        self._document.sample_layers.watch(True)

    def hideEvent(self, _event: QHideEvent) -> None:
        self._document.sample_layers.watch(False)

    def show_result(self, result: ComparisonResult) -> None:
        self._all = result
        self._show()

    def _show(self) -> None:
        alone, sample = self._document.sample_layers.result, self._document.chosen_sample.sample
        self.all_samples.setVisible(sample is not None)
        if (result := alone or self._all) is None or result is self._result:
            return
        self._result, found = result, result.comparison
        self.setCurrentWidget(self._whole if found.layers else self.unmatched)
        why = (
            "None could be matched and measured in both. The Outputs page compares the whole models.",
            *found.warnings,
        )
        self.unmatched.say("No layers to compare", "\n".join(why))
        data = text.counted(found.layer_samples, "synthetic sample" if found.synthetic else "sample")
        data = text.elided(sample.name, 40) if alone and sample else data
        self.caption.show_text(
            f"{text.counted(len(found.layers), 'layer')} on {data}. Taller is noisier.", NOISE_IS_NOT_HARM
        )
        self.chart.show_layers(found.layers)

        def cells(row: int) -> tuple[str, Ratio, Ratio]:
            layer = found.layers[result.ranking[row]]
            return layer_title(layer), Ratio(layer.own_sqnr_db), Ratio(layer.sqnr_db)

        self.table.show_rows(len(found.layers), cells)
        self._follow_selection()

    def _select_row(self, index: QModelIndex) -> None:
        if self._result and index.isValid() and not self._is_following:
            self._select(self._result.ranking[index.row()])

    def _select(self, place: int) -> None:
        if self._result:
            self._document.select(self._result.operators[place])

    def _follow_selection(self) -> None:
        result, selection = self._result, self._document.selection
        if result is None:
            return
        place = result.place_of(selection)
        self.chart.show_selection(place)
        layer = None if place is None else result.comparison.layers[place]
        self._is_following = True
        if place is None:
            self.table.clearSelection()
        else:
            self.table.selectRow(result.ranking.index(place))
        self._is_following = False
        self.name.show_text(*((layer_title(layer), text.plain(layer.name)) if layer else ("", "")))
        if layer and layer.before:
            self.activations.show_layer(layer)
        elif layer:
            self.no_layer.say("No histogram", "This layer's output holds no finite value.")
        elif selection:
            self.no_layer.say(
                "Not compared", "The selection has no measured match in the other model. Click a bar instead."
            )
        else:
            self.no_layer.say("No layer selected", "Click a bar to see its output before and after.")
        self._detail.setCurrentWidget(self.activations if layer and layer.before else self.no_layer)


def _headed(body: QWidget, title: QWidget, *keys: QWidget) -> QWidget:
    whole = QWidget()
    for key in keys:
        key.setFixedWidth(key.sizeHint().width())
    vbox(hbox(title, *keys, grows=title, margins=(10, 5, 12, 5), spacing=12), body, on=whole, grows=body)
    return whole
