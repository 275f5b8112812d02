"""The window's one state. Panels read its attributes, follow its signals and change it through its methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from quantscope.gui.jobs import Jobs
from quantscope.quant.export import Export, export
from quantscope.quant.preview import Preview, make_preview
from quantscope.quant.progress import Progress
from quantscope.quant.recipe.recipe import Recipe, default_recipe
from quantscope.quant.samples.sample import Samples
from quantscope.quant.statistics import Statistics
from quantscope.schema.files import read_model
from quantscope.schema.model import Metadata, Model, Operator, PackedFile, Signature, Subgraph, Tensor

Subject = Tensor | Operator | Subgraph | Signature | Metadata | PackedFile | Model
Level = Literal["done", "note", "warning", "error"]


@dataclass(frozen=True)
class Message:
    """Plain text for the bar at the top of the window, with at most one button."""

    level: Level
    text: str
    button: str = ""
    on_click: Callable[[], object] | None = None


class Document(QObject):
    model_changed = Signal()  # everything else has been reset by then, and its signals follow
    other_changed = Signal()
    recipe_changed = Signal()
    selection_changed = Signal()
    preview_changed = Signal()  # a new one, or it became stale or failed
    samples_changed = Signal()
    exported = Signal(object)  # the Export
    told = Signal(object)  # a Message

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self)
        self.undo_stack = QUndoStack(self)
        self.statistics: Statistics | None = None
        self.other: Model | None = None  # a second file, to compare with
        self.recipe = Recipe()
        self.subject: Subject | None = None  # what the inspector shows
        self.preview: Preview | None = None  # the last that was made; None once one fails
        self.preview_is_stale = False  # the recipe or the samples changed since
        self.preview_error: str | None = None
        self.calibration_samples: Samples | None = None
        self.evaluation_samples: Samples | None = None
        self._kept_recipe = self.recipe  # as last opened, saved or exported
        self._export_when_ready: tuple[Path, bool] | None = None

        self.opening, self._opening_other = self.jobs.add("Opening"), self.jobs.add("Opening")
        self.exporting, self.planning = self.jobs.add("Exporting"), self.jobs.add("Planning")
        self.planning.cancelled.connect(self._planning_cancelled)
        self.jobs.failed.connect(self.fail)

    @property
    def model(self) -> Model | None:
        return self.statistics.model if self.statistics else None

    @property
    def path(self) -> Path | None:
        return self.model.file.path if self.model and self.model.file else None

    @property
    def selection(self) -> Tensor | Operator | None:
        """The subject, if it is a part of the graph."""
        return self.subject if isinstance(self.subject, Tensor | Operator) else None

    @property
    def current_preview(self) -> Preview | None:
        """The preview, if it is that of the present recipe and samples."""
        return None if self.preview_is_stale else self.preview

    @property
    def is_modified(self) -> bool:
        """Whether the recipe has edits that are in no saved recipe and no exported model."""
        return self.model is not None and self.recipe not in (self._kept_recipe, default_recipe(self.model))

    def tell(
        self, level: Level, text: str, button: str = "", on_click: Callable[[], object] | None = None
    ) -> None:
        self.told.emit(Message(level, text, button, on_click))

    def fail(self, text: str) -> None:
        self.tell("error", text)

    def open(self, path: Path, recipe: Recipe | None = None) -> None:
        """What is open stays so unless the new file can be read."""
        self.opening.start(partial(_read, path), lambda opened: self._take_model(*opened, recipe))

    def close_model(self) -> None:
        self.opening.drop()
        self._take_model(None, None, None)
        self.open_other(None)

    def open_other(self, path: Path | None) -> None:
        if path:
            self._opening_other.start(lambda _progress: read_model(path), self._take_other)
        else:
            self._opening_other.drop()
            self._take_other(None)

    def select(self, subject: Subject | None) -> None:
        if subject is not self.subject:
            self.subject = subject
            self.selection_changed.emit()

    def set_recipe(self, recipe: Recipe, description: str, gesture: object = None) -> None:
        """One step to undo, named by `description`. Changes in a row with the same `gesture` are one step."""
        if recipe != self.recipe:
            self.undo_stack.push(_RecipeEdit(self._take_recipe, self.recipe, recipe, description, gesture))

    def mark_kept(self, recipe: Recipe) -> None:
        self._kept_recipe = recipe
        self.recipe_changed.emit()

    def set_samples(self, calibration: Samples | None, evaluation: Samples | None) -> None:
        changes_the_file = calibration is not self.calibration_samples
        self.calibration_samples, self.evaluation_samples = calibration, evaluation
        if changes_the_file:
            self.refresh_preview()
        self.samples_changed.emit()

    def refresh_preview(self) -> None:
        self._export_when_ready = None
        self.preview_is_stale, self.preview_error = self.statistics is not None, None
        if self.statistics:
            work = partial(make_preview, self.statistics, self.recipe)
            self.planning.start(work, self._take_preview, self._preview_failed)
        else:
            self.planning.drop()
        self.preview_changed.emit()

    def export(self, path: Path, replace: bool = False) -> None:
        """Writes the present recipe's result, as soon as its preview is there."""
        if self.preview_is_stale:
            self._export_when_ready = path, replace
        elif preview := self.preview:
            samples = self.calibration_samples or self.evaluation_samples
            self.exporting.start(
                lambda progress: export(preview, path, force=replace, samples=samples, progress=progress),
                self._take_export,
            )

    def _take_model(
        self, statistics: Statistics | None, first: Subject | None, recipe: Recipe | None
    ) -> None:
        self.statistics, self.subject = statistics, first
        self.undo_stack.clear()
        self._kept_recipe = default_recipe(statistics.model) if statistics else Recipe()
        self.recipe = recipe or self._kept_recipe
        self.preview = self.calibration_samples = self.evaluation_samples = None
        self.preview_is_stale, self.preview_error = statistics is not None, None
        for signal in (self.model_changed, self.recipe_changed, self.samples_changed, self.selection_changed):
            signal.emit()
        self.refresh_preview()

    def _take_other(self, other: Model | None) -> None:
        if other is not self.other:
            self.other = other
            self.other_changed.emit()

    def _take_recipe(self, recipe: Recipe) -> None:
        self.recipe, self.preview_is_stale = recipe, True
        self.recipe_changed.emit()
        self.refresh_preview()

    def _take_preview(self, preview: Preview) -> None:
        self.preview, self.preview_is_stale = preview, False
        waiting, self._export_when_ready = self._export_when_ready, None
        self.preview_changed.emit()
        if waiting:
            self.export(*waiting)

    def _preview_failed(self, message: str) -> None:
        self.preview, self.preview_is_stale, self.preview_error = None, False, message
        self._export_when_ready = None
        self.preview_changed.emit()

    def _planning_cancelled(self) -> None:
        self._preview_failed("The preview was cancelled.")

    def _take_export(self, done: Export) -> None:
        if done.preview.plan.model is self.model:
            self.mark_kept(done.preview.plan.recipe)
        self.exported.emit(done)


def _read(path: Path, _progress: Progress) -> tuple[Statistics, Subject]:
    """The model, and its largest weight to start from."""
    model = read_model(path)
    constants = [tensor for tensor in model.tensors() if tensor.stored_size]
    return Statistics(model), max(constants, key=lambda tensor: tensor.stored_size, default=model)


class _RecipeEdit(QUndoCommand):
    def __init__(
        self,
        apply: Callable[[Recipe], None],
        before: Recipe,
        after: Recipe,
        description: str,
        gesture: object,
    ) -> None:
        super().__init__(description)
        self._apply, self._before, self._after, self._gesture = apply, before, after, gesture

    def id(self) -> int:
        return -1 if self._gesture is None else 0

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _RecipeEdit) or other._gesture != self._gesture:
            return False
        self._after = other._after
        self.setObsolete(self._after == self._before)
        return True

    def redo(self) -> None:
        self._apply(self._after)

    def undo(self) -> None:
        self._apply(self._before)
