"""The recipes and files that the user has kept, and the work that gives each its figures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.project import stamp_of
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.recipe.recipe import Recipe, all_rules, mode_of

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.project.measuring import Source
    from quantscope.quant.project.project import Candidate, Figures


class Candidates(QObject):
    """Keeping is no step to undo: whoever goes back to an earlier recipe must not lose the later one."""

    changed = Signal()
    name_wanted = Signal(str)  # a message's "Rename" button

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.job = document, document.jobs.add("Measuring a candidate")
        self.items: tuple[Candidate, ...] = ()
        self._failures: dict[Recipe | Path, str] = {}
        self._queue: list[Recipe | Path] = []  # The first is being measured, unless calibration is awaited.
        self._stamps: dict[Path, object] = {}  # of the kept files, when they were last hashed
        self._hashing = document.jobs.add()
        document.footing.looking.connect(self._look_at_the_files)
        self.job.cancelled.connect(self._give_up)
        document.model_changed.connect(partial(self.restore, ()))
        document.calibration_changed.connect(self._measure_next)
        for signal in (document.recipe_changed, document.footing.changed):
            signal.connect(self.changed)

    @property
    def present(self) -> Candidate | None:
        """The one whose recipe is the document's."""
        return self.holding(self._document.recipe)

    def holding(self, source: Recipe | Path) -> Candidate | None:
        return next((each for each in self.items if each.source == source), None)

    def named(self, name: str) -> Candidate | None:
        return next((each for each in self.items if each.name == name), None)

    def is_awaited(self, candidate: Candidate) -> bool:
        return candidate.source in self._queue

    def failure(self, candidate: Candidate) -> str:
        return self._failures.get(candidate.source, "") if self._failures else ""

    def staleness(self, candidate: Candidate) -> str:
        """Why its figures are stale, as a sentence; empty if they are not."""
        if not (figures := candidate.figures):
            return ""
        if candidate.file and not candidate.digest:
            return f"Its file, {candidate.file}, is missing."
        changed = self._document.footing.changes(figures.basis)
        changed += ["file" if candidate.file else "recipe"] * (figures.source != candidate.digest)
        return f"The {' and the '.join(changed)} changed after it was measured." if changed else ""

    def made_from(self, source: Recipe | Path) -> Source:
        """The document's preview, if that is its result."""
        preview = self._document.current_preview
        return preview if preview and preview.recipe == source else source

    def keep(self, source: Recipe | Path, name: str = "") -> None:
        """Under a name that says what it is, unless one is given."""
        from quantscope.quant.project.project import Candidate  # kept out of the launch

        if kept := self.holding(source):
            return self._document.tell("note", f'It is kept already, as "{kept.name}".')
        recipe, file = (source, None) if isinstance(source, Recipe) else (None, source)
        name = name or (_name_for(source) if isinstance(source, Recipe) else text.plain(source.name))
        name = text.unused(name, [each.name for each in self.items])
        self.items += (Candidate(name, recipe, file),)
        self._document.footing.follow()
        self.measure(self.items[-1:])
        self._document.tell("done", f'Kept as "{name}".', "Rename…", partial(self.name_wanted.emit, name))

    def switch_to(self, candidate: Candidate) -> None:
        if candidate.recipe:
            self._document.set_recipe(candidate.recipe, f"Switch to {text.elided(candidate.name, 30)}")
            self._document.comparisons.compare_with(None)

    def rename(self, name: str, typed: str) -> None:
        if (new := " ".join(typed.split())) and new != name:
            if self.named(new):
                return self._document.tell("error", f'Another candidate is named "{new}".')
            self._hold(replace(each, name=new) if each.name == name else each for each in self.items)

    def relocate(self, candidate: Candidate, file: Path) -> None:
        self._hold(replace(each, file=file) if each is candidate else each for each in self.items)
        self.measure([each for each in self.items if each.file == file])

    def remove(self, unwanted: Sequence[Candidate]) -> None:
        places = [(place, each) for place, each in enumerate(self.items) if each in unwanted]
        self._hold(each for each in self.items if each not in unwanted)
        if self._queue and not self.holding(self._queue[0]):
            self.job.drop()
        self._queue = [source for source in self._queue if self.holding(source)]
        self._measure_next()
        said = f"Removed {text.listed([each.name for each in unwanted])}."
        self._document.tell("note", said, "Put back", partial(self._put_back, places))

    def measure(self, wanted: Iterable[Candidate]) -> None:
        for candidate in wanted:
            self._failures.pop(candidate.source, None)
            self._queue += [candidate.source] * (not self.is_awaited(candidate))
        self._measure_next()

    def restore(self, items: Iterable[Candidate]) -> None:
        self.job.drop()
        self._hashing.drop()
        self._queue, self._failures, self._stamps = [], {}, {}
        self._hold(items)

    def _hold(self, items: Iterable[Candidate]) -> None:
        self.items = tuple(items)
        self.changed.emit()

    def _put_back(self, places: list[tuple[int, Candidate]]) -> None:
        items = list(self.items)
        for place, candidate in places:
            if not self.holding(candidate.source):
                name = text.unused(candidate.name, [each.name for each in items])
                items.insert(place, replace(candidate, name=name))
        self._hold(items)

    def _measure_next(self) -> None:
        document = self._document
        is_free = not self.job.is_running and not document.calibrating.is_running
        if self._queue and is_free and document.statistics:
            work = partial(_measure, document.statistics, self.made_from(self._queue[0]), document.evidence)
            self.job.start(work, self._take, self._fail)
        self.changed.emit()

    def _take(self, figures: Figures) -> None:
        source = self._queue.pop(0)
        self.items = tuple(
            replace(each, figures=figures, digest=figures.source) if each.source == source else each
            for each in self.items
        )
        self._measure_next()

    def _fail(self, error: Exception) -> None:
        self._failures[self._queue.pop(0)] = failure_message(error)
        self._measure_next()

    def _look_at_the_files(self) -> None:
        stamps = {each.file: stamp_of(each.file) for each in self.items if each.file}
        changed = [file for file, stamp in stamps.items() if self._stamps.get(file, ()) != stamp]
        if changed and not self._hashing.is_running:
            self._stamps = dict(stamps)
            self._hashing.start(partial(_digests, changed), self._take_digests)

    def _take_digests(self, digests: dict[Path, str | None]) -> None:
        self._hold(
            replace(each, digest=digests.get(each.file, each.digest)) if each.file else each
            for each in self.items
        )

    def _give_up(self) -> None:
        self._queue = []
        self.changed.emit()


def _name_for(recipe: Recipe) -> str:
    mode, rules = mode_of(recipe), len(all_rules(recipe))
    has_own_type = "weight_type" not in mode.ignores and recipe.weight_type != mode.weight_types[0]
    words = [
        mode.name,
        f"{recipe.weight_type} weights" * has_own_type,
        text.counted(rules, "rule") * bool(rules),
    ]
    return ", ".join(filter(None, words))


def _digests(files: list[Path], progress: Progress) -> dict[Path, str | None]:
    from quantscope.quant.project.digests import source_digest  # kept out of the launch

    return {file: source_digest(file, progress) for file in files}


def _measure(statistics: Statistics, source: Source, evidence: Evidence, progress: Progress) -> Figures:
    from quantscope.quant.project.measuring import measure  # kept out of the launch

    return measure(statistics, source, evidence, progress)
