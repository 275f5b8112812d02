"""The window's one state. Panels read its attributes, follow its signals and call its methods."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QUndoStack

from quantscope.gui.state.block_figures import BlockFigures
from quantscope.gui.state.candidates import Candidates
from quantscope.gui.state.chosen_sample import ChosenSample
from quantscope.gui.state.comparisons import Comparisons
from quantscope.gui.state.diagnoses import Diagnoses
from quantscope.gui.state.footing import Footing
from quantscope.gui.state.jobs import Job, Jobs, failure_message
from quantscope.gui.state.opening import Opened, open_model
from quantscope.gui.state.outputs import Outputs
from quantscope.gui.state.overview import Overview
from quantscope.gui.state.plot_figures import PlotFigures
from quantscope.gui.state.project import ProjectState
from quantscope.gui.state.quality import Quality
from quantscope.gui.state.recipe_edit import RecipeEdit
from quantscope.gui.state.sample_layers import SampleLayers
from quantscope.gui.state.sample_sets import SampleSets
from quantscope.gui.state.searches import Searches
from quantscope.gui.state.tensor_figures import TensorFigures, plotted_tensor, request_against, tensor_request
from quantscope.gui.widgets.basic import Level
from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.calibration import Calibration, calibrate
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.numerics.ranges import Range
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.pipeline.quantize import Outcome, deliver
from quantscope.quant.recipe.recipe import Recipe, default_recipe, with_tensor_rule
from quantscope.quant.samples.sample import Samples
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_counterpart
from quantscope.schema.model import Metadata, Model, Operator, PackedFile, Part, Signature, Subgraph, Tensor

GraphPart = Tensor | Operator | Block
Subject = GraphPart | Subgraph | Signature | Metadata | PackedFile | Part | Model
_CALIBRATED = 0.2  # of the one progress bar from adding samples to the final preview
_MILLISECONDS_BETWEEN_FILE_CHECKS = 1000


class PreviewCancelled(QuantscopeError):
    """By the user."""


@dataclass(frozen=True)
class Message:
    """Plain text for the bar at the foot of the window, with at most one button."""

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
    calibration_changed = Signal()
    task_changed = Signal()
    file_changed = Signal()  # on disk: see `file_is_outdated`
    data_wanted = Signal()  # a panel's "Add data" button
    part_wanted = Signal(object)  # another model of the open bundle
    diagnosis_wanted = Signal()  # a link to the Diagnose tab
    comparison_wanted = Signal()  # and to the Compare tab
    exported = Signal(object)  # the Outcome
    told = Signal(object)  # a Message
    _found_better = Signal(object, object)  # from the thread that plans: its token, and a provisional Preview

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self)
        self.undo_stack = QUndoStack(self)
        self.statistics: Statistics | None = None
        self.groupings: dict[Subgraph, Grouping] = {}  # the blocks and layer names of each subgraph
        self.other: Model | None = None  # a second file, to compare with
        self.recipe = Recipe()
        self.subject: Subject | None = None  # what the inspector shows
        self.marked: tuple[GraphPart, ...] = ()  # all that is selected, if that is more than the subject
        self.first_subject: Subject | None = None  # what was selected when the model opened
        self.preview: Preview | None = None  # the last that was made; None once one fails
        self.preview_is_stale = False  # the recipe or the samples changed since
        self.preview_error: Exception | None = None
        self.calibration_samples: Samples | None = None
        self.evaluation_samples: Samples | None = None
        self.calibration: Calibration | None = None  # of the calibration samples, once they have been run
        self.task = INFERRED  # what the user says the outputs are for
        self.file_is_outdated = False
        self.kept_recipe = self.recipe  # as last opened, saved or exported
        self._export_when_ready: tuple[Path, bool] | None = None
        self._improving: object = None

        self.opening, self._opening_other = self.jobs.add("Opening"), self.jobs.add("Opening")
        self.exporting, self.calibrating = self.jobs.add("Exporting"), self.jobs.add("Calibrating")
        self.planning = self.jobs.add("Planning")
        self.tensor_figures = TensorFigures(self.jobs, self)
        self.chosen_sample = ChosenSample(self)
        self.plot_figures = PlotFigures(self)
        self.sample_sets, self.quality = SampleSets(self), Quality(self)
        self.overview, self.footing = Overview(self), Footing(self)
        self.comparisons, self.searches = Comparisons(self), Searches(self)
        self.outputs, self.sample_layers = Outputs(self), SampleLayers(self)
        self.diagnoses = Diagnoses(self, "Diagnosing")
        self.block_figures, self.candidates = BlockFigures(self), Candidates(self)
        self.project = ProjectState(self)
        self.calibrating.cancelled.connect(
            partial(self._give_up_calibration, "note", "Calibration was cancelled.")
        )
        self.planning.cancelled.connect(self._planning_cancelled)
        self._found_better.connect(self._take_better, Qt.ConnectionType.QueuedConnection)
        self.jobs.failed.connect(self.report)
        for signal in (self.selection_changed, self.preview_changed, self.calibration_changed):
            signal.connect(self._follow_selection)
        self.comparisons.matched.connect(self._follow_selection)
        self._file_check = QTimer(self, interval=_MILLISECONDS_BETWEEN_FILE_CHECKS)
        self._file_check.timeout.connect(self.check_file)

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
    def graph_subject(self) -> Tensor | Operator | Block | None:
        """The selection, or the block that is selected."""
        return self.subject if isinstance(self.subject, Block) else self.selection

    @property
    def selected_parts(self) -> tuple[GraphPart, ...]:
        return self.marked or tuple(filter(None, [self.graph_subject]))

    @property
    def preview_will_change(self) -> bool:
        """Whether it is stale, or one that `auto` is still improving. Nothing about it is final then."""
        return self.preview_is_stale or bool(self.preview and self.preview.plan.is_provisional)

    @property
    def current_preview(self) -> Preview | None:
        """The preview, if it is the very file that the present recipe and samples give."""
        return None if self.preview_will_change else self.preview

    @property
    def interim_preview(self) -> Preview | None:
        """The best that `auto` has found with the samples so far, while it goes on."""
        is_interim = self.calibration and not self.preview_is_stale and not self.current_preview
        return self.preview if is_interim else None

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.calibration, self.evaluation_samples, self.task)

    @property
    def preview_obstacle(self) -> str | None:
        """`preview_error` in words."""
        return failure_message(self.preview_error) if self.preview_error else None

    @property
    def is_exporting(self) -> bool:
        """Also while the export waits for its preview."""
        return self.exporting.is_running or self._export_when_ready is not None

    def tell(
        self, level: Level, text: str, button: str = "", on_click: Callable[[], object] | None = None
    ) -> None:
        self.told.emit(Message(level, text, button, on_click))

    def report(self, error: BaseException) -> None:
        self.tell("error", failure_message(error))

    def open(self, path: Path, then: Callable[[], object] = lambda: None, part: str | None = None) -> None:
        """What is open stays so unless the new file can be read. `then` is called once it has been."""

        def take(opened: Opened) -> None:
            self.take_model(*opened)
            then()

        self.opening.start(partial(open_model, path, part), take)

    def check_file(self) -> None:
        file = self.model.file if self.model else None
        try:
            is_outdated = file is not None and not file.is_still_at_path()
        except OSError:
            is_outdated = True
        if is_outdated != self.file_is_outdated:
            self.file_is_outdated = is_outdated
            self.file_changed.emit()

    def close_model(self) -> None:
        self.opening.drop()
        self.take_model(None, {}, None)
        self.open_other(None)

    def shut_down(self) -> None:
        self._file_check.stop()
        self.jobs.close()

    def open_other(self, path: Path | None) -> None:
        if path and (model := self.model):
            self._opening_other.start(lambda _progress: read_counterpart(path, model), self._take_other)
        else:
            self._opening_other.drop()
            self._take_other(None)

    def select(self, subject: Subject | None) -> None:
        if subject is not self.subject:
            self.subject, self.marked = subject, ()
            self.selection_changed.emit()

    def select_many(self, parts: Iterable[GraphPart], subject: Subject | None = None) -> None:
        """The subject is by default the last. It is what the plots show."""
        chosen = tuple(dict.fromkeys(parts))
        subject = subject if subject in chosen or not chosen else chosen[-1]
        if (selected := (subject, chosen if len(chosen) > 1 else ())) != (self.subject, self.marked):
            self.subject, self.marked = selected
            self.selection_changed.emit()

    def set_recipe(self, recipe: Recipe, description: str, gesture: object = None) -> None:
        """One step to undo, named by `description`. Changes in a row with the same `gesture` are one step."""
        if recipe != self.recipe:
            self.undo_stack.push(RecipeEdit(self._take_recipe, self.recipe, recipe, description, gesture))

    def set_range(self, choice: str | Range | None) -> None:
        """For the plotted tensor. None gives it back to the recipe's method."""
        request = self.tensor_figures.request
        if not request or not request.can_choose:
            return self.tensor_figures.end_drag()
        recipe = with_tensor_rule(self.recipe, request.tensor, range=choice)
        if recipe == self.recipe:
            self.tensor_figures.end_drag()
        self.set_recipe(recipe, f"Change the range of {text.elided(request.tensor.label, 30)}")

    def mark_kept(self, recipe: Recipe) -> None:
        self.kept_recipe = recipe
        self.recipe_changed.emit()

    def set_samples(self, calibration: Samples | None, evaluation: Samples | None) -> None:
        changes_the_file = calibration is not self.calibration_samples
        self.calibration_samples, self.evaluation_samples = calibration, evaluation
        if changes_the_file:
            self.calibration = None
            self.calibrating.drop()
            if calibration and self.statistics:
                work = partial(_calibrate, self.statistics, calibration)
                self.calibrating.start(work, self._take_calibration, self._calibration_failed)
            self.refresh_preview()
            self.calibration_changed.emit()
        self.samples_changed.emit()

    def set_task(self, task: TaskRequest) -> None:
        """It changes the file too, since `auto` works for the task."""
        if task != self.task:
            self.undo_stack.push(RecipeEdit(self._take_task, self.task, task, "Change the task", None))

    def refresh_preview(self) -> None:
        self._give_up_export("the model, the recipe or the samples changed first")
        self._plan()

    def export(self, path: Path, replace: bool = False) -> None:
        """Writes the present recipe's result, as soon as its preview is there."""
        if self.preview_will_change:
            self._export_when_ready = path, replace
        elif preview := self.preview:
            to = Destination(path=path, force=replace, protected=tuple(self.project.inputs))
            work = partial(deliver, preview, self.evidence, to)
            self.exporting.start(work, self._take_export)

    def _plan(self, after: Job | None = None) -> None:
        self.preview_is_stale, self.preview_error = self.statistics is not None, None
        if self.statistics and not self.calibrating.is_running:
            work = partial(
                make_preview,
                self.statistics,
                self.recipe,
                calibration=self.calibration,
                task=self.task,
                is_quick=True,
            )
            planning = work if self.preview else self.jobs.after_the_first(work)
            self.planning.start(planning, self._take_preview, self._preview_failed, after=after)
        else:
            self.planning.drop()
        self.preview_changed.emit()

    def take_model(
        self,
        statistics: Statistics | None,
        groupings: dict[Subgraph, Grouping],
        first: Subject | None,
        recipe: Recipe | None = None,
        task: TaskRequest = INFERRED,
    ) -> None:
        self.jobs.free_later(self.preview, self.calibration, self.groupings or None, self.statistics)
        self.statistics, self.groupings, self.subject = statistics, groupings, first
        self.first_subject, self.marked = first, ()
        self.task = task
        self.calibrating.drop()
        self.undo_stack.clear()
        self.kept_recipe = default_recipe(statistics.model) if statistics else Recipe()
        self.recipe = recipe or self.kept_recipe
        self.preview = self.calibration = self.calibration_samples = self.evaluation_samples = None
        self.preview_is_stale, self.preview_error = statistics is not None, None
        self.file_is_outdated = False
        self._file_check.start()
        self.tensor_figures.ask(None, None)
        for signal in (self.model_changed, self.recipe_changed, self.samples_changed, self.selection_changed):
            signal.emit()
        self.refresh_preview()

    def _follow_selection(self) -> None:
        tensor, request = plotted_tensor(self.graph_subject), self.tensor_figures.request
        if tensor and self.comparisons.other:
            request = request_against(tensor, self.comparisons.counterparts)
            return self.tensor_figures.ask(self.statistics, request)
        if self.preview_is_stale and request and request.tensor is tensor and not request.is_against_a_file:
            return  # what is shown will do until the new plan comes
        measured = self.calibration.histograms.get(tensor) if self.calibration and tensor else None
        plan = self.preview.plan if self.preview else None
        self.tensor_figures.ask(self.statistics, tensor_request(tensor, plan, measured) if tensor else None)

    def _take_calibration(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self._plan(after=self.calibrating)
        self.calibration_changed.emit()

    def _calibration_failed(self, error: Exception) -> None:
        self._give_up_calibration("error", failure_message(error))

    def _give_up_calibration(self, level: Level, message: str) -> None:
        again = partial(self._calibrate_again, self.calibration_samples)
        self.set_samples(None, self.evaluation_samples)
        self.tell(level, f"{message} The preview goes on without calibration samples.", "Try again", again)

    def _calibrate_again(self, samples: Samples | None) -> None:
        self.set_samples(samples, self.evaluation_samples)

    def _take_other(self, other: Model | None) -> None:
        if other is not self.other:
            self.other = other
            self.other_changed.emit()

    def _take_recipe(self, recipe: Recipe) -> None:
        self.recipe, self.preview_is_stale = recipe, True
        self.recipe_changed.emit()
        self.refresh_preview()

    def _take_task(self, task: TaskRequest) -> None:
        self.task = task
        self.refresh_preview()
        self.task_changed.emit()

    def _take_preview(self, preview: Preview) -> None:
        self.jobs.free_later(self.preview)
        self.preview, self.preview_is_stale = preview, False
        if preview.plan.is_provisional:  # It is shown at once, and the better rounding follows.
            self._improve(preview)
        waiting, self._export_when_ready = self._export_when_ready, None
        self.preview_changed.emit()
        if waiting:
            self.export(*waiting)

    def _improve(self, first: Preview) -> None:
        calibration, task = self.calibration, self.task
        self._improving = token = object()

        def work(progress: Progress) -> Preview:
            rest = progress.part(_CALIBRATED if calibration else 0, 1)
            on_better = partial(self._found_better.emit, token)
            return make_preview(first.statistics, first.recipe, rest, calibration, task, on_better=on_better)

        self.planning.start(work, self._take_preview, self._preview_failed, after=self.planning)

    def _take_better(self, token: object, preview: Preview) -> None:
        if token is self._improving and self.planning.is_running and not self.preview_is_stale:
            self.jobs.free_later(self.preview)
            self.preview = preview
            self.preview_changed.emit()

    def _preview_failed(self, error: Exception) -> None:
        self.check_file()
        self.preview, self.preview_is_stale, self.preview_error = None, False, error
        self._give_up_export("there is no preview to write")
        self.preview_changed.emit()

    def _planning_cancelled(self) -> None:
        self._preview_failed(PreviewCancelled("The preview was cancelled."))

    def _give_up_export(self, why: str) -> None:
        waiting, self._export_when_ready = self._export_when_ready, None
        if waiting:
            self.tell("warning", f"{waiting[0].name} was not exported: {why}.")

    def _take_export(self, done: Outcome) -> None:
        if done.preview.plan.model is self.model:
            self.mark_kept(done.preview.recipe)
        self.exported.emit(done)


def _calibrate(statistics: Statistics, samples: Samples, progress: Progress) -> Calibration:
    return calibrate(statistics, samples, progress.part(0, _CALIBRATED).steady(0.5))
