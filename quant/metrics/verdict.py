"""The one grade for a quantized file, with its reasons."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.schema.errors import QuantscopeError

if TYPE_CHECKING:  # A run that judges nothing starts sooner.
    from quantscope.quant.metrics.accuracy import Accuracy
    from quantscope.quant.metrics.figure import Figure

Grade = Literal["good", "doubtful", "poor", "unknown"]
REQUIRABLE = ("good", "doubtful")
NOISY_DB = 15.0
RUINED_DB = 6.0
_WORST_FIRST: tuple[Grade, ...] = ("poor", "doubtful", "unknown", "good")
# Few cases leave a wide interval. They are still enough if the outputs hardly move at all.
_SURE, _QUIET = 0.9, 0.008
_NOTICEABLE_DROP = 0.02
_WAY_OUT = "Diagnose and Tune find the layers at fault; or try a mode that keeps more bits."
_MORE_SAMPLES = "Give more samples that only judge (--eval)."


@dataclass(frozen=True, eq=False)
class Verdict:
    grade: Grade
    reasons: tuple[Reason, ...]  # the one that settled the grade first
    figures: tuple[Figure, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"{self.grade.capitalize()}: {self.reasons[0].text[:1].lower()}{self.reasons[0].text[1:]}"

    @property
    def figure(self) -> Figure | None:
        return worst_figure(self.figures)

    @property
    def task_lines(self) -> list[str]:
        """What each output was taken for, why, and its figures."""
        return [
            f'Output "{text.elided(metric.output, 40)}" is judged as {metric.kind}, since {metric.why}: '
            + "; ".join(
                filter(None, [figure.text, "" if figure.value is None else metric.details(figure.totals)])
            )
            + "."
            for figure in shown(self.figures)
            for metric in [figure.metric]
        ]

    @property
    def details(self) -> list[str]:
        """All that the summary leaves out."""
        return list(dict.fromkeys([*(reason.text for reason in self.reasons[1:]), *self.task_lines]))

    def meets(self, required: str | None) -> bool:
        return required is None or self.grade in ("good", required)

    def to_json(self) -> dict[str, Any]:
        figure = self.figure
        return {
            "task": figure
            and {
                "kind": figure.metric.kind,
                "metric": figure.metric.figure,
                "value": figure.value,
                "output": figure.metric.output,
                "interval": list(figure.interval),
                "samples": figure.samples,
                "why": figure.metric.why,
                **figure.metric.extras(figure.totals),
            },
            "verdict": {"grade": self.grade, "reasons": [reason._asdict() for reason in self.reasons]},
        }


class Grounds(NamedTuple):
    """What is known of the samples that figures were measured on."""

    noun: str = "sample"
    qualifier: str = ""  # follows the count: "that it was not calibrated on"
    is_synthetic: bool = False
    doubts: tuple[Reason, ...] = ()  # They hold the grade down to doubtful.
    gaps: tuple[Reason, ...] = ()  # They keep it from being good.
    risks: tuple[
        Reason, ...
    ] = ()  # seen in the weights or the graph, and said only while nothing is measured


class Findings(NamedTuple):
    """What running both files showed."""

    figures: tuple[Figure, ...]
    accuracy: Accuracy | None = None
    noisiest: tuple[float, str] | None = None  # in decibels, of the outputs whose values count as they stand
    causes: tuple[Reason, ...] = ()  # They explain a loss, if there is one.
    broken: tuple[str, ...] = ()  # outputs that stopped being finite


def check_required(grade: str | None) -> None:
    if grade not in (None, *REQUIRABLE):
        raise QuantscopeError(f"The grade to require is {' or '.join(REQUIRABLE)}, not {grade!r}.")


def unjudged(code: str, why: str, grounds: Grounds | None = None, warns: bool = False) -> Verdict:
    reasons = (Reason(code, why), *(grounds.doubts + grounds.risks if grounds else ()))
    return Verdict("unknown", reasons, warnings=tuple(reason.text for reason in reasons[not warns :]))


def judge(findings: Findings, grounds: Grounds) -> Verdict:
    figures = shown(findings.figures)
    count = max((figure.samples for figure in figures), default=0)
    where = f"on {text.counted(count, grounds.noun)} {grounds.qualifier}".strip()
    graded: list[tuple[Grade, Reason]] = []
    if findings.broken:
        names = text.listed(findings.broken)
        graded.append(("poor", Reason("not-finite", f"It gives NaN or infinity in {names}. {_WAY_OUT}")))
    if grounds.is_synthetic:
        telling = worst_figure([figure for figure in figures if figure.metric.holds_on_synthetic])
        graded.append(_of_own_text(telling) if telling else _of_synthetic(figures, findings.noisiest))
    else:
        graded += [("doubtful", doubt) for doubt in grounds.doubts if any(f.cases for f in figures)]
        graded += [("unknown", gap) for gap in grounds.gaps]
        for figure in sorted(figures, key=lambda figure: 2 if figure.value is None else figure.value):
            graded.append(_of_figure(figure, figures, where, not findings.causes))
            graded += [("doubtful", _advised(finding)) for finding in figure.findings]
        graded += _of_accuracy(findings.accuracy)
        graded += [("unknown", doubt) for doubt in grounds.doubts]
    graded = graded or [("unknown", Reason("too-few", "There is no output to judge."))]
    graded.sort(key=lambda pair: _WORST_FIRST.index(pair[0]))
    grade, reasons = graded[0][0], [reason for _, reason in graded]
    if any(reason.code in ("ruined", "loss", "noisy") for reason in reasons):
        reasons[1:1] = findings.causes
    risks = grounds.risks if grounds.is_synthetic else ()
    alarms = [reason.text for reason in reasons if reason.code in ("ruined", "noisy", "not-finite")]
    alarms += [cause.text for cause in findings.causes if alarms]
    warnings = (*alarms, *(reason.text for reason in grounds.doubts + risks))
    return Verdict(grade, tuple(dict.fromkeys([*reasons, *risks])), findings.figures, warnings)


def shown(figures: Sequence[Figure]) -> list[Figure]:
    return [f for f in figures if not f.metric.is_guard or (f.value is not None and f.value < f.metric.good)]


def worst_figure(figures: Sequence[Figure]) -> Figure | None:
    measured = [figure for figure in shown(figures) if figure.value is not None]
    return min(measured, key=lambda figure: figure.value or 0, default=None)


def _advised(reason: Reason) -> Reason:
    return Reason(reason.code, f"{reason.text} {_WAY_OUT}")


def _is_poor(figure: Figure) -> bool:
    return (
        figure.value is not None
        and figure.value < figure.metric.poor
        and figure.interval[1] < figure.metric.good
    )


def _of_figure(figure: Figure, figures: Sequence[Figure], where: str, advises: bool) -> tuple[Grade, Reason]:
    metric, value = figure.metric, figure.value
    subject = f'Output "{text.elided(metric.output, 40)}"' if len(figures) > 1 else ""
    # A detector with a head for each size of object may see nothing in some of them.
    cases = sum(
        other.cases for other in figures if other.metric.kind == metric.kind and metric.case != "sample"
    )
    is_enough = max(cases, figure.cases) >= metric.needed(value)
    is_quiet = figure.loss <= _QUIET
    if value is None:
        if is_enough and is_quiet:
            return "good", Reason("kept", f"{subject} has no {metric.case} in either file.")
        said = f"There is no {metric.case} to judge by {where}. Give samples that have some (--eval)."
        return "unknown", Reason("too-few", f"{subject}: t{said[1:]}" if subject else said)
    said = f"{subject} {metric.phrase(value)} {where}".strip()
    said = said[0].upper() + said[1:]
    way_out = f" {_WAY_OUT}" if advises else ""
    if _is_poor(figure):
        return "poor", Reason("ruined", f"{said}, so it no longer does its job.{way_out}")
    if value < metric.good:
        advice = f" That may be chance. {_MORE_SAMPLES}" if figure.interval[1] > 0.99 else way_out
        return "doubtful", Reason("loss", f"{said}, which a user may notice.{advice}")
    if not is_enough or (figure.interval[0] < _SURE and not is_quiet):
        few = (
            "that is too few"
            if metric.case == "sample"
            else f"{text.counted(figure.cases, metric.case)} are too few"
        )
        return "unknown", Reason("too-few", f"{said}, but {few} to be sure. {_MORE_SAMPLES}")
    return "good", Reason("kept", f"{said}.")


def _of_accuracy(accuracy: Accuracy | None) -> list[tuple[Grade, Reason]]:
    if accuracy is None or accuracy.drop < _NOTICEABLE_DROP or accuracy.drop_interval[0] <= 0:
        return []
    said = f"Its accuracy falls from {text.share(accuracy.original)} to {text.share(accuracy.quantized)}."
    return [("doubtful", _advised(Reason("accuracy-drop", said)))]


def _of_own_text(figure: Figure) -> tuple[Grade, Reason]:
    """A language model's own text is close enough to real text to show a loss, though not to rule one out."""
    assert figure.value is not None
    where = text.counted(figure.cases, f"synthetic {figure.metric.case}")
    said = f"It {figure.metric.phrase(figure.value)} on {where}"
    advice = "Judge it on real text (--data)."
    if _is_poor(figure):
        return "poor", Reason("ruined", f"{said}, so it no longer does its job. {advice}")
    if figure.value < figure.metric.good:
        return "unknown", Reason("noisy", f"{said}, which a user may notice. {advice}")
    return "unknown", Reason("synthetic", f"{said}. {advice}")


def _of_synthetic(figures: Sequence[Figure], noisiest: tuple[float, str] | None) -> tuple[Grade, Reason]:
    """Outputs hardly vary over noise, so a task's figure alone would raise false alarms."""
    if noisiest is None or noisiest[0] >= NOISY_DB:
        return "unknown", Reason(
            "synthetic", "It ran only on synthetic inputs. Judge it on real samples (--data)."
        )
    level = (
        f"a signal-to-noise ratio of only {text.decibels(noisiest[0])}"
        if noisiest[0] > -999
        else "only noise"
    )
    said = (
        f'The result may compute the wrong thing: output "{text.elided(noisiest[1])}" has {level}. '
        "Synthetic inputs can mislead: compare the two files on real data before you use it."
    )
    is_ruined = noisiest[0] < RUINED_DB and any(map(_is_poor, figures))
    return ("poor", Reason("ruined", said)) if is_ruined else ("unknown", Reason("noisy", said))
