"""How similarities changed, and a sample's neighbours before and after."""

import numpy as np

from quantscope.quant.metrics.embedding import Embedding
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.views.parts import Chart, Role, Series, Tile, Tiles, View
from quantscope.quant.views.viewer import Note, Scene, Survey, Viewer, overall
from quantscope.schema.dtypes import Array

_NEIGHBOURS, _MOST_PAIRS = 6, 5000
_UNCHANGED_COSINE = 0.99


class EmbeddingViewer(Viewer[Embedding]):
    keeps_outputs = True

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        cosine = 1 - change / 2
        return Note(f"cos {cosine:.4f}", cosine < _UNCHANGED_COSINE)

    def of_sample(self, scene: Scene) -> View:
        shown, survey = scene.shown, scene.survey
        ours, theirs = (self.metric.vectors(side[0])[0] for side in shown.pair)
        said = f"Its two vectors have a cosine of {ours @ theirs:.4f}."
        if not (survey and survey.outputs and len(survey.positions) > 1):
            series = Series("after", ours, theirs)
            return View(
                said, ((shown.input_part(), Chart("Original", "Quantized", (series,), True, "diagonal")),)
            )
        others = np.flatnonzero(survey.positions != shown.surveyed_position)
        old, new = (
            self.metric.vectors(side) @ own for side, own in zip(survey.outputs, (ours, theirs), strict=True)
        )
        near, found = (
            others[np.argsort(-side[others], kind="stable")[:_NEIGHBOURS]].tolist() for side in (old, new)
        )

        def tiles(title: str, rows: list[int], kept: list[int], cosines: Array, role: Role) -> Tiles:
            neighbours = (
                Tile(
                    f"{cosines[row]:.3f}" if row in kept else f"{role} {cosines[row]:.3f}",
                    scene.stored.sketch(position),
                    position,
                    None if row in kept else role,
                )
                for row in rows
                for position in [int(survey.positions[row])]
            )
            return Tiles(title, (Tile("this one", shown.stored.sketch(shown.position)), *neighbours))

        said += f" {len(set(near) & set(found))} of its {len(near)} nearest neighbours stay."
        before = tiles("Nearest for the original", near, found, old, "lost")
        return View(said, ((before,), (tiles("Nearest for the quantized model", found, near, new, "new"),)))

    def of_all(self, scene: Scene, survey: Survey) -> View:
        if not survey.outputs or len(survey.positions) < 2:
            return View(f"{overall(survey)} There are too few or too many vectors to pair.")
        count = len(survey.positions)
        first, distance = np.random.default_rng(0).integers((0, 1), count, (min(_MOST_PAIRS, count**2), 2)).T
        vectors = map(self.metric.vectors, survey.outputs)
        old, new = (np.sum(side[first] * side[(first + distance) % count], axis=1) for side in vectors)
        title, positions = "Cosine of two samples, original", survey.positions[first]
        charts = (
            Chart(title, "Quantized", (Series("after", old, new),), True, "diagonal", None, positions),
            Chart(title, "Change", (Series("after", old, new - old),), True, "zero", None, positions),
        )
        return View(overall(survey), (charts,))
