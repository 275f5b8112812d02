"""A plan in the making, and what every planner needs to fill it in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.memory import Memory
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.operators.use import Use
from quantscope.quant.plan.constants import Constant, constants_of, find_twins
from quantscope.quant.plan.exact import find_exact
from quantscope.quant.plan.plan import OperatorDecision, Plan, TensorDecision
from quantscope.quant.plan.pruning import Pruning
from quantscope.quant.plan.qat import propagate_qat
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import ROUNDINGS_WITH_DATA, Recipe, TensorRule, mode_of
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

_NO_RULE = TensorRule(index=0)


@dataclass(eq=False)
class Draft:
    statistics: Statistics
    recipe: Recipe
    progress: Progress
    calibration: Calibration | None = None
    is_quick: bool = False  # Steps that would keep the user waiting are left out.
    is_provisional: bool = False  # One was.
    has_lost_child: bool = False  # while guessing, which is then not tried again
    tensors: dict[Tensor, TensorDecision] = field(default_factory=dict)
    operators: dict[Operator, OperatorDecision] = field(default_factory=dict)
    outputs: dict[Tensor, Encoding] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    gains: dict[Tensor, Array] = field(default_factory=dict)  # of equalized activations' channels
    mean_errors: dict[Operator, Array] = field(default_factory=dict)  # left by rounding, for each channel
    refitted: dict[Tensor, Constant] = field(default_factory=dict)
    equalized: list[Constant] = field(default_factory=list)
    equalized_histograms: dict[Tensor, Histogram] = field(default_factory=dict)
    smoothed: dict[Tensor, tuple[Operator, ...]] = field(default_factory=dict)
    kept_float: dict[Operator, str] = field(default_factory=dict)  # by an algorithm, with the reason
    pruning: Pruning | None = None

    def __post_init__(self) -> None:
        self.model = self.statistics.model
        self.mode = mode_of(self.recipe)
        self.target = parse_target(self.recipe.target)
        self.rules = match_rules(self.model, self.recipe)
        self.warnings += self.rules.warnings
        self.constants = constants_of(self.statistics) | self.refitted
        self.steps = self.mode.steps.get(self.model.format, ())
        self.memory: Memory = self.calibration or self.statistics  # for what may depend on the samples
        self._twins = self.statistics.keep(find_twins, lambda: find_twins(constants_of(self.statistics)))
        self.exact = self.statistics.keep(find_exact, lambda: find_exact(self.model))
        self.qat = self.statistics.keep(propagate_qat, lambda: propagate_qat(self.model))

    def histograms(self) -> dict[Tensor, Histogram]:
        if self.calibration is None:
            return {}
        return self.calibration.measure_histograms(self.progress) | self.equalized_histograms

    def measured_moments(self) -> Mapping[MatrixLayer, Moments]:
        return self.calibration.moments(self.progress) if self.calibration else {}

    def moments(self, operator: Operator, known: Mapping[MatrixLayer, Moments]) -> Moments | None:
        """Of the layer's input as it is in this draft. `known` has them for the original."""
        layer, source = MatrixLayer.of(operator), operator.input(0)
        if layer is None or (moments := known.get(layer)) is None:
            return None
        if source not in self.gains or operator not in self.smoothed.get(source, [operator]):
            return moments
        factors = layer.by_column(self.gains[source])
        return self.memory.keep((moments, factors.tobytes()), lambda: moments.scaled(factors))

    def planned_encoding(self, tensor: Tensor) -> Encoding:
        decision = self.tensors.get(tensor)
        return (decision and decision.encoding) or stored_encoding(tensor)

    def rule(self, tensor: Tensor) -> TensorRule:
        return self.rules.tensors.get(tensor, _NO_RULE)

    def constant_rule(self, constant: Constant) -> TensorRule:
        """Its own, or else that of its twin in another signature."""
        rules = self.rules.tensors
        if not rules:
            return _NO_RULE
        others = (twin for twin in self.twins(constant) if twin.read.subgraph is not constant.read.subgraph)
        found = (rules.get(each.stored) or rules.get(each.read) for each in (constant, *others))
        return next(filter(None, found), _NO_RULE)

    def rounding(self, constant: Constant) -> str:
        return self.constant_rule(constant).rounding or self.recipe.rounding

    def uses_gptq(self, constant: Constant) -> bool:
        return self.rounding(constant) in ROUNDINGS_WITH_DATA

    def twins(self, constant: Constant) -> list[Constant]:
        """The constants with the same buffer and shape, itself among them."""
        if constant.read not in self._twins:
            return [constant]
        return [self.constants[read] for read in self._twins[constant.read]]

    def uses(self, constant: Constant) -> list[tuple[Operator, int]]:
        """Its twins' too, so that a buffer gets one decision and is stored once."""
        if constant.read not in self._twins:
            return constant.uses
        return [use for twin in self.twins(constant) for use in twin.uses]

    def violation(self, use: Use) -> str | None:
        found = self.target.violation(use)
        return found.text if found else None

    def store(self, constant: Constant, decision: TensorDecision) -> None:
        """Records a constant's fate. Once it is encoded anew, the operators that unpacked it have no job."""
        self.tensors[constant.stored] = decision
        for operator in constant.through if decision.encoding else ():
            self.operators[operator] = OperatorDecision("folded into the weight that it unpacked", "bypassed")
            self.tensors[operator.outputs[0]] = TensorDecision("folded into the weight that it came from")

    def finish(self) -> Plan:
        return Plan(
            self.model,
            self.recipe,
            self.tensors,
            self.operators,
            self.outputs,
            tuple(self.warnings),
            self.gains,
            self.is_provisional,
            self.smoothed,
            self.pruning,
        )
