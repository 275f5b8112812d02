"""The fields that describe samples."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSpinBox,
    QWidget,
)

from quantscope.gui.widgets.basic import Choice, Label, set_obstacle, tip
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base import text
from quantscope.quant.cli.data_flags import numbers, state_pair
from quantscope.quant.samples.folders import CLIP_SUFFIXES, IMAGE_SUFFIXES, is_folder
from quantscope.quant.samples.readers.registry import DATA_SUFFIXES, TABLE_SUFFIXES
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from quantscope.quant.samples.shapes import picture_axes
from quantscope.quant.samples.streams import likely_states, typed_states
from quantscope.quant.samples.text.finding import all_text_ports, cached_decoder
from quantscope.quant.samples.text.tokenizer_files import TOKENIZER_SUFFIXES, is_tokenizer
from quantscope.quant.samples.usual_scalings import UsualScaling
from quantscope.schema.model import Model

_SCALINGS = {
    "As the model says": ("", ""),
    "Pixels 0 to 255": ("0", "1"),
    "Pixels 0 to 1": ("0", "255"),
    "Pixels −1 to 1": ("127.5", "127.5"),
    "ImageNet mean and std": ("123.675, 116.28, 103.53", "58.395, 57.12, 57.375"),
}
_OWN_SCALING = "Own values"
_PER_CHANNEL = "One value, or one per channel"


class DataForm(QWidget):
    changed = Signal()

    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__()
        signatures, entries = [str(signature.key) for signature in model.signatures], entry_points(model)
        texts, has_cache = all_text_ports(model), cached_decoder(model) is not None
        self._takes_text = bool(texts)
        unfed = () if has_cache else entries
        likely = (pair for entry in unfed for pair in typed_states(entry, likely_states(model, entry)))
        self._likely_states = ", ".join(dict.fromkeys(likely))
        self._folder = folder
        self._paths: list[DataPath] = []
        self.files = QListWidget()
        self.files.setAccessibleName("Files and folders")
        self.files.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.files.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.files.setMinimumHeight(48)
        self.add_files, self.add_folder = button("Add files…"), button("Add folder…")
        self.take_out, self.find_labels = button("Take out"), button("Browse…")
        keys = [(key, text.elided(key, 40)) for key in signatures]
        self.signature = Choice("Signature of the selected file", [(None, "Each that it fits"), *keys])
        self.labels = _field("Label file", "From the data")
        own = "The model's own" if model.bundle or model.packed_files else "Needed for text"
        self.tokenizer, self.find_tokenizer = _field("Tokenizer", own), button("Browse…")
        self.tokenizer.setToolTip(
            tip("A tokenizer.json, a SentencePiece model, a vocab.txt, or their folder.")
        )
        self.column = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.column.setAccessibleName("Label column")
        self.column.setLineEdit(_field("Label column", "Automatic"))
        self.column.setMinimumWidth(80)
        self.scaling = Choice("Scaling", [(name, name) for name in _SCALINGS])
        self.scaling.setPlaceholderText(_OWN_SCALING)
        self.scaling.setToolTip(
            tip("The model receives (x − mean) / std.", "Choose what your app or the training code does.")
        )
        self.mean, self.std = _field("Mean", _PER_CHANNEL), _field("Std", _PER_CHANNEL)
        self.limit = QSpinBox(maximum=10**9, singleStep=100)
        self.limit.setSpecialValueText("All samples")
        self.limit.setAccessibleName("Sample limit")
        self.limit.setToolTip(
            tip(
                "Takes the first samples, up to this many for each signature.",
                "Use it when a large set is slow.",
            )
        )
        self.bgr, self.stream = QCheckBox("Blue, green, red"), QCheckBox("Consecutive frames")
        self.bgr.setToolTip(
            tip(
                "Reverses the colours of pictures, before the mean and std.",
                "Tick it if the model was trained on OpenCV's pictures.",
            )
        )
        self.states, self.suggest = _field("State", "OUTPUT=INPUT"), button("Suggest")
        self.states.setToolTip(
            tip(
                "Feeds each of these outputs back to its input, which needs no data.",
                "Use it when your app hands a state from one call to the next.",
            )
        )
        no_pair = None if self._likely_states else "No output looks like the state of an input."
        set_obstacle(self.suggest, no_pair, f"Feeds back what looks like a state: {self._likely_states}")

        fields = QFormLayout()
        fields.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        fields.addRow("Signature", self.signature)
        fields.setRowVisible(0, len(signatures) > 1)
        fields.addRow("Tokenizer", hbox(self.tokenizer, self.find_tokenizer, spacing=6))
        fields.setRowVisible(1, self._takes_text)
        fields.addRow("Labels", hbox(self.labels, self.find_labels, spacing=6))
        for title, control in (
            ("Column", self.column),
            ("Scaling", self.scaling),
            ("Mean", self.mean),
            ("Std", self.std),
            ("Colours", self.bgr),
            ("Limit", self.limit),
            ("Stream", self.stream),
        ):
            fields.addRow(title, control)
        fields.addRow("State", hbox(self.states, self.suggest, spacing=6))
        fields.setRowVisible(fields.rowCount() - 1, any(len(entry.inputs) > 1 for entry in unfed))
        has_pictures = any(picture_axes(port.shape_signature) for entry in unfed for port in entry.inputs)
        fields.setRowVisible(self.bgr, has_pictures)
        only_tokens = len(texts) == len(entries) and all(p.is_transformer and not p.unknown for p in texts)
        for control in (self.scaling, self.mean, self.std, self.stream):
            fields.setRowVisible(control, not only_tokens)
        buttons = hbox(self.add_files, self.add_folder, self.take_out, spacing=6)
        layout = vbox(
            Label("Files and folders", bold=True), self.files, buttons, on=self, grows=self.files, spacing=6
        )
        layout.addSpacing(8)
        layout.addLayout(fields)
        self._connect()
        self._show_state()

    def _connect(self) -> None:
        self.add_files.clicked.connect(self._ask_for_files)
        self.add_folder.clicked.connect(self._ask_for_folder)
        self.find_labels.clicked.connect(self._ask_for_labels)
        self.find_tokenizer.clicked.connect(self._ask_for_tokenizer)
        self.take_out.clicked.connect(self._take_out)
        self.files.currentRowChanged.connect(self._show_state)
        self.signature.activated.connect(self._set_signature)
        self.scaling.activated.connect(self._set_scaling)
        self.labels.textChanged.connect(self.column.clear)
        for field in (self.labels, self.mean, self.std, self.states, self.tokenizer):
            field.textChanged.connect(self.changed)
        for box in (self.bgr, self.stream):
            box.toggled.connect(self.changed)
        self.suggest.clicked.connect(lambda: self.states.setText(self._likely_states))
        self.column.editTextChanged.connect(self.changed)
        self.limit.valueChanged.connect(self.changed)
        self.changed.connect(self._show_state)

    def request(self) -> DataRequest | None:
        """None without files. Raises DataError for a field that cannot be read."""
        if not self._paths:
            return None
        labels, tokenizer = self.labels.text().strip(), self.tokenizer.text().strip()
        return DataRequest(
            tuple(self._paths),
            Path(labels) if labels else None,
            (self.column.currentText().strip() or None) if labels else None,
            _numbers(self.mean),
            _numbers(self.std),
            self.limit.value() or None,
            self.stream.isChecked(),
            _states(self.states),
            self.bgr.isChecked(),
            Path(tokenizer) if tokenizer else None,
        )

    def show_request(self, request: DataRequest) -> None:
        self.labels.setText(str(request.labels or ""))
        self.column.setEditText(request.label_column or "")
        self.show_reading(request)
        self.limit.setValue(request.limit or 0)
        self._set_paths(request.paths, 0)

    def show_reading(self, request: DataRequest) -> None:
        """The fields that belong to the model, and so suit any of its samples."""
        self.show_scaling(request)
        self.tokenizer.setText(str(request.tokenizer or ""))
        self.stream.setChecked(request.stream)
        self.states.setText(", ".join(map("=".join, request.states)))

    def show_scaling(self, scaling: DataRequest | UsualScaling) -> None:
        for field, values in ((self.mean, scaling.mean), (self.std, scaling.std)):
            field.setText(", ".join(f"{value:.12g}" for value in values or ()))
        self.bgr.setChecked(scaling.bgr)

    def add(self, paths: Sequence[Path]) -> None:
        """A single table that comes with images or clips holds their labels. A tokenizer is no sample."""
        if self._takes_text and (found := next(filter(is_tokenizer, paths), None)):
            paths = [path for path in paths if not is_tokenizer(path)]
            self.tokenizer.setText(str(found))
        known = [given.path for given in self._paths]
        new = [path for path in dict.fromkeys(paths) if path not in known or self.signature.count() > 2]
        tables = [path for path in new if path.suffix.lower() in TABLE_SUFFIXES]
        media = [
            p for p in (*known, *new) if is_folder(p) or p.suffix.lower() in IMAGE_SUFFIXES + CLIP_SUFFIXES
        ]
        if len(tables) == 1 and not self.labels.text() and media:
            new.remove(tables[0])
            self.labels.setText(str(tables[0]))
        self._set_paths([*self._paths, *map(DataPath, new)], len(known))

    def offer_columns(self, columns: Sequence[str]) -> None:
        with QSignalBlocker(self.column):
            self.column.clear()
            self.column.addItems(list(columns))
            self.column.setCurrentIndex(-1)

    def _set_paths(self, paths: Sequence[DataPath], current: int) -> None:
        self.files.clear()
        self._paths = list(paths)
        for given in paths:
            name = given.path.name + (f"  →  {given.signature}" if given.signature is not None else "")
            QListWidgetItem(text.plain(name), self.files).setToolTip(tip(text.plain(str(given.path))))
        self.files.setCurrentRow(min(current, len(paths) - 1))
        self.changed.emit()

    def _take_out(self) -> None:
        row = self.files.currentRow()
        self._set_paths(self._paths[:row] + self._paths[row + 1 :], row)

    def _set_signature(self) -> None:
        row, paths = self.files.currentRow(), list(self._paths)
        paths[row] = DataPath(paths[row].path, self.signature.currentData())
        self._set_paths(paths, row)

    def _set_scaling(self) -> None:
        mean, std = _SCALINGS[self.scaling.currentData()]
        self.mean.setText(mean)
        self.std.setText(std)

    def _show_state(self) -> None:
        row = self.files.currentRow()
        given = self._paths[row] if 0 <= row < len(self._paths) else None
        obstacle = None if given else "Add a file first."
        set_obstacle(self.take_out, obstacle, "Takes the selected file off this list.")
        set_obstacle(self.signature, obstacle, "The signature that the selected file feeds.")
        self.signature.show_value(given.signature if given else None)
        needs_file = None if self.labels.text().strip() else "Choose a label file first."
        set_obstacle(self.column, needs_file, "A heading in the label file, or a number counted from 1.")
        if has_states := bool(self.states.text().strip()):
            self.stream.setChecked(True)
        implied = "A state that is fed back needs consecutive frames." if has_states else None
        set_obstacle(
            self.stream,
            implied,
            "Keeps the samples' order and the model's state. Tick it for frames of sound or video.",
        )
        typed, presets = (self.mean.text(), self.std.text()), list(_SCALINGS.values())
        self.scaling.setCurrentIndex(presets.index(typed) if typed in presets else -1)

    def _ask_for_files(self) -> None:
        kinds = _kinds("Samples", DATA_SUFFIXES)
        self._ask("Add files", QFileDialog.FileMode.ExistingFiles, kinds, self.add)

    def _ask_for_folder(self) -> None:
        self._ask("Add a folder of samples", QFileDialog.FileMode.Directory, "", self.add)

    def _ask_for_labels(self) -> None:
        kinds = _kinds("Labels", (*TABLE_SUFFIXES, ".npy", ".npz", ".zip"))
        mode = QFileDialog.FileMode.ExistingFile
        self._ask("Choose the label file", mode, kinds, lambda paths: self.labels.setText(str(paths[0])))

    def _ask_for_tokenizer(self) -> None:
        kinds, mode = _kinds("Tokenizers", TOKENIZER_SUFFIXES), QFileDialog.FileMode.ExistingFile
        self._ask("Choose the tokenizer", mode, kinds, lambda paths: self.tokenizer.setText(str(paths[0])))

    def _ask(
        self, title: str, mode: QFileDialog.FileMode, kinds: str, take: Callable[[list[Path]], None]
    ) -> None:
        folder = self._paths[-1].path.parent if self._paths else self._folder
        dialog = QFileDialog(self, title, str(folder), kinds)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(mode)
        dialog.filesSelected.connect(lambda names: take([Path(name) for name in names]))
        dialog.open()


def button(title: str) -> QPushButton:
    """One that Enter does not press."""
    return QPushButton(title, autoDefault=False)


def _kinds(title: str, suffixes: Sequence[str]) -> str:
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


def _field(name: str, placeholder: str) -> QLineEdit:
    field = QLineEdit(placeholderText=placeholder)
    field.setAccessibleName(name)
    return field


def _numbers(field: QLineEdit) -> tuple[float, ...] | None:
    try:
        return numbers(field.text().replace("−", "-")) if field.text().strip() else None
    except ArgumentTypeError as error:
        raise DataError(f"{field.accessibleName()}: {error}.") from None


def _states(field: QLineEdit) -> tuple[tuple[str, str], ...]:
    try:
        return tuple(state_pair(pair) for pair in re.split("[,;]", field.text()) if pair.strip())
    except ArgumentTypeError as error:
        raise DataError(f"{field.accessibleName()}: {error}.") from None
