"""What the File menu does: the commands that may have to ask the user something first."""

import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from quantscope import resources
from quantscope.gui.app.projects import Projects
from quantscope.gui.state.document import Document
from quantscope.gui.state.settings import Settings
from quantscope.gui.widgets import dialogs
from quantscope.quant.base import text
from quantscope.quant.pipeline.destinations import check_output, default_output
from quantscope.quant.recipe.file import write_recipe
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.opening import OpenedRecipe, open_recipe
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.identify import PROJECT_SUFFIX, is_project
from quantscope.schema.model import Model, Part

_MODELS_AND_PROJECTS = dialogs.MODEL_FILES.replace(" (", f" and projects (*{PROJECT_SUFFIX} ")
_RECIPES = "Recipes (*.json)"
_RECIPE_SOURCES = "Recipes and exported models (*.json *.tflite *.litertlm *.task)"


class Commands(QObject):
    def __init__(self, window: QWidget, document: Document, settings: Settings) -> None:
        super().__init__(window)
        self._window, self._document, self._settings = window, document, settings
        self.projects = Projects(window, document, settings)
        self._reading_recipe = document.jobs.add()
        document.model_changed.connect(self._reading_recipe.drop)
        document.part_wanted.connect(self.open_part)

    @property
    def output(self) -> Path | None:
        """Where Export writes: beside the model or, for the sample, among the user's documents."""
        model = self._document.model
        if not model:
            return None
        preview = self._document.current_preview
        mode = "unchanged" if preview and preview.plan.changes_nothing else self._document.recipe.mode
        return self._folder / default_output(model, mode).name

    @property
    def _folder(self) -> Path:
        return dialogs.folder_for(self._document.path or next(iter(self._settings.recent_files), None))

    def may_quit(self) -> bool:
        if self._document.is_exporting:
            detail = "Unless it finishes first, no file will be written."
            if dialogs.ask(self._window, "Stop the export?", detail, "Keep exporting", "Stop") != "Stop":
                return False
        return self.projects.may_leave()

    def open(self, path: Path, other: Path | None = None, *, part: str | None = None) -> None:
        def open_other() -> None:
            self._document.open_other(None)  # the earlier one goes, even if the new one cannot be read
            self._document.open_other(other)

        if not self.projects.may_leave():
            return
        if is_project(path):
            self.projects.open(path)
        else:
            self._document.open(path, open_other, part)

    def open_part(self, part: Part) -> None:
        """Another model of the open bundle. A file that is being compared follows it."""
        model, other = self._document.model, self._document.other
        if model and model.bundle and part in model.bundle.models and part is not model.bundle.opened:
            beside = other.file.path if other and other.file and other.bundle else None
            self.open(part.data.file.path, beside, part=part.name)

    def choose_model(self) -> None:
        if path := dialogs.file_to_open(self._window, "Open", self._folder, _MODELS_AND_PROJECTS):
            self.open(path)

    def choose_other(self) -> None:
        if path := dialogs.file_to_open(self._window, "Compare with", self._folder, dialogs.MODEL_FILES):
            self._document.open_other(path)

    def open_sample(self) -> None:
        def add_its_data() -> None:
            self._document.open_other(None)
            self._document.sample_sets.load(
                {"calibration": resources.SAMPLE_CALIBRATION_DATA, "evaluation": resources.SAMPLE_TEST_DATA}
            )

        if self.projects.may_leave():
            self._document.open(resources.SAMPLE_MODEL, add_its_data)

    def close_model(self) -> None:
        if self.projects.may_leave():
            self._document.close_model()

    def take_dropped(self, paths: Sequence[Path]) -> None:
        from quantscope.quant.samples.readers.registry import is_data  # kept out of the launch
        from quantscope.quant.samples.text.tokenizer_files import is_tokenizer

        first, has_model = paths[0], self._document.model is not None
        if is_tokenizer(first) and has_model:
            self.add_data(paths)
        elif first.suffix.lower() == ".json" and has_model:
            self.open_recipe(first)
        elif is_data(first) and has_model:
            self.add_data(paths)
        elif is_data(first) or first.suffix.lower() == ".json":
            self._document.tell("error", f"Open a model first, then drop {first.name} on it.")
        else:
            self.open(*paths[:2])

    def add_data(self, paths: Sequence[Path] = ()) -> None:
        from quantscope.gui.data.dialog import ask_for_data  # kept out of the launch

        ask_for_data(self._document, self._window, paths)

    def choose_recipe(self) -> None:
        if path := dialogs.file_to_open(self._window, "Open a recipe", self._folder, _RECIPE_SOURCES):
            self.open_recipe(path)

    def open_recipe(self, path: Path) -> None:
        """Does not ask first: Undo brings the earlier recipe back."""

        def take(opened: OpenedRecipe) -> None:
            recipe, warnings = opened
            self._document.set_recipe(recipe, f"Open {text.elided(path.name, 30)}")
            self._document.mark_kept(recipe)
            self._document.tell(
                "warning" if warnings else "done", "\n".join([f"Opened the recipe {path.name}.", *warnings])
            )

        if model := self._document.model:
            self._reading_recipe.start(lambda _progress: _fitting_recipe(model, path), take)

    def save_recipe(self) -> bool:
        document, output = self._document, self.output
        if not document.model or not output:
            return False
        if not (
            path := dialogs.file_to_save(
                self._window, "Save the recipe", output.with_suffix(".json"), _RECIPES
            )
        ):
            return False
        try:
            check_output(document.model, path, force=True, other_inputs=document.project.inputs)
            write_recipe(document.recipe, path)
        except QuantscopeError as error:
            document.report(error)
            return False
        document.mark_kept(document.recipe)
        document.tell("done", f"Saved the recipe as {path.name}.")
        return True

    def export(self) -> None:
        if not (path := self.output):
            return
        if not os.path.lexists(path):
            return self._document.export(path)
        title, detail = (
            f"{text.plain(path.name)} already exists.",
            f"It is in {text.plain(str(path.parent))}.",
        )
        answer = dialogs.ask(self._window, title, detail, "Choose a name…", "Replace")
        if answer == "Replace":
            self._document.export(path, replace=True)
        elif answer:
            self.export_as()

    def export_as(self) -> None:
        if not (proposed := self.output):
            return
        if path := dialogs.file_to_save(self._window, "Export as", proposed, f"Models (*{proposed.suffix})"):
            self._document.export(path, replace=os.path.lexists(path))


def _fitting_recipe(model: Model, path: Path) -> OpenedRecipe:
    opened = open_recipe(path, model)
    match_rules(model, opened.recipe)
    return opened
