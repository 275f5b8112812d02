"""From a plan to a new model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from quantscope.quant.analysis import channel_gains, kept_channels
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.plan.plan import Plan
from quantscope.quant.rewrite.metadata import updated_metadata, with_provenance
from quantscope.quant.rewrite.subgraph import SubgraphRewriter
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import Array
from quantscope.schema.model import MEMORY_PLAN, Model, Operator, Signature, Tensor


@dataclass(frozen=True, eq=False)
class Rewritten:
    """One that is only built to be measured serves as a context manager, which frees its model."""

    model: Model
    tensors: Mapping[Tensor, Tensor]  # old to new; one that nothing needs any more is absent
    operators: Mapping[Operator, Operator]
    warnings: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.model.dismantle()


def rewrite(plan: Plan, statistics: Statistics, progress: Progress = SILENT) -> Rewritten:
    old = plan.model
    if old.format == "graphdef":
        from quantscope.quant.rewrite.frozen_graph import rewrite_frozen_graph  # .tflite files start sooner

        return Rewritten(*rewrite_frozen_graph(plan, progress))
    rewriters = [SubgraphRewriter(plan, graph, statistics.duplicates(), progress) for graph in old.subgraphs]
    ends = []
    for signature in old.signatures:
        rewriter = rewriters[signature.subgraph.index]
        inputs = tuple((name, rewriter.stored(tensor)) for name, tensor in signature.inputs)
        outputs = tuple((n, rewriter.outputs.get(t) or rewriter.stored(t)) for n, t in signature.outputs)
        ends.append((inputs, outputs))
    subgraphs = [rewriter.finish(not plan.recipe.strip_names) for rewriter in rewriters]
    kept: dict[Tensor, Array] = {}
    if plan.pruning:
        from quantscope.quant.rewrite.pruning import SubgraphPruner  # Other recipes start sooner.

        for index, rewriter in enumerate(rewriters):
            pruner = SubgraphPruner(subgraphs[index], plan.pruning, rewriter.tensors, rewriter.operators)
            subgraphs[index] = pruner.subgraph
            kept |= pruner.kept
    signatures = [
        Signature(signature.key, subgraphs[signature.subgraph.index], inputs, outputs)
        for signature, (inputs, outputs) in zip(old.signatures, ends, strict=True)
    ]
    new = replace(old, subgraphs=subgraphs, signatures=signatures, file=None, warnings=[])
    tensors = {before: after for rewriter in rewriters for before, after in rewriter.tensors.items()}
    operators = {before: after for rewriter in rewriters for before, after in rewriter.operators.items()}
    new.metadata, warnings = updated_metadata(old, new, operators)
    earlier = channel_gains.read_gains(old)
    added = {t: gains for t, gains in plan.gains.items() if plan.has_gains(t, t.producer)}
    gains = {
        tensors[t]: np.multiply(earlier.get(t, 1), added.get(t, 1))
        for t in {**earlier, **added}
        if t in tensors
    } | {copy: gains for rewriter in rewriters for copy, gains in rewriter.gains.items()}
    gains |= {tensor: gains[tensor][mask] for tensor, mask in kept.items() if tensor in gains}
    for tensor, had in kept_channels.read_kept(old).items():
        if partner := tensors.get(tensor):
            kept[partner] = kept_channels.spread(kept[partner], had, False) if partner in kept else had
    records = (channel_gains.METADATA_NAME, kept_channels.METADATA_NAME)
    new.metadata = [entry for entry in new.metadata if entry.name not in records]
    new.metadata += [channel_gains.gains_metadata(gains)] if gains else []
    new.metadata += [kept_channels.kept_metadata(kept)] if kept else []
    new.metadata = with_provenance(new.metadata, plan)
    if parse_target(plan.recipe.target).has_arena:
        from quantscope.quant.targets.memory_plan import memory_plan  # Other targets start sooner.

        new.metadata += filter(None, [memory_plan(new)])
    elif old.metadata_named(MEMORY_PLAN):
        warnings.append(
            "The offline memory plan was dropped: it is for the old tensors. Micro targets get a new one."
        )
    return Rewritten(new, tensors, operators, tuple(warnings))
