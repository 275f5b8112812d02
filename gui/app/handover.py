"""What goes to someone else along with an export: a report, and the means to repeat it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QGuiApplication
from PySide6.QtWidgets import QWidget

from quantscope.gui.app.commands import Commands
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import dialogs
from quantscope.quant.base.progress import Progress
from quantscope.quant.cli.shells import LOCAL_SHELL, LOCAL_SHELLS, SHELLS
from quantscope.quant.pipeline.destinations import Destination, check_output
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.recipe.file import write_recipe
from quantscope.quant.recipe.provenance import is_recorded
from quantscope.schema.digests import sha256
from quantscope.schema.errors import QuantscopeError

if TYPE_CHECKING:
    from quantscope.quant.cli.reproduce import Invocation


class Handover(QObject):
    def __init__(self, window: QWidget, document: Document, commands: Commands) -> None:
        super().__init__(window)
        self._window, self._document, self._commands = window, document, commands
        self._actions: list[QAction] = []
        self._hashing, self._is_hashed = document.jobs.add(), False
        self._saving = document.jobs.add("Saving the recipe")
        document.model_changed.connect(self._start_over)
        document.preview_changed.connect(self._follow_preview)

    def fill(self, add: Callable[..., QAction]) -> None:
        """`add` puts an action in the menu."""
        for shell in LOCAL_SHELLS:
            title = "Copy as Comma&nd" + f" for {SHELLS[shell].label}" * (len(LOCAL_SHELLS) > 1)
            self._actions.append(add(title, partial(self.copy_command, shell), needs_model=False))
        self._actions.append(add("Copy as P&ython", self.copy_python, needs_model=False))
        self._actions.append(add("Save Repor&t…", self.save_report, needs_model=False))
        self._actions.append(
            add("Save Recipe &for litert-quantizer…", self.save_litert_recipe, needs_model=False)
        )
        self._follow_preview()

    def save_report(self) -> None:
        if path := self._ask("Save the report", ".html", "Web pages (*.html)"):
            self._document.comparisons.save_report(path)

    def save_litert_recipe(self) -> None:
        def tell(lost: list[str]) -> None:
            self._document.tell(
                "warning" if lost else "done", "\n".join([f"Saved the recipe as {path}.", *lost])
            )

        preview = self._document.current_preview
        if preview and (path := self._ask("Save the recipe", ".litert.json", "Recipes (*.json)")):
            protected = tuple(self._document.project.inputs)
            self._saving.start(partial(_save_litert_recipe, preview, path, protected), tell)

    def _ask(self, title: str, suffix: str, kinds: str) -> Path | None:
        output = self._commands.output
        return output and dialogs.file_to_save(self._window, title, output.with_suffix(suffix), kinds)

    def copy_command(self, shell: str = LOCAL_SHELL) -> None:
        from quantscope.quant.cli.reproduce import CommandTooLong  # kept out of the launch

        try:
            invocation = self._invocation()
            try:
                line: str | None = invocation.command(shell)
            except CommandTooLong as error:
                line = self._command_with_a_file(invocation, shell, str(error))
        except QuantscopeError as error:
            return self._document.report(error)
        if line:
            self._copy(line, "the command", invocation.command_remark)

    def copy_python(self) -> None:
        try:
            self._copy(self._invocation().python(), "the Python")
        except QuantscopeError as error:
            self._document.report(error)

    def _invocation(self) -> Invocation:
        from quantscope.quant.cli.reproduce import Invocation  # kept out of the launch

        preview, output = self._document.current_preview, self._commands.output
        if not preview or not output:
            raise QuantscopeError("The result is not ready.")
        if self._document.file_is_outdated or getattr(
            self._document.calibration_samples, "is_outdated", False
        ):
            raise QuantscopeError(
                "The model or the samples changed on disk, so that would write another file. "
                "Choose File > Reload first."
            )
        return Invocation.of(preview, self._document.evidence, output)

    def _command_with_a_file(self, invocation: Invocation, shell: str, why: str) -> str | None:
        model = self._document.model
        if not model or not dialogs.ask(self._window, "Save the recipe for the command?", why, "Save…"):
            return None
        if not (path := self._ask("Save the recipe", ".json", "Recipes (*.json)")):
            return None
        check_output(model, path, force=True, other_inputs=self._document.project.inputs)
        write_recipe(invocation.recipe, path)
        return invocation.command(shell, path)

    def _copy(self, content: str, noun: str, remark: str = "") -> None:
        QGuiApplication.clipboard().setText(content)
        self._document.tell("done", f"Copied {noun} that writes this very file. {remark}".strip())

    def _start_over(self) -> None:
        self._is_hashed = False
        self._hashing.drop()

    def _follow_preview(self) -> None:
        preview = self._document.current_preview
        for action in self._actions:
            action.setEnabled(preview is not None)
        if not preview or self._is_hashed or not is_recorded(preview.plan.model, preview.recipe):
            return
        # After the first preview, so that neither it nor the export waits. A fault is the export's to report.
        if stored := preview.plan.model.stored:
            self._is_hashed = True
            self._hashing.start(lambda progress: sha256(stored, progress.check), _ignore, _ignore)


def _save_litert_recipe(
    preview: Preview, path: Path, protected: tuple[Path, ...], _progress: Progress
) -> list[str]:
    from quantscope.quant.report.litert_recipe import write_litert_recipe  # kept out of the launch

    # The dialog has asked about replacing the file.
    to = Destination(dry_run=True, force=True, litert_recipe=path, protected=protected)
    to.check(preview.plan.model, preview.recipe.mode, ())
    return write_litert_recipe(preview.plan, path, replace=True)


def _ignore(_answer: object) -> None:
    pass
