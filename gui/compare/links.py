"""Which part of one graph stands for which part of the other. Worked out in the background."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from quantscope.gui.graph.figures import precision_overlay
from quantscope.gui.graph.marks import Part, PrecisionOverlay
from quantscope.gui.state.block_figures import Totals, block_totals
from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.counterparts import paired_constants
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.schema.model import Model, Operator, Subgraph


@dataclass(frozen=True, eq=False)
class Links:
    other: Model
    groupings: dict[Subgraph, Grouping]  # of `other`
    forth: dict[Part, Part]
    back: dict[Part, Part]
    subgraphs: dict[Subgraph, Subgraph]  # both ways
    precisions: tuple[PrecisionOverlay, PrecisionOverlay]
    totals: dict[Block, Totals]  # of both


def link(model: Model, ours: Mapping[Subgraph, Grouping], result: Rewritten, progress: Progress) -> Links:
    other = result.model
    theirs = {subgraph: Grouping(subgraph, progress) for subgraph in other.subgraphs}
    forth: dict[Part, Part] = {}
    for pairs in (result.tensors, result.operators, paired_constants(result.operators, progress)):
        forth.update(pairs.items())
    back = {partner: item for item, partner in forth.items()}
    subgraphs = {item.subgraph: partner.subgraph for item, partner in (*forth.items(), *back.items())}
    forth.update(_paired_blocks(ours, theirs, forth, progress).items())
    back.update(_paired_blocks(theirs, ours, back, progress).items())
    precisions = precision_overlay(model, None, progress), precision_overlay(other, None, progress)
    totals = block_totals([*ours.values(), *theirs.values()], None, None, progress)
    return Links(other, theirs, forth, back, subgraphs, precisions, totals)


def _paired_blocks(
    ours: Mapping[Subgraph, Grouping],
    theirs: Mapping[Subgraph, Grouping],
    partners: Mapping[Part, Part],
    progress: Progress,
) -> dict[Block, Block]:
    """Added operators may move a block's bounds, so each goes with the one that it overlaps best."""
    paired = {}
    for block in (block for grouping in ours.values() for block in grouping.blocks):
        progress.check()
        operators = [each for each in map(partners.get, block.operators) if isinstance(each, Operator)]
        shared = Counter(around for each in operators for around in theirs[each.subgraph].ancestors(each))
        overlaps = {b: count / (len(operators) + len(b.operators) - count) for b, count in shared.items()}
        if overlaps:
            paired[block] = max(overlaps, key=overlaps.__getitem__)
    return paired
