"""From a plan to a new model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from quantscope.quant.analysis.channel_gains import METADATA_NAME, gains_metadata, read_gains
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.plan.plan import Plan
from quantscope.quant.rewrite.metadata import updated_metadata, with_provenance
from quantscope.quant.rewrite.subgraph import SubgraphRewriter
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.model import MEMORY_PLAN, Model, Operator, Signature, Tensor


@dataclass(frozen=True, eq=False)
class Rewritten:
    model: Model
    tensors: Mapping[Tensor, Tensor]  # old to new; one that nothing needs any more is absent
    operators: Mapping[Operator, Operator]
    warnings: tuple[str, ...] = ()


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
    signatures = [
        Signature(signature.key, subgraphs[signature.subgraph.index], inputs, outputs)
        for signature, (inputs, outputs) in zip(old.signatures, ends, strict=True)
    ]
    new = replace(old, subgraphs=subgraphs, signatures=signatures, file=None, warnings=[])
    tensors = {before: after for rewriter in rewriters for before, after in rewriter.tensors.items()}
    operators = {before: after for rewriter in rewriters for before, after in rewriter.operators.items()}
    new.metadata, warnings = updated_metadata(old, new, operators)
    earlier = read_gains(old)
    added = {t: gains for t, gains in plan.gains.items() if plan.has_gains(t, t.producer)}
    gains = {
        tensors[t]: np.multiply(earlier.get(t, 1), added.get(t, 1))
        for t in {**earlier, **added}
        if t in tensors
    } | {copy: gains for rewriter in rewriters for copy, gains in rewriter.gains.items()}
    new.metadata = [entry for entry in new.metadata if entry.name != METADATA_NAME]
    new.metadata += [gains_metadata(gains)] if gains else []
    new.metadata = with_provenance(new.metadata, plan)
    if parse_target(plan.recipe.target).has_arena:
        from quantscope.quant.targets.memory_plan import memory_plan  # Other targets start sooner.

        new.metadata += filter(None, [memory_plan(new)])
    elif old.metadata_named(MEMORY_PLAN):
        warnings.append(
            "The offline memory plan was dropped: it is for the old tensors. The Micro target writes a new one."
        )
    return Rewritten(new, tensors, operators, tuple(warnings))
