"""Starts the real window and plays one scenario in it: `window_probe.py SCENARIO MODEL [MORE ...]`.

A scenario is a generator, which yields a condition to wait for and returns its figures. It is driven by a
timer in the window's own event loop, so the gap between two ticks is how long a click would have waited.
"""

import json
import math
import os
import sys
import threading
import time
import traceback
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from quantscope.gui import launcher
from quantscope.gui.app import application

TICK_MILLISECONDS = 4
PATIENCE_SECONDS = 20  # running the largest models layer by layer takes minutes of the same steps
LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class Player:
    def __init__(self, window, scenario, paths):
        self.window, self.document = window, window.document
        self.phase, self.stalls = "opening", {}
        self._steps, self._awaited, self._last = scenario(self, *paths), lambda: True, None
        self._timer = QTimer(window, interval=TICK_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self.document.told.connect(self._hear)

    def _hear(self, message):
        if message.level == "error":
            print(f"while {self.phase}: {message.text}", file=sys.stderr, flush=True)
            os._exit(1)

    def _tick(self):
        earlier, self._last = self._last, time.perf_counter()
        if earlier:
            self.stalls[self.phase] = max(self.stalls.get(self.phase, 0), self._last - earlier)
        try:
            if self._awaited():
                self._awaited = next(self._steps) or (lambda: True)
        except StopIteration as end:
            print(json.dumps(end.value), flush=True)
            self._timer.stop()
            self.window.shut_down()
            os._exit(0)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    @property
    def canvas(self):
        return self.window.tabs.show_tab("Graph").view.canvas

    def shows_overview(self):
        tab = self.window.tabs.show_tab("Overview")
        return tab.costs.map.tiles and self.document.overview.work

    def shows_all(self):
        return self.canvas.scene and self.document.tensor_figures.distribution

    def settle(self, seconds=0.5):
        """Until no job has run for a while, since some start after a delay."""
        busy = time.perf_counter()

        def is_settled():
            nonlocal busy
            busy = busy if self.document.jobs.is_idle else time.perf_counter()
            return time.perf_counter() - busy > seconds

        return is_settled


def after(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


def status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def launch(player, _model):
    yield lambda: player.document.model and player.window.tree.updatesEnabled()
    QApplication.sendPostedEvents()  # paints what is due
    tree = time.time()
    yield player.shows_overview
    QApplication.sendPostedEvents()
    painted = time.time()
    yield lambda: player.document.preview
    return {"tree": tree, "painted": painted, "preview": time.time(), "peak": status("VmHWM") / 1024}


def stalls(player, model, samples, output):
    """The longest gap in each phase, and the phases that were cancelled because they took too long."""
    window, document, cancelled = player.window, player.document, []

    def finish(job, seconds=PATIENCE_SECONDS):
        enough = after(seconds)
        yield lambda: enough() or not job.is_running
        if job.is_running:
            cancelled.append(player.phase)
            job.cancel()
        yield after(0.5)

    for is_shown in (player.shows_overview, player.shows_all):
        player.phase = "opening"
        yield is_shown
        yield lambda: document.current_preview
        yield player.settle(1.5)

        player.phase = "toggling"
        for _ in range(2):
            window.controls.float16.click()
            yield lambda: document.current_preview
            yield after(1)

    player.phase = "exporting"
    document.export(output, replace=True)
    yield from finish(document.exporting)

    player.phase = "comparing"
    tab, comparisons = window.tabs.show_tab("Compare"), document.comparisons
    yield
    if not comparisons.is_running:
        tab.run.click()
    yield from finish(comparisons.job)
    assert not comparisons.failure, comparisons.failure
    for page in range(1, tab.pages.count()):
        tab.pages.setCurrentIndex(page)
        yield after(0.5)
    yield lambda: tab.page.left.canvas.scene and tab.page.right.canvas.scene
    yield after(0.5)

    player.phase = "tuning"
    tab = window.tabs.show_tab("Tune")
    yield
    document.sample_sets.load({"calibration": samples})
    yield lambda: document.calibration_samples
    yield from finish(document.calibrating)
    if document.calibration:
        tab.limit.field.setText(str(document.preview.size))
        tab.run.click()
        assert tab.searches.job.is_running
        yield from finish(tab.searches.job)
        assert not tab.searches.failure, tab.searches.failure

    player.phase = "reopening"
    window.tabs.show_tab("Overview")
    document.open(model)
    yield lambda: not document.opening.is_running and player.shows_overview() and document.current_preview
    yield after(3)
    return {"longest": player.stalls, "cancelled": cancelled}


def calibrating(player, _model, samples):
    """Seconds from adding samples in int8 mode to the first verdict on them, and to the final one."""
    document, quality = player.document, player.document.quality
    yield player.shows_overview
    document.set_recipe(replace(document.recipe, mode="int8"), "Take int8")
    yield player.settle(1)
    started = time.perf_counter()
    document.sample_sets.load({"calibration": samples})
    yield lambda: quality.result and not quality.result.synthetic
    first = time.perf_counter() - started
    yield lambda: document.current_preview and not quality.staleness
    return {"first": first, "final": time.perf_counter() - started}


def frame_rate(widget, act, frames=120):
    """Frames a second, when each waits for the event loop to turn and the widget to be painted."""
    start = time.perf_counter()
    for frame in range(frames):
        act(frame)
        QApplication.processEvents()
        widget.repaint()
    return frames / (time.perf_counter() - start)


def wheel(widget, angle, modifier=Qt.KeyboardModifier.NoModifier):
    at = QPointF(widget.rect().center())
    how = NO_BUTTON, modifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(at, widget.mapToGlobal(at), QPoint(), QPoint(0, angle), *how))


def mouse(widget, kind, at, button, held):
    at, modifier = QPointF(at), Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(widget, QMouseEvent(kind, at, widget.mapToGlobal(at), button, held, modifier))


def navigate(player, _model):
    """The slowest of the zoom levels counts, with every block expanded and full cards."""
    yield player.shows_all
    view = player.window.tabs.show_tab("Graph").view
    view.set_compact(False)
    view.set_all_expanded(True)
    yield player.settle()
    canvas, rates = player.canvas, []
    for zoom in (1, 0.5, 0.25, 0.1, 0.01, 0.001, 0):
        canvas.zoom_by(zoom / canvas.camera.zoom)
        rates.append(frame_rate(canvas, lambda frame: wheel(canvas, -20 if frame < 30 else 20), 60))
    control = Qt.KeyboardModifier.ControlModifier
    zooming = frame_rate(canvas, lambda frame: wheel(canvas, 120 if frame < 45 else -120, control), 90)
    return {"panning": min(rates), "zooming": zooming}


def drag(player, _model, seconds=3):
    """A mouse reports every 8 ms. Counts the frames that show a new estimate."""
    yield player.shows_all
    figures = player.document.tensor_figures
    yield lambda: figures.chosen  # at once, while the other ranges are still being measured
    plot, shown = player.window.plots.page, set()
    viewport, paint = plot.view.viewport(), plot.lanes.paint
    plot.lanes.paint = lambda *given: (paint(*given), figures.estimate and shown.add(figures.estimate.high))
    yield after(0.1)
    start = plot.view.mapFromScene(plot.box.mapViewToScene(QPointF(figures.chosen.high, 0))) - QPoint(0, 20)
    mouse(viewport, QEvent.Type.MouseMove, start, NO_BUTTON, NO_BUTTON)
    mouse(viewport, QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
    began = time.perf_counter()
    while (spent := time.perf_counter() - began) < seconds:
        at = start - QPoint(math.ceil(spent / seconds * 0.42 * viewport.width()), 0)
        mouse(viewport, QEvent.Type.MouseMove, at, NO_BUTTON, LEFT)
        yield after(0.006)
    mouse(viewport, QEvent.Type.MouseButtonRelease, at, LEFT, NO_BUTTON)
    released = time.perf_counter()
    yield lambda: (chosen := figures.chosen) and chosen.method == "custom" and not chosen.is_estimate
    return {"dragging": len(shown) / spent, "exact": time.perf_counter() - released}


def cycle(player, *models):
    """What the process holds after each of twenty models has been opened, measured and closed."""
    document, held = player.document, []
    for number in range(20):
        document.open(models[number % len(models)])
        yield lambda: not document.opening.is_running and player.shows_all()
        yield lambda: document.quality.result
        document.close_model()
        yield player.settle(2)
        children = Path(f"/proc/self/task/{threading.get_native_id()}/children").read_text().split()
        files = len(list(Path("/proc/self/fd").iterdir()))
        held.append([status("VmRSS") / 1024, status("Threads"), len(children), files])
    return held


def main(scenario, *paths):
    class Played(application.MainWindow):
        def __init__(self, *given):
            super().__init__(*given)
            self.player = Player(self, globals()[scenario], list(map(Path, paths)))

    application.MainWindow = Played
    launcher.main(paths[:1])


if __name__ == "__main__":
    main(*sys.argv[1:])
