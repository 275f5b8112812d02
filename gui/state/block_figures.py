"""Each block's size, work and worst error, which the graph, the tree and the inspector share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.runtime.work import Work, macs_in
from quantscope.schema.model import Operator
from quantscope.schema.sources import Source

if TYPE_CHECKING:
    from quantscope.gui.state.comparisons import ComparisonResult
    from quantscope.gui.state.document import Document


class Totals(NamedTuple):
    size: int  # bytes of constants, a shared one counted once
    size_after: int | None  # None without a preview
    macs: int

    @property
    def size_text(self) -> str:
        if self.size_after is None or self.size_after == self.size:
            return text.size(self.size)
        return f"{text.size(self.size)} → {text.size(self.size_after)}"


class WorstLayer(NamedTuple):
    operator: Operator
    sqnr_db: float  # of the layer by itself


class BlockFigures(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.totals: dict[Block, Totals] = {}
        self.worst: dict[Block, WorstLayer] = {}
        self.worst_is_stale = False
        self._document, self._totalling, self._ranking = document, document.jobs.add(), document.jobs.add()
        self._ranked: ComparisonResult | None = None
        document.model_changed.connect(self._forget)
        for signal in (document.preview_changed, document.overview.work_changed):
            signal.connect(self._follow_preview)
        document.comparisons.changed.connect(self._follow_comparison)

    def facts(self, block: Block) -> list[tuple[str, str]]:
        """Titles and values, for the figures that are known so far."""
        rows = []
        if totals := self.totals.get(block):
            rows += [("Constants", totals.size_text), ("MACs", text.amount(totals.macs))]
        if worst := self.worst.get(block):
            grouping = self._document.groupings[block.subgraph]
            name = text.elided(grouping.path(worst.operator).removeprefix(f"{grouping.path(block)}/"), 60)
            stale = " (stale)" if self.worst_is_stale else ""
            rows.append(("Worst error", f"{text.decibels(worst.sqnr_db)} in {name}{stale}"))
        return rows

    def _forget(self) -> None:
        self._totalling.drop()
        self._ranking.drop()
        self.totals, self.worst, self._ranked = {}, {}, None

    def _follow_preview(self) -> None:
        document = self._document
        if document.model and not document.preview_is_stale:
            written = document.preview.result.operators if document.preview else None
            work = partial(block_totals, list(document.groupings.values()), written, document.overview.work)
            self._totalling.start(work, self._take_totals)

    def _follow_comparison(self) -> None:
        comparisons = self._document.comparisons
        result, is_stale = comparisons.result, bool(comparisons.staleness)
        if result is not self._ranked:
            self._ranked, self.worst_is_stale = result, is_stale
            self._ranking.drop()
            self._take_worst({})
            if result:
                work = partial(_worst_layers, list(self._document.groupings.values()), result)
                self._ranking.start(work, self._take_worst)
        elif is_stale != self.worst_is_stale:
            self.worst_is_stale = is_stale
            self.changed.emit()

    def _take_totals(self, totals: dict[Block, Totals]) -> None:
        self.totals = totals
        self.changed.emit()

    def _take_worst(self, worst: dict[Block, WorstLayer]) -> None:
        self.worst = worst
        self.changed.emit()


def _constants(operator: Operator | None) -> set[Source]:
    stored = [stored_constant(tensor) for tensor in operator.inputs if tensor] if operator else []
    return {tensor.data for tensor in stored if tensor and tensor.data}


def block_totals(
    groupings: Sequence[Grouping],
    written: Mapping[Operator, Operator] | None,
    counted: Work | None,
    progress: Progress,
) -> dict[Block, Totals]:
    totals: dict[Block, Totals] = {}
    held: dict[Block, tuple[set[Source], set[Source]]] = {}
    for block in (block for grouping in groupings for block in reversed(grouping.blocks)):
        progress.check()
        before: set[Source] = set()
        after: set[Source] = set()
        work = 0
        for member in block.members:
            if isinstance(member, Block):
                (old, new), count = held.pop(member), totals[member].macs
            else:
                old, new, count = (
                    _constants(member),
                    _constants((written or {}).get(member)),
                    macs_in(counted, member),
                )
            before |= old
            after |= new
            work += count
        held[block] = before, after
        size, size_after = (sum(source.nbytes for source in sources) for sources in held[block])
        totals[block] = Totals(size, None if written is None else size_after, work)
    return totals


def _worst_layers(
    groupings: Sequence[Grouping], result: ComparisonResult, progress: Progress
) -> dict[Block, WorstLayer]:
    layers = zip(result.operators, result.comparison.layers, strict=True)
    errors = {operator: layer.own_sqnr_db for operator, layer in layers if layer.own_sqnr_db is not None}
    worst = {}
    for block in (block for grouping in groupings for block in grouping.blocks):
        progress.check()
        if measured := [operator for operator in block.operators if operator in errors]:
            operator = min(measured, key=errors.__getitem__)
            worst[block] = WorstLayer(operator, errors[operator])
    return worst
