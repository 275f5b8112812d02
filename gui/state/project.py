"""The document as a project: what is saved of it, whether that has changed, and putting it back."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.recipe.recipe import default_recipe

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.gui.state.snapshot import Reopened
    from quantscope.quant.project.project import Project


class ProjectState(QObject):
    changed = Signal()  # perhaps `path`, or anything that is saved
    stored = Signal(object)  # the Path of a project that was opened or saved

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.saving = document, document.jobs.add("Saving the project")
        self.path: Path | None = None
        self._saved: object = None  # the state that its file holds, if it is known to
        self._stamp: tuple[int, ...] | None = None
        document.model_changed.connect(self._forget)
        signals = document.samples_changed, document.task_changed, document.searches.changed
        for signal in (document.candidates.changed, document.searches.device.changed, *signals):
            signal.connect(self.changed)

    @property
    def is_modified(self) -> bool:
        """Without a project's file, a recipe that was saved or exported is safe, and data is soon added."""
        document = self._document
        if not document.model:
            return False
        if self.path:
            return self._state != self._saved
        has_edits = document.recipe not in (document.kept_recipe, default_recipe(document.model))
        return has_edits or bool(document.candidates.items or document.searches.points)

    @property
    def was_changed_elsewhere(self) -> bool:
        return self.path is not None and stamp_of(self.path) not in (None, self._stamp)

    @property
    def inputs(self) -> list[Path]:
        """What no output may replace, besides the model."""
        document = self._document
        data = [path for request in document.sample_sets.described.values() for path in request.files()]
        return [*data, *filter(None, [self.path, *(each.file for each in document.candidates.items)])]

    @property
    def _state(self) -> object:
        """The selection is saved too, but is not worth a question."""
        document, searches = self._document, self._document.searches
        described = dict(document.sample_sets.described)
        tune = searches.settings, searches.kept or searches.result, dict(searches.device.typed)
        return document.recipe, document.task, described, document.candidates.items, tune

    def snapshot(self) -> Callable[[Progress], Project]:
        """Freezes the work now. What it returns does the hashing, and so belongs in a job."""
        from quantscope.gui.state.snapshot import Snapshot  # kept out of the launch

        return Snapshot.of(self._document).project

    def save(self, path: Path) -> None:
        from quantscope.gui.state.snapshot import save  # kept out of the launch

        def take(stamp: tuple[int, ...] | None) -> None:
            self._note(path.absolute(), state, stamp)
            self._document.tell("done", f"Saved the project as {path.name}.")

        if model := self._document.model:
            state = self._state
            self.saving.start(partial(save, self.snapshot(), model, path), take)

    def take(
        self, reopened: Reopened, path: Path | None, stamp: tuple[int, ...] | None, is_as_saved: bool
    ) -> None:
        """In place of all that is open."""
        from quantscope.gui.state.snapshot import restore  # kept out of the launch

        restore(self._document, reopened)
        self._note(path, self._state if is_as_saved else None, stamp)
        found = reopened.found
        said = [problem.text for problem in found.problems if problem.code != "changed"]
        for name, remarks in found.remarks.items():
            said += [f'In "{name}": {remark}' if name else remark for remark in remarks]
        if unfit := sum(len(each.unfit) for each in found.project.candidates if found.remarks):
            said.insert(0, f"The recipes were carried over, but for {text.counted(unfit, 'rule')}.")
        if said:
            self._document.tell("warning", "\n".join(said))

    def reload(self, other: Path | None = None) -> None:
        """Reads the model and the data again, or `other` in the model's place, and carries the work over."""
        from quantscope.gui.state.snapshot import reopen  # kept out of the launch

        def work(progress: Progress) -> Reopened:
            project = snapshot(progress)
            project = replace(project, model=replace(project.model, path=other or project.model.path))
            return reopen(project, progress)

        def take(reopened: Reopened) -> None:
            if not reopened.opened:
                return document.tell("error", reopened.found.problems[0].text)
            if self._state != state:  # It was edited meanwhile.
                return self.reload(other)
            is_as_saved = not (other or reopened.found.problems) and state == self._saved
            kept = document.kept_recipe
            self.take(reopened, self.path, self._stamp, is_as_saved)
            document.mark_kept(kept)

        if (document := self._document).model:
            snapshot, state = self.snapshot(), self._state
            document.opening.start(work, take)

    def _note(self, path: Path | None, saved: object, stamp: tuple[int, ...] | None) -> None:
        self.path, self._saved, self._stamp = path, saved, stamp
        if path:
            self.stored.emit(path)
        self.changed.emit()

    def _forget(self) -> None:
        self.saving.drop()
        self._note(None, None, None)


def stamp_of(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        found = path.stat()
        return found.st_size, found.st_mtime_ns
    return None
