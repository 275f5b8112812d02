"""Opening, saving and recovering projects, with the questions that those may need."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEventLoop, QObject
from PySide6.QtWidgets import QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.project import stamp_of
from quantscope.gui.state.recovery import Copy, Recovery
from quantscope.gui.state.settings import Settings
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.basic import for_the_window
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.identify import PROJECT_SUFFIX, is_project

if TYPE_CHECKING:
    from quantscope.gui.state.snapshot import Reopened
    from quantscope.quant.project.opening import Problem
    from quantscope.quant.project.project import Project

_PROJECTS = f"Projects (*{PROJECT_SUFFIX})"
_FIND, _FIND_EARLIER, _USE, _GO_ON = "Find it…", "Find the earlier one…", "Use it as it is", "Go on without"
# By whether it is about the model, and whether that has only changed.
_QUESTIONS = {
    (True, False): ("Where is the model?", "The project's file is left as it is.", (_FIND,)),
    (True, True): (
        "Carry the recipes over to this model?",
        "The figures are kept, and marked as stale. Any rule that no longer fits is set aside and listed.",
        (_USE, _FIND_EARLIER),
    ),
    (False, False): (
        "Where are the samples?",
        "Without them, the project still keeps their description and all of its figures.",
        (_FIND, _GO_ON),
    ),
    (False, True): (
        "Use the changed samples?",
        "The figures are kept, and marked as stale.",
        (_USE, _FIND_EARLIER),
    ),
}


@dataclass(eq=False)
class _Attempt:
    file: Path
    project: Project
    stamp: tuple[int, ...] | None
    copy: Copy | None = None  # if the file holds unsaved work
    has_moved: bool = False
    accepted: set[Problem] = field(default_factory=set)


class Projects(QObject):
    def __init__(self, window: QWidget, document: Document, settings: Settings) -> None:
        super().__init__(window)
        self._window, self._document, self._project = window, document, document.project
        self.recovery, self._listing = Recovery(document, settings.folder), document.jobs.add()
        document.project.stored.connect(settings.note_opened)
        document.candidates.name_wanted.connect(self._rename)

    def may_leave(self) -> bool:
        """Whether the model may be closed: asks about work that would be lost."""
        self._await_saving()
        if not self._project.is_modified:
            return True
        detail = "The recipe, the candidates and what Tune found are otherwise lost."
        answer = dialogs.ask(self._window, "Save the project first?", detail, "Save…", "Discard")
        if answer != "Save…":
            return answer == "Discard"
        self.save()
        self._await_saving()
        return not self._project.is_modified

    def open(self, path: Path) -> None:
        """Does not ask about what is open, which stays unless the project can take its place."""
        self._document.opening.start(partial(_read, path.absolute()), self._ask_about_shares)

    def save(self) -> None:
        if not (path := self._project.path):
            return self.save_as()
        if self._project.was_changed_elsewhere:
            title = f"{text.plain(path.name)} has changed on disk since it was opened."
            answer = dialogs.ask(
                self._window, title, "To replace it loses those changes.", "Save As…", "Replace"
            )
            if answer != "Replace":
                return self.save_as() if answer else None
        self._project.save(path)

    def save_as(self) -> None:
        if not (model := self._document.path):
            return
        proposed = self._project.path or dialogs.folder_for(model) / f"{model.stem}{PROJECT_SUFFIX}"
        if not (path := dialogs.file_to_save(self._window, "Save the project", proposed, _PROJECTS)):
            return
        if not is_project(path):  # as with "model.v2", to which the dialog adds nothing
            path = path.with_name(path.name + PROJECT_SUFFIX)
            title = f"{text.plain(path.name)} already exists."
            if path.exists() and not dialogs.ask(self._window, title, "Replace it?", "Replace"):
                return
        self._project.save(path)

    def replace_model(self) -> None:
        folder = dialogs.folder_for(self._document.path)
        if path := dialogs.file_to_open(self._window, "Carry the work over to", folder, dialogs.MODEL_FILES):
            self._project.reload(path.absolute())

    def offer_recovery(self) -> None:
        """One copy at most is opened. Those that are neither opened nor discarded wait for the next start."""
        if copies := self.recovery.orphans():
            self._listing.start(partial(_readable, copies), self._ask_to_recover)

    def _ask_to_recover(self, attempts: list[_Attempt]) -> None:
        answer: str | None = "Discard"
        for attempt in attempts:
            assert attempt.copy
            if answer == "Discard":
                answer = dialogs.ask(self._window, *_recovery_question(attempt), "Recover", "Discard")
                if answer == "Discard":
                    attempt.copy.delete()
                elif answer:
                    self._find_files(attempt)
            attempt.copy.release()

    def _ask_about_shares(self, read: tuple[_Attempt, list[str]]) -> None:
        attempt, shares = read
        title = "The project names files on another computer."
        if not shares or dialogs.ask(self._window, title, f"They are on {text.listed(shares)}.", "Connect"):
            self._find_files(attempt)

    def _find_files(self, attempt: _Attempt) -> None:
        self._document.opening.start(partial(_reopen, attempt.project), partial(self._review, attempt))

    def _review(self, attempt: _Attempt, reopened: Reopened) -> None:
        from quantscope.quant.project.paths import relocated  # kept out of the launch

        for problem in reopened.found.problems:
            if problem in attempt.accepted:
                continue
            if (answer := self._ask(problem, attempt)) is None:
                return None
            if isinstance(answer, Path):
                attempt.project = relocated(attempt.project, problem.path, answer)
                attempt.has_moved = True
                return self._find_files(attempt)
            attempt.accepted.add(problem)
        self._document.open_other(None)
        if attempt.copy:
            # The project may have been saved since, so its stamp is unknown and Save will ask.
            self._project.take(reopened, attempt.project.recovery_of, None, is_as_saved=False)
            return self.recovery.adopt(attempt.copy)
        has_changes = attempt.has_moved or any(each.code == "changed" for each in reopened.found.problems)
        return self._project.take(reopened, attempt.file, attempt.stamp, is_as_saved=not has_changes)

    def _ask(self, problem: Problem, attempt: _Attempt) -> Path | str | None:
        """Another path, or the answer that accepts the problem, or None to give up."""
        title, consequence, answers = _QUESTIONS[problem.subject == "model", problem.code == "changed"]
        detail = f"{for_the_window(problem.text)}\n\n{consequence}"
        while (answer := dialogs.ask(self._window, title, detail, *answers)) in (_FIND, _FIND_EARLIER):
            wanted = f"Find {text.elided(problem.path.name)}"
            folder = dialogs.folder_for(None if attempt.copy else attempt.file)
            choose: Callable[[], Path | None] = (
                partial(dialogs.choose_folder, self._window, wanted, folder)
                if problem.is_folder
                else partial(
                    dialogs.file_to_open, self._window, wanted, folder, f"The same kind (*{problem.suffix})"
                )
            )
            if path := choose():
                return path.absolute()
        return answer

    def _await_saving(self) -> None:
        loop = QEventLoop()
        self._project.saving.changed.connect(loop.quit)
        while self._project.saving.is_running:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def _rename(self, name: str) -> None:
        if typed := dialogs.ask_for_text(self._window, "Rename the candidate", "Name", name):
            self._document.candidates.rename(name, typed)


def _recovery_question(attempt: _Attempt) -> tuple[str, str]:
    project, when = attempt.project, datetime.fromtimestamp((attempt.stamp or (0, 0))[1] / 1e9)
    kept = f", with {text.counted(len(project.candidates), 'candidate')}" * bool(project.candidates)
    return (
        f"Recover the unsaved work on {text.elided((project.recovery_of or project.model.path).name)}?",
        f"Quantscope did not close properly. It has the work as it was on {when:%Y-%m-%d at %H:%M}{kept}.",
    )


def _readable(copies: list[Copy], _progress: Progress) -> list[_Attempt]:
    """One from a later release is left for that release."""
    from quantscope.quant.project.file import read_project  # kept out of the launch

    attempts = []
    for copy in copies:
        with suppress(QuantscopeError):
            attempts.append(_Attempt(copy.path, read_project(copy.path), stamp_of(copy.path), copy))
    return attempts


def _read(file: Path, _progress: Progress) -> tuple[_Attempt, list[str]]:
    from quantscope.quant.project.file import read_project  # kept out of the launch
    from quantscope.quant.project.paths import other_shares

    stamp, project = stamp_of(file), read_project(file)
    return _Attempt(file, project, stamp), other_shares(project, file.resolve())


def _reopen(project: Project, progress: Progress) -> Reopened:
    from quantscope.gui.state.snapshot import reopen  # kept out of the launch

    return reopen(project, progress)
