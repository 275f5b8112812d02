"""Both masks over the picture, the changed pixels, and each class's IoU."""

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.mask import Mask
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.views.parts import Bar, Bars, Colour, Pane, Pictures, Saveable, View
from quantscope.quant.views.pixels import CHANGED, class_colours, dimmed, resized
from quantscope.quant.views.viewer import Note, Scene, Survey, Viewer, overall
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_OPACITY = 0.6
_MOST_KEYS, _MOST_BARS = 6, 100


class MaskViewer(Viewer[Mask]):
    def __init__(self, metric: Mask, model: Model, names: tuple[str, ...]) -> None:
        super().__init__(metric, model, names)
        self.has_threshold = metric.pixels.channels == 1 and not metric.is_ids

    def name(self, index: int) -> str:
        is_binary = self.metric.count == 2 and len(self._names) < 2
        return ("background", "foreground")[index] if is_binary else super().name(index)

    def _ious(self, before: Batch, after: Batch) -> Array:
        return self.metric.ious(self.metric.tally(before, after)[0])

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        present = np.flatnonzero(~np.isnan(self._ious(before, after)))
        return Note(f"IoU {1 - change:.2f}", 1 - change < self.metric.good, tuple(present.tolist()))

    def of_sample(self, scene: Scene) -> View:
        before, after = scene.shown.pair
        ours, theirs = self.metric.predict(before[0])[0], self.metric.predict(after[0])[0]
        picture, ious = scene.shown.picture, self._ious(before, after)
        if picture is None:
            picture = np.full((*ours.shape, 3), 96, np.uint8)
        size = max(picture.shape[0], ours.shape[0]), max(picture.shape[1], ours.shape[1])
        picture, old, new = (resized(values, *size) for values in (picture, ours, theirs))
        # Colours go to the classes of this picture by their area, so that the largest never look alike.
        areas = np.bincount(np.append(ours, theirs), minlength=self.metric.count)
        by_area = [int(n) for n in np.argsort(-areas, kind="stable") if n and areas[n]]
        colours = np.zeros((len(areas), 3), np.uint8)
        colours[by_area] = class_colours(np.arange(len(by_area)))

        def over(mask: Array) -> Array:
            tinted = (1 - _OPACITY) * picture + _OPACITY * colours[mask]
            return np.where(mask[..., None] > 0, tinted, picture * 0.7).astype(np.uint8)

        changed = np.where((old != new)[..., None], np.array(CHANGED, np.uint8), dimmed(picture))
        panes = Pane("Original", over(old)), Pane("Quantized", over(new)), Pane("Changed pixels", changed)
        keys: list[tuple[Colour, str]] = [
            (tuple(colours[n].tolist()), f"{self.name(n)}, IoU {ious[n]:.2f}")
            for n in by_area
            if not np.isnan(ious[n])
        ]
        said = f"{text.share(float(np.mean(ours != theirs)))} of the pixels change."
        files = tuple(Saveable(pane.title, pane.picture) for pane in panes)
        return View(said, ((Pictures(panes, tuple(keys[:_MOST_KEYS]), can_wipe=True),),), files=files)

    def of_all(self, scene: Scene, survey: Survey) -> View:
        ious, own = self.metric.ious(survey.figure.totals), self._ious(*scene.shown.pair)
        worst = [int(n) for n in np.argsort(ious, kind="stable") if not np.isnan(ious[n])][:_MOST_BARS]
        bars = tuple(Bar(self.name(n), ious[n], own[n], "lost" * bool(ious[n] < 0.5), n) for n in worst)
        return View(overall(survey), ((Bars("IoU of each class", bars, ("all samples", "this sample")),),))
