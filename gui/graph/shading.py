"""The colour of each card: its family's, or the one that an overlay gives it."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from PySide6.QtGui import QColor

from quantscope.gui.graph import families
from quantscope.gui.graph.cards import Role
from quantscope.gui.graph.diagram import Diagram
from quantscope.gui.graph.marks import NumericOverlay, Overlay, Part, PrecisionOverlay, ProcessorOverlay
from quantscope.gui.widgets.theme import Theme, mixed
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.targets.placement import CPU, NOWHERE
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_STEPS = 24
_WIDE_RANGE = 100  # from this ratio of largest to smallest, the scale is logarithmic


class Scale:
    """Spans an overlay's values in the whole model, so that a colour means the same in every subgraph."""

    def __init__(self, overlay: NumericOverlay, of_blocks: Iterable[float] = ()) -> None:
        values = np.array([*overlay.values.values(), *of_blocks], float)
        values = values[np.isfinite(values)]
        positive = values[values > 0]
        self.low, self.high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        self.is_logarithmic = bool(
            not overlay.low_stands_out
            and self.low >= 0 < self.high
            and self.high >= _WIDE_RANGE * positive.min()
        )
        if self.is_logarithmic:
            self.low = float(positive.min())
        self._reversed = overlay.low_stands_out

    def prominence(self, value: float) -> float:
        """From 0 to 1."""
        if value >= self.high or value <= self.low:
            fraction = 0.5 if value == self.high == self.low else float(value >= self.high)
        elif self.is_logarithmic:
            fraction = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            fraction = (value - self.low) / (self.high - self.low)
        return 1 - fraction if self._reversed else fraction


class Shading:
    def __init__(self, diagram: Diagram, overlay: Overlay | None, theme: Theme) -> None:
        self.overlay = overlay
        self.theme = theme
        self.scale: Scale | None = None
        # Colours are listed from the least to the most telling, which is painted on top where cards merge.
        self.colours = [mixed(theme.surface, theme.border, 0.55)]
        self.key: list[tuple[str, QColor]] = []  # for the legend, unless there is a scale
        self._of_blocks: dict[Block, str] = {}
        blocks = [
            card.item for card in diagram.cards if card.role is Role.BLOCK and isinstance(card.item, Block)
        ]
        items = [card.item if card.role in (Role.OPERATOR, Role.BLOCK) else None for card in diagram.cards]

        if isinstance(overlay, NumericOverlay):
            figures: dict[Part | None, float] = {}
            for block in blocks:
                if inside := [overlay.values[each] for each in block.operators if each in overlay.values]:
                    figures[block] = min(inside) if overlay.low_stands_out else sum(inside)
                    self._of_blocks[block] = overlay.format(figures[block])
            self.scale = Scale(overlay, figures.values())
            self.colours += [theme.sequential(step / _STEPS) for step in range(_STEPS + 1)]
            values = [
                overlay.values.get(item, math.nan)
                if isinstance(item, Operator)
                else figures.get(item, math.nan)
                for item in items
            ]
            step_of = {
                v: 1 + round(self.scale.prominence(v) * _STEPS) for v in set(values) if not math.isnan(v)
            }
            codes = [step_of.get(value, 0) for value in values]
        elif isinstance(overlay, PrecisionOverlay):
            types: list[DType] = sorted(set(overlay.values.values()), key=lambda dtype: (dtype.bits, dtype))
            self.colours += [theme.precision(dtype) for dtype in types]
            self.key = [(dtype.label, theme.precision(dtype)) for dtype in reversed(types)]
            code_of = {dtype: code for code, dtype in enumerate(types, 1)}
            typed = dict[Part | None, DType](overlay.values.items())
            for block in blocks:
                layers = [each for each in block.operators if families.family(each) == "layer"]
                if counts := Counter(typed[each] for each in layers or block.operators if each in typed):
                    typed[block] = counts.most_common(1)[0][0]
                    self._of_blocks[block] = typed[block].short_label if len(counts) == 1 else "mixed"
            codes = [code_of[typed[item]] if item in typed else 0 for item in items]
        elif isinstance(overlay, ProcessorOverlay):
            shared = {CPU: theme.after, NOWHERE: theme.error}
            places = sorted(set(overlay.values.values()), key=lambda place: (place in shared, place))
            self.key = [(place, shared.get(place, theme.before)) for place in places]
            self.colours += [colour for _, colour in self.key]
            placed = dict[Part | None, str](overlay.values.items())
            for block in blocks:
                if within := {placed[each] for each in block.operators if each in placed}:
                    placed[block] = max(within, key=places.index)
                    self._of_blocks[block] = placed[block] if len(within) == 1 else "mixed"
            codes = [places.index(placed[item]) + 1 if item in placed else 0 for item in items]
        else:
            present = sorted(
                {family for family in diagram.families if family}, key=lambda f: (f == "layer", f)
            )
            self.colours += [theme.family(family) for family in present]
            self.key = [(family.capitalize(), theme.family(family)) for family in sorted(present)]
            codes = [present.index(family) + 1 if family else 0 for family in diagram.families]
        self.codes = np.array(codes, int)

    def colour(self, card: int) -> QColor:
        return self.colours[int(self.codes[card])]

    def value(self, operator: Operator | Block) -> str:
        """The overlay's value in words; empty if it has none."""
        if isinstance(operator, Block):
            return self._of_blocks.get(operator, "")
        overlay = self.overlay
        if overlay is None or operator not in overlay.values:
            return ""
        if isinstance(overlay, PrecisionOverlay):
            return overlay.values[operator].label
        if isinstance(overlay, ProcessorOverlay):
            return overlay.values[operator]
        return overlay.format(overlay.values[operator])
