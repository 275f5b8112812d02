"""Figures about the selected tensor, which the plots and the inspector share. They arrive in stages."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import Jobs
from quantscope.quant.analysis.blocks import Block, operators_of
from quantscope.quant.analysis.candidates import (
    Candidate,
    Grid,
    activation_candidate,
    estimate_weight,
    weight_candidate,
)
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.distribution import (
    Distribution,
    activation_distribution,
    channel_axis,
    value_distribution,
    with_errors,
)
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base.progress import Progress
from quantscope.quant.numerics.encoding import FLOAT32, Encoding, stored_encoding
from quantscope.quant.numerics.formats import INT8, INT8_ACTIVATION
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import METHODS, Range
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import tensor_rule
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

FLOATS = (DType.FLOAT32, DType.FLOAT16)  # the types that a recipe can change


@dataclass(frozen=True)
class TensorRequest:
    """All that the figures depend on, so that a new plan which leaves it alone costs nothing."""

    tensor: Tensor
    stored: Stored
    activations: Histogram | None
    grid: Grid | None  # on which the candidates lie
    can_choose: bool  # if not, the grid only shows what int8 would do
    method: str | None
    custom: Range | None
    is_equalized: bool = False  # the plan rescales this activation's channels, so there is no "after" to show
    is_against_a_file: bool = False  # "after" is a second file's tensor, and not the recipe's

    @property
    def has_values(self) -> bool:
        return bool(self.activations or self.stored.values.stored_size)

    @property
    def obstacle(self) -> str | None:
        """Why the candidates cannot be chosen."""
        if self.can_choose or not self.grid:
            return None
        encoding = self.stored.encoding
        cause = f"It becomes {encoding.label}" if encoding else f"It stays {self.tensor.dtype.label}"
        if encoding and encoding.is_quantized:
            cause = "Its range is fixed by its operator or an annotation"
        return f"{cause}, so the ranges only show what plain int8 would do."


def plotted_tensor(selection: Tensor | Operator | Block | None) -> Tensor | None:
    """For an operator or a block, its largest weight, or else its output."""
    if not isinstance(selection, Operator | Block):
        return selection and (stored_constant(selection) or selection)
    operators = operators_of(selection)
    constants = [c for operator in operators for t in operator.inputs if t and (c := stored_constant(t))]
    weights = [t for t in constants if t.is_quantized or t.dtype in FLOATS]
    return max(weights, key=lambda tensor: tensor.size, default=next(iter(operators[-1].outputs), None))


def planned_encoding(tensor: Tensor, plan: Plan) -> Encoding | None:
    decision = plan.of_tensor(tensor)
    # The copy that a smoothed layer reads is in other units.
    encoding = decision.encoding or (None if tensor in plan.smoothed else decision.read_as)
    return None if encoding == FLOAT32 else encoding


def tensor_request(tensor: Tensor, plan: Plan | None, activations: Histogram | None) -> TensorRequest:
    if not plan:
        return TensorRequest(tensor, Stored(tensor), activations, None, False, None, None)
    decision = plan.of_tensor(tensor)
    is_equalized = tensor in plan.gains
    encoding = None if is_equalized else planned_encoding(tensor, plan)
    stored = Stored(decision.values or tensor, encoding, decision.codes)
    grid = decision.grid
    if not grid and tensor.dtype in FLOATS and (activations or tensor.size > 1):
        grid = Grid(INT8_ACTIVATION if activations else INT8)
    chosen = tensor_rule(plan.recipe, tensor).range
    custom = chosen if isinstance(chosen, tuple) else None
    method = decision.range_method if decision.grid else None
    return TensorRequest(
        tensor, stored, activations, grid, decision.grid is not None, method, custom, is_equalized
    )


def request_against(tensor: Tensor, other: Rewritten | None) -> TensorRequest:
    """With what a second file holds in its place. There is no range to choose, since the file is made."""
    stored, partner = Stored(tensor), other.tensors.get(tensor) if other else None
    if partner and partner.stored_size == tensor.stored_size:
        is_alike = partner.shape == tensor.shape or not tensor.data
        is_rounded = partner.is_quantized or partner.dtype is DType.FLOAT16
        encoding = stored_encoding(partner) if is_rounded and is_alike else None
        stored = Stored(tensor, encoding, measured=partner if is_alike and tensor.stored_size else None)
    return TensorRequest(tensor, stored, None, None, False, None, None, is_against_a_file=True)


class TensorFigures(QObject):
    changed = Signal()
    dragged = Signal()  # `estimate` changed

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self.request: TensorRequest | None = None
        self.distribution: Distribution | None = None
        self.described: Stored | None = None  # by `distribution`, which may lag behind the request
        self.candidates: dict[str, Candidate] = {}  # by method
        self.estimate: Candidate | None = None  # of a range that is being dragged
        self.failure: Exception | None = None
        self._statistics: Statistics | None = None
        self._dragged_to: Range = (0, 0)
        self._values, self._ranges, self._dragging = jobs.add(goes_first=True), jobs.add(), jobs.add()

    @property
    def chosen(self) -> Candidate | None:
        return self.estimate or self.candidates.get((self.request and self.request.method) or "")

    def ask(self, statistics: Statistics | None, request: TensorRequest | None) -> None:
        earlier, self.request, self._statistics = self.request, request, statistics
        if request == earlier:
            return self.end_drag()
        for job in (self._values, self._ranges, self._dragging):
            job.drop()
        # Figures for the same tensor stay until better ones come, so that the plots do not blink.
        if not (request and earlier and request.tensor is earlier.tensor and request.has_values):
            self.distribution, self.described, self.candidates, self.estimate = None, None, {}, None
        elif request.grid != earlier.grid or request.activations is not earlier.activations:
            self.candidates, self.estimate = {}, None
        elif request.custom != earlier.custom or request.method != "custom":
            self.candidates.pop("custom", None)
        self.failure = None
        if statistics and request and request.has_values:
            self._values.start(partial(_distribution, statistics, request), self._take_values, self._fail)
            self._measure_ranges([*(["custom"] if request.custom else []), *METHODS])
        self.changed.emit()

    def drag(self, limits: Range) -> None:
        """An estimate under way is left to end: a quick hand would otherwise outrun every one."""
        self._dragged_to = limits
        if self._statistics and self.request and not self._dragging.is_running:
            work = partial(_estimate, self._statistics, self.request, limits)
            self._dragging.start(work, partial(self._follow_drag, limits), is_brief=True)

    def end_drag(self) -> None:
        self._dragging.drop()
        if self.estimate:
            self._take_estimate(None)

    def _measure_ranges(self, methods: list[str]) -> None:
        request = self.request
        if self._statistics and request and request.grid and methods:
            # The search takes many passes over a large tensor, so the others do not wait for it.
            methods = sorted(methods, key=lambda method: method == "mse")
            work = partial(_candidate, self._statistics, request, methods[0])
            self._ranges.start(work, partial(self._take_candidate, methods[1:]), self._fail)

    def _take_candidate(self, remaining: list[str], candidate: Candidate) -> None:
        self.candidates[candidate.method] = candidate
        if self.request and candidate.method in (self.request.method, "custom"):
            self.estimate = None
        self._measure_ranges(remaining)
        self.changed.emit()

    def _take_values(self, distribution: Distribution) -> None:
        self.distribution, self.described = distribution, self.request.stored if self.request else None
        if self.request and distribution.after and not distribution.error and not distribution.is_estimate:
            work = partial(with_errors, distribution, self.request.stored)
            self._values.start(work, self._take_values, self._fail)
        self.changed.emit()

    def _follow_drag(self, limits: Range, estimate: Candidate) -> None:
        if self._dragged_to != limits:
            self.drag(self._dragged_to)
        self._take_estimate(estimate)

    def _take_estimate(self, estimate: Candidate | None) -> None:
        self.estimate = estimate
        self.dragged.emit()

    def _fail(self, error: Exception) -> None:
        self.failure, self.distribution, self.candidates = error, None, {}
        self.changed.emit()


def _distribution(statistics: Statistics, request: TensorRequest, progress: Progress) -> Distribution:
    stored = request.stored
    if request.activations:
        return activation_distribution(request.activations, stored.encoding)
    return value_distribution(statistics, stored, channel_axis(request.tensor, stored.encoding), progress)


def _candidate(statistics: Statistics, request: TensorRequest, method: str, progress: Progress) -> Candidate:
    assert request.grid is not None
    choice = request.custom if method == "custom" and request.custom else method
    if request.activations:
        return activation_candidate(request.activations, request.grid.format, choice)
    return weight_candidate(statistics, request.stored.values, request.grid, choice, progress)


def _estimate(
    statistics: Statistics, request: TensorRequest, limits: Range, _progress: Progress
) -> Candidate:
    assert request.grid is not None
    if request.activations:
        return activation_candidate(request.activations, request.grid.format, limits)
    return estimate_weight(statistics, request.stored.values, request.grid, limits)
