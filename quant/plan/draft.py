"""A plan in the making, and what every planner needs to fill it in."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.operators.use import Use
from quantscope.quant.plan.constants import Constant, constants_of
from quantscope.quant.plan.exact import find_exact
from quantscope.quant.plan.plan import OperatorDecision, Plan, TensorDecision
from quantscope.quant.plan.qat import propagate_qat
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import ROUNDINGS_WITH_DATA, Recipe, TensorRule, mode_of
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import Source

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

    def __post_init__(self) -> None:
        self.model = self.statistics.model
        self.mode = mode_of(self.recipe)
        self.target = parse_target(self.recipe.target)
        self.rules = match_rules(self.model, self.recipe)
        self.warnings += self.rules.warnings
        self.constants = constants_of(self.statistics) | self.refitted
        self.exact = self.statistics.keep(find_exact, lambda: find_exact(self.model))
        self.qat = self.statistics.keep(propagate_qat, lambda: propagate_qat(self.model))

    def histograms(self) -> dict[Tensor, Histogram]:
        if self.calibration is None:
            return {}
        return self.calibration.measure_histograms(self.progress) | self.equalized_histograms

    def moments(self, operator: Operator) -> Moments | None:
        layer, source = MatrixLayer.of(operator), operator.input(0)
        if self.calibration is None or layer is None:
            return None
        moments = self.calibration.moments(self.progress).get(layer)
        if (
            moments is None
            or source not in self.gains
            or operator not in self.smoothed.get(source, [operator])
        ):
            return moments
        factors = layer.by_column(self.gains[source])
        return self.calibration.keep((moments, source), lambda: moments.scaled(factors))

    def planned_encoding(self, tensor: Tensor) -> Encoding:
        decision = self.tensors.get(tensor)
        return (decision and decision.encoding) or stored_encoding(tensor)

    def rule(self, tensor: Tensor) -> TensorRule:
        return self.rules.tensors.get(tensor, _NO_RULE)

    def constant_rule(self, constant: Constant) -> TensorRule:
        return self.rules.tensors.get(constant.stored) or self.rule(constant.read)

    def rounding(self, constant: Constant) -> str:
        return self.constant_rule(constant).rounding or self.recipe.rounding

    def uses_gptq(self, constant: Constant) -> bool:
        return self.rounding(constant) in ROUNDINGS_WITH_DATA

    def twins(self, constant: Constant) -> list[Constant]:
        """The constants with the same buffer and shape, itself among them."""
        return self._twins[constant.values.data, constant.stored.shape]

    @cached_property
    def _twins(self) -> dict[tuple[Source | None, tuple[int, ...]], list[Constant]]:
        twins = defaultdict(list)
        for constant in self.constants.values():
            twins[constant.values.data, constant.stored.shape].append(constant)
        return twins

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
        )
