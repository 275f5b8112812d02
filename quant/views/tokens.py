"""A text with each token shaded by how far its prediction moved."""

import math

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.metrics.predictions import DIVERGENCE, SURPRISE, TOP, TOP_PROBABILITY
from quantscope.quant.metrics.tokens import COUNTS, TOKEN, Tokens
from quantscope.quant.samples.text.reading import Reading
from quantscope.quant.views.parts import Chart, Listing, Prose, Series, Span, View
from quantscope.quant.views.viewer import Note, Scene, Survey, Viewer, overall, score_chart
from quantscope.schema.dtypes import Array

# One scale for every file, so that recipes can be compared by eye.
_FAINTEST, _DARKEST = 0.01, 1.0
_NOTICEABLE_KL = 0.03
_MOST_LISTED, _MOST_LEADING, _CONTEXT = 40, 32, 6
_FORMS = ("Text", "Moved most")


class TokensViewer(Viewer[Tokens]):
    def note(self, before: Batch, after: Batch, change: float) -> Note:
        totals = self.metric.tally(before, after)[0]
        figures = self.metric.extras(totals)
        scores = ((figures["original_perplexity"], figures["perplexity"]),)
        return Note(f"KL {text.number(change)}", change > _NOTICEABLE_KL, value=change, scores=scores)

    def of_sample(self, scene: Scene) -> View:
        shown, reading = scene.shown, scene.shown.stored.reading
        ours, theirs = (side[0][0] for side in shown.pair)
        said = self.metric.details(self.metric.tally(*shown.pair)[0])
        rows = np.flatnonzero((ours[:, COUNTS] > 0) & (ours[:, TOKEN] >= 0))
        if not len(rows):
            positions = np.arange(len(ours))
            chart = Chart("Place", "KL", (Series("after", positions, theirs[:, DIVERGENCE]),), True)
            return View(f"{said}.", ((shown.input_part(), chart),))
        # The tokens that were only read, such as a prefilled prompt, come before those that were predicted.
        given = reading.ids(shown.sample)
        lead = given[: max(0, len(given) - len(rows))][-_MOST_LEADING:]
        ids = [*lead, *ours[rows, TOKEN].astype(int).tolist()]
        pieces = reading.pieces(ids)
        spans, listed = [Span(piece, is_muted=True) for piece in pieces[: len(lead)]], []
        for place, row in enumerate(rows.tolist(), len(lead)):
            old, new, earlier = ours[row], theirs[row], ids[max(0, place - _CONTEXT) : place]
            choices = [_choice(reading, earlier, side) for side in (old, new)]
            lines = [f"KL {text.number(new[DIVERGENCE])}", *map("{} expects {}".format, _SIDES, choices)]
            if self.metric.predicts_next:
                odds = (text.share(math.exp(-side[SURPRISE])) for side in (old, new))
                lines.append("They give this token {} and {}".format(*odds))
            spans.append(
                Span(pieces[place], _heat(new[DIVERGENCE]), bool(old[TOP] != new[TOP]), tuple(lines))
            )
            context = text.plain("…" + "".join(pieces[max(0, place - _CONTEXT) : place]))
            listed.append((context, *choices, f"{new[DIVERGENCE]:.3f}"))
        if scene.choice == 1:
            worst = np.argsort(-theirs[rows, DIVERGENCE], kind="stable")[:_MOST_LISTED]
            headings = ("After", "Original expects", "Quantized expects", "KL")
            return View(f"{said}.", ((Listing(headings, tuple(listed[n] for n in worst)),),), _FORMS, 1)
        key = (
            f"Shaded by KL, from {_FAINTEST:g} to {_DARKEST:g}. Underlined where the likeliest token changed."
        )
        key += " Grey was prefilled." if shown.sample.passage and shown.sample.passage.prompt else ""
        return View(f"{said}.", ((Prose(key, tuple(spans)),),), _FORMS)

    def of_all(self, scene: Scene, survey: Survey) -> View:
        both = score_chart(scene, survey)._replace(
            x_title="Original perplexity", y_title="Quantized perplexity"
        )
        x, y = survey.positions, np.array([note.value for note in survey.notes])
        own = x == scene.shown.surveyed_position
        moved = Chart("Sample", "KL", (Series("after", x, y),), True, None, (x[own], y[own]), x)
        return View(overall(survey), ((both, moved),))


_SIDES = ("The original", "The quantized model")


def _heat(divergence: float) -> float:
    return min(1.0, math.log(max(divergence, _FAINTEST) / _FAINTEST) / math.log(_DARKEST / _FAINTEST))


def _choice(reading: Reading, earlier: list[int], prediction: Array) -> str:
    piece = reading.pieces([*earlier, int(prediction[TOP])])[-1]
    return f'"{text.elided(piece.strip(" ") or piece, 20)}" {prediction[TOP_PROBABILITY]:.0%}'
