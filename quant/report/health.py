"""A model's health under a recipe: findings, worst first, each with a remedy where one works."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from quantscope.quant.analysis.health import Symptom, check_constants
from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.encoding import FLOAT32, stored_encoding
from quantscope.quant.plan.plan import Plan
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.recipe import Recipe, default_recipe, mode_of, with_tensor_rule
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Tensor

Level = Literal["error", "warning", "note"]
LEVELS: tuple[Level, ...] = ("error", "warning", "note")
# For each code, a word or two for a table. Within a level, findings come in this order.
LABELS = {
    "non-finite": "not finite",
    "dead-channels": "dead channels",
    "stays-float": "stays float",
    "outlier-channels": "outliers",
    "beyond-float16": "beyond float16",
    "duplicate-constant": "duplicate",
}
_NOTABLE_SHARE, _LEAST_NAMED_SHARE = 0.05, 0.01
_LARGE_BYTES, _LARGE_SHARE = 4096, 0.005  # A large constant has both.


class Remedy(NamedTuple):
    label: str
    rule: Mapping[str, str]  # fields of a tensor rule
    tensors: tuple[Tensor, ...]
    prunes: bool = False

    @property
    def purpose(self) -> str:
        if self.prunes:
            return "Removes the channels that provably cannot affect the outputs."
        return f"Adds a rule for {text.counted(len(self.tensors), 'tensor')}."

    def applied(self, recipe: Recipe) -> Recipe:
        recipe = replace(recipe, prune=True) if self.prunes else recipe
        for tensor in self.tensors:
            recipe = with_tensor_rule(recipe, tensor, **self.rule)
        return recipe


@dataclass(frozen=True, eq=False)
class Finding:
    level: Level
    title: str
    advice: str
    symptoms: Sequence[Symptom]  # all of one code, the worst first
    remedy: Remedy | None = None

    @property
    def code(self) -> str:
        return self.symptoms[0].code

    @property
    def label(self) -> str:
        return LABELS[self.code]

    @property
    def is_of_channels(self) -> bool:
        return self.code in ("dead-channels", "outlier-channels")


def health(statistics: Statistics, plan: Plan | None, progress: Progress = SILENT) -> list[Finding]:
    """Without a plan, only what holds under any recipe."""
    checkup = check_constants(statistics, progress)
    found: dict[str, list[Symptom]] = {code: [] for code in LABELS}
    for symptom in sorted((*checkup.symptoms, *_left_float(plan)), key=lambda symptom: -symptom.extent):
        found[symptom.code].append(symptom)
    findings = [
        *_non_finite(found["non-finite"]),
        *_dead(found["dead-channels"], checkup.weights, statistics, plan, progress),
        *_stays_float(found["stays-float"], statistics, plan, progress),
        *_outliers(found["outlier-channels"], statistics, plan, progress),
        *_beyond_float16(found["beyond-float16"]),
        *_duplicates(found["duplicate-constant"]),
    ]
    return sorted(findings, key=lambda finding: LEVELS.index(finding.level))


def default_health(model: Model, progress: Progress = SILENT) -> list[Finding]:
    """As the window shows it when the model has just been opened."""
    statistics = Statistics(model)
    return health(statistics, _planned(statistics, default_recipe(model), progress), progress)


def health_to_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "code": symptom.code,
            "subgraph": symptom.tensor.subgraph.index,
            "tensor": symptom.tensor.index,
            "text": f"{finding.title}. This one: {symptom.text[0].lower()}{symptom.text[1:]}",
        }
        for finding in findings
        for symptom in finding.symptoms
    ]


def _non_finite(symptoms: list[Symptom]) -> Iterator[Finding]:
    if symptoms:
        advice = "Unless they are a mask or a limit, the model is damaged. No integer type can hold them."
        yield Finding("error", f"NaN or infinity in {_count(symptoms, 'constant')}", advice, symptoms)


def _dead(
    symptoms: list[Symptom], weights: int, statistics: Statistics, plan: Plan | None, progress: Progress
) -> Iterator[Finding]:
    if not symptoms:
        return
    from quantscope.quant.algorithms.pruning import worthwhile_pruning  # Few models need it.

    share = sum(symptom.extent for symptom in symptoms) / weights
    title = f"{text.share(share)} of the weights are in dead channels"
    if share < _LEAST_NAMED_SHARE:
        title = f"A few dead channels in {_count(symptoms, 'weight')}"
    level: Level = "warning" if share >= _NOTABLE_SHARE else "note"
    advice = "They are the histograms' spike at zero: harmless, but costly."
    if plan and plan.pruning:
        yield Finding("note", title, f"The recipe prunes {plan.pruning.text}.", symptoms)
    elif not (plan and plan.recipe.prune) and (pruning := worthwhile_pruning(statistics, progress)):
        advice = f"Pruning (--prune) removes {pruning.text}, and the float results stay the same."
        yield Finding(level, title, advice, symptoms, Remedy("Prune", {}, (), prunes=True))
    else:
        yield Finding(level, title, advice, symptoms)


def _left_float(plan: Plan | None) -> Iterator[Symptom]:
    if plan is None:
        return
    least, seen = max(_LARGE_BYTES, _LARGE_SHARE * model_size(plan.model)), set()
    for tensor in plan.model.tensors():
        if (
            tensor.data
            and tensor.data.nbytes >= least
            and _is_float(plan, tensor)
            and tensor.data not in seen
        ):
            seen.add(tensor.data)
            said = f"Its {text.size(tensor.data.nbytes)} stay float32: {plan.of_tensor(tensor).reason}."
            yield Symptom("stays-float", tensor, said, tensor.data.nbytes)


def _is_float(plan: Plan, tensor: Tensor) -> bool:
    return tensor.dtype is DType.FLOAT32 and plan.of_tensor(tensor).encoding in (None, FLOAT32)


def _stays_float(
    symptoms: list[Symptom], statistics: Statistics, plan: Plan | None, progress: Progress
) -> Iterator[Finding]:
    if not symptoms or not plan:
        return
    total = sum(symptom.extent for symptom in symptoms)
    # A rule would also override the reasons for which a constant has to stay exact.
    free = [
        s.tensor for s in symptoms if plan.of_tensor(s.tensor).code in ("not-a-weight", "below-threshold")
    ]
    wish = Remedy("Store as float16", {"type": "float16"}, tuple(free))
    yield Finding(
        "warning" if total >= _NOTABLE_SHARE * model_size(plan.model) else "note",
        f"{text.size(total)} in {_count(symptoms, 'large constant')} will stay float",
        f"Why{', for the largest' * (len(symptoms) > 1)}: {plan.of_tensor(symptoms[0].tensor).reason}.",
        symptoms,
        _tried(wish, statistics, plan, _is_float, progress),
    )


def _has_one_scale(plan: Plan | None, tensor: Tensor) -> bool:
    encoding = (plan and plan.of_tensor(tensor).encoding) or stored_encoding(tensor)
    return encoding.is_quantized and len(encoding.scale) == 1


def _outliers(
    symptoms: list[Symptom], statistics: Statistics, plan: Plan | None, progress: Progress
) -> Iterator[Finding]:
    exposed = [symptom for symptom in symptoms if _has_one_scale(plan, symptom.tensor)]
    if exposed:
        wish = Remedy("Use a scale per channel", {"granularity": "channel"}, tuple(s.tensor for s in exposed))
        yield Finding(
            "warning",
            f"Outlier channels in {_count(exposed, 'weight')} with one scale",
            "The widest channel sets the scale, and leaves the others few steps.",
            exposed,
            _tried(wish, statistics, plan, _has_one_scale, progress) if plan else None,
        )
    if others := [symptom for symptom in symptoms if not _has_one_scale(plan, symptom.tensor)]:
        title = f"Outlier channels in {_count(others, 'other weight' if exposed else 'weight')}"
        advice = "Harmless in float or with a scale per channel, but one scale for all would lose much."
        yield Finding("note", title, advice, others)


def _beyond_float16(symptoms: list[Symptom]) -> Iterator[Finding]:
    if symptoms:
        advice = "The float16 mode leaves them float32. A GPU that computes in float16 may get them wrong."
        yield Finding("warning", f"Values beyond float16 in {_count(symptoms, 'constant')}", advice, symptoms)


def _duplicates(symptoms: list[Symptom]) -> Iterator[Finding]:
    if symptoms:
        title = f"{text.size(sum(s.extent for s in symptoms))} in {_count(symptoms, 'duplicate constant')}"
        yield Finding("note", title, "An exported .tflite file stores equal constants once.", symptoms)


def _tried(
    wish: Remedy,
    statistics: Statistics,
    plan: Plan,
    ails: Callable[[Plan, Tensor], bool],
    progress: Progress,
) -> Remedy | None:
    """The remedy for those tensors that it cures. An integer kernel leaves no choice in these matters."""
    if not wish.tensors or mode_of(plan.recipe).is_integer:
        return None
    plain = replace(plan.recipe, rounding="nearest", weight_range="minmax")
    trial = _planned(statistics, wish.applied(plain), progress)
    cured = tuple(tensor for tensor in wish.tensors if trial and not ails(trial, tensor))
    return wish._replace(tensors=cured) if cured else None


def _planned(statistics: Statistics, recipe: Recipe, progress: Progress) -> Plan | None:
    try:
        return make_plan(statistics, recipe, progress.quiet(), is_quick=True)
    except QuantscopeError:
        return None


def _count(symptoms: Sequence[Symptom], noun: str) -> str:
    return text.counted(len(symptoms), noun)
