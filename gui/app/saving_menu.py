"""Edit > Copy or Save: every table and plot on show, within the keyboard's reach, and the selected tensor."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import Job
from quantscope.gui.widgets import dialogs, saving
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.analysis.tensor_file import Column, write_npy
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.destinations import check_output
from quantscope.schema.model import Model, Tensor

_COLUMNS: dict[Column, tuple[str, str]] = {
    "Value": ("Save the &Values as .npy…", ""),
    "After": ("Save the Values &After Quantization as .npy…", ".after"),
    "Code": ("Save the Integer &Codes as .npy…", ".codes"),
}


def fill_saving_menu(menu: QMenu, window: QWidget, document: Document, job: Job) -> None:
    for earlier in menu.findChildren(QMenu):
        earlier.deleteLater()
    menu.clear()
    for widget in saving.on_show(window):
        saving.fill(menu.addMenu(_literal(widget.accessibleName())), widget)
    menu.addSeparator()
    request, work = document.tensor_figures.request, document.plot_figures.values_work()
    tensors = menu.addMenu(f"Tensor {_literal(request.tensor.label)}" if request else "Tensor")
    tensors.setEnabled(work is not None)
    if request and work:
        encoding = request.stored.encoding
        has = {
            "Value": True,
            "After": request.stored.changes or not request.tensor.data,
            "Code": encoding.is_quantized if encoding else request.tensor.is_quantized,
        }
        for column, (title, _) in _COLUMNS.items():
            save = partial(_save_tensor, window, document, job, request.tensor, work, column)
            tensors.addAction(title, save).setEnabled(has[column])


def _literal(name: str) -> str:
    return text.elided(name, 50).replace("&", "&&")


def _save_tensor(
    window: QWidget,
    document: Document,
    job: Job,
    tensor: Tensor,
    values: Callable[[Progress], Stored],
    column: Column,
) -> None:
    def write(model: Model, path: Path, progress: Progress) -> None:
        check_output(model, path, force=True)  # The dialog has asked.
        write_npy(tensor, values(progress), column, path, progress)

    stem = "_".join(re.findall(r"\w+", tensor.label, re.ASCII))[-80:] or "tensor"
    proposed, model = dialogs.folder_for(document.path) / f"{stem}{_COLUMNS[column][1]}.npy", document.model
    if model and (path := dialogs.file_to_save(window, "Save the tensor", proposed, "NumPy arrays (*.npy)")):
        job.start(partial(write, model, path), lambda _none: document.tell("done", f"Saved {path}."))
