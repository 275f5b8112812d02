"""The Tune tab: takes a limit, plots the search as it runs, and loads the point that is clicked."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.searches import LOSSY, PROMISE
from quantscope.gui.tune import figures
from quantscope.gui.tune.card import PointCard
from quantscope.gui.tune.chart import Chart
from quantscope.gui.tune.legend import Legend
from quantscope.gui.tune.limit import LimitRow
from quantscope.gui.tune.points import PointList
from quantscope.gui.widgets.banner import Banner
from quantscope.gui.widgets.basic import (
    ElidedLabel,
    EmptyState,
    Level,
    for_the_window,
    having,
    rule,
    set_obstacle,
)
from quantscope.gui.widgets.headline import Headline
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import all_rules
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.tuning.result import Point
from quantscope.schema.errors import QuantscopeError


class TuneTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self.searches = document, document.searches
        self.chosen: Point | None = None  # that the card describes
        self._visited: Point | None = None
        self._complaint = ""  # about what was typed
        self.limit, self.picks_mode = (
            LimitRow(self.searches.device),
            having(QCheckBox("Pick the mode"), checked=True),
        )
        self.target, self.run = ElidedLabel(tone="muted"), QPushButton()
        self.banner, self.headline = Banner("search"), Headline("Use this recipe")
        self.add_data = having(QPushButton("Add data…"), objectName="primary")
        self.empty = EmptyState(button=self.add_data)
        self.chart, self.points, self.card = Chart(), PointList(), PointCard(document)
        self._legend, self._results = Legend(), QWidget()
        self._stack = stack(self.empty, self._results)
        self._lay_out()

        self.run.clicked.connect(self._run_or_cancel)
        self.limit.entered.connect(self._run)
        self.limit.edited.connect(self._withdraw_complaint)
        self.picks_mode.toggled.connect(self._show)
        self.add_data.clicked.connect(document.data_wanted)
        self.chart.clicked.connect(self._load)
        self.points.taken.connect(self._load)
        self.points.visited.connect(self._visit)
        self.card.load.clicked.connect(lambda: self._load(self.chosen))
        self.headline.button.clicked.connect(lambda: self._load(self._best))
        document.recipe_changed.connect(self._follow_recipe)
        document.model_changed.connect(self._withdraw_complaint)
        self.searches.changed.connect(self._show)
        self.searches.job.changed.connect(self._show_state)
        self.searches.restored.connect(self._show_settings)
        self._show_settings()

    def _lay_out(self) -> None:
        self.run.setMinimumWidth(self.fontMetrics().horizontalAdvance("Tune again") + 30)
        plot = vbox(self._legend, self.chart, grows=self.chart)
        middle = hbox(plot, self.points, grows=plot)
        vbox(rule(), middle, rule(), self.card, on=self._results, grows=middle)
        controls = self.limit, self.picks_mode, self.target, self.run
        head = hbox(*controls, grows=self.target, margins=(12, 8, 12, 8), spacing=10)
        vbox(head, self.banner, self.headline, self._stack, on=self, grows=self._stack)

    @property
    def _best(self) -> Point | None:
        return self.searches.result.best if self.searches.result else None

    def showEvent(self, _event: QShowEvent) -> None:
        self._show()

    def _show_settings(self) -> None:
        if self.searches.settings:
            goal, picks_mode = self.searches.settings
            self.limit.show_goal(goal)
            self.picks_mode.setChecked(picks_mode)

    def _run_or_cancel(self) -> None:
        (self.searches.run_or_cancel if self.searches.is_running else self._run)()

    def _run(self) -> None:
        if self.searches.obstacle or self.searches.job.is_running:
            return
        try:
            goal = self.limit.goal()
        except QuantscopeError as error:
            self._complaint = str(error)
            self.limit.field.setFocus()
            return self._show_state()
        self._complaint, self._visited = "", None
        self.searches.start(goal, self.picks_mode.isChecked())

    def _withdraw_complaint(self) -> None:
        self._complaint = ""
        self._show_state()

    def _load(self, point: Point | None) -> None:
        if point:
            self.searches.load(point)
            self._visit(point)

    def _visit(self, point: Point) -> None:
        self._visited = point
        self._show()

    def _follow_recipe(self) -> None:
        """Undo and Redo move the selection too. An edited point stays selected, as no longer loaded."""
        for point in self.searches.points:
            if point.trial.recipe == self._document.recipe:
                self._visit(point)

    def _show(self) -> None:
        if not self.isVisible() and self.searches.points:  # Without any, it lets go of those it has.
            return
        request, points, best = self.searches.search, self.searches.points, self._best
        if self._visited not in points:
            self._visited = None
        goal, self.chosen = request.goal if request else None, self._visited or best
        self.chart.show_points(points, goal, best, self.chosen)
        self.points.show_points(points, goal, best, self.chosen)
        self.card.show_point(request, self.chosen)
        self._legend.set_marks(best is not None, any(goal and goal.excess_ram(p.trial) for p in points))
        self._stack.setCurrentWidget(self._results if points else self.empty)
        self._show_state()
        self._show_headline()

    def _show_state(self) -> None:
        document, searches, obstacle = self._document, self.searches, self.searches.obstacle
        job, samples = searches.job, document.calibration_samples
        can_tune = document.model is not None and document.model.format == "tflite"
        locked = "Cancel the search to change this." if job.is_running else None
        locked = obstacle[0] if obstacle and not can_tune else locked
        mode = figures.option_text("mode", document.recipe.mode)
        self.limit.set_has_labels(samples is not None and samples.is_labelled)
        has_arena = parse_target(document.recipe.target).has_arena
        self.limit.set_has_arena(has_arena)
        set_obstacle(self.limit, locked)
        set_obstacle(self.picks_mode, locked, f"Clear it if your hardware needs the recipe's mode, {mode}.")
        target = f"for {figures.option_text('target', document.recipe.target)}"
        # The field for RAM takes the room of this remark, and names the target itself.
        self.target.show_text(
            "" if has_arena else target if self.picks_mode.isChecked() else f"{mode} {target}",
            f"Tune searches {target}, the recipe's target. Change it under Quantization.",
        )
        self.run.setText("Cancel" if job.is_running else "Tune again" if searches.points else "Tune")
        purpose = "Stops, and keeps the best so far." if job.is_running else PROMISE
        set_obstacle(self.run, obstacle[0] if obstacle and not job.is_running else None, purpose)
        self.add_data.setVisible(can_tune and samples is None)
        self.empty.say(*self._absence())
        if self._complaint:
            self.banner.say("error", "Check the limit.", text.plain(self._complaint))
        elif job.is_running:
            tried = f"{text.counted(len(searches.points), 'file')} so far" if searches.points else ""
            self.banner.say("accent", f"{job.activity}…", searches.staleness or tried, job.fraction or 0)
        elif searches.points and searches.failure:
            self.banner.say("error", "The search failed.", searches.failure_text)
        elif searches.points and searches.staleness:
            self.banner.say("warning", "Stale results.", searches.staleness)
        else:
            self.banner.hide()

    def _absence(self) -> tuple[str, str]:
        searches = self.searches
        if searches.job.is_running:
            return "Building the first files…", "Each appears here as soon as it has been run."
        if searches.obstacle:
            return searches.obstacle
        if searches.failure:
            return "The search failed", searches.failure_text
        if searches.search and not searches.staleness:
            return "The search was cancelled", "Nothing had been measured yet. Press Tune to start again."
        base = searches.base
        rules = len(all_rules(base))
        kept = f"\nIt leaves alone what your {text.counted(rules, 'rule')} settled." if rules else ""
        return "Give a limit, and press Tune", PROMISE + kept

    def _show_headline(self) -> None:
        tuning = self.searches.result
        if not (tuning and tuning.best):
            return self.headline.hide()
        is_stale = bool(self.searches.staleness)
        is_good = tuning.is_met and LOSSY not in tuning.warnings
        level: Level = "note" if is_stale or tuning.was_cancelled else "done" if is_good else "warning"
        title, evidence = figures.headline(tuning)
        remarks = map(for_the_window, dict.fromkeys((*tuning.notes, *tuning.warnings)))
        self.headline.say(level, title, " ".join([evidence, *remarks]))
        is_loaded = tuning.best.trial.recipe == self._document.recipe
        self.headline.button.setText("Loaded" if is_loaded else "Use this recipe")
        stale = f"{self.searches.staleness} Tune again." if is_stale else None
        obstacle = "This is the recipe now. Export writes it." if is_loaded else stale
        set_obstacle(
            self.headline.button, obstacle, "Makes it the recipe, to edit or export. It can be undone."
        )
        self.headline.button.show()
