"""Writes a preview's file, and lets it take its place only after LiteRT has run it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.comparison.verification import Verification, not_verified
from quantscope.quant.metrics.verdict import Grounds
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.pipeline.evidence import NO_EVIDENCE, Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.schema.output import staged, write_pieces


@dataclass(frozen=True, eq=False)
class Export:
    preview: Preview
    path: Path | None  # None after a dry run, and if the verdict fell short of the one required
    verification: Verification

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.preview.warnings + self.verification.warnings


class _Withheld(Exception):
    """Leaves the staging block, so that the draft does not take the output's place."""


def export(
    preview: Preview,
    path: Path | None,
    evidence: Evidence = NO_EVIDENCE,
    *,
    force: bool = False,
    verified: bool = True,
    require: str | None = None,
    progress: Progress = SILENT,
) -> Export:
    """Without `path` it is a dry run, which runs the file only for samples or for a required grade."""
    if path is None:
        is_wanted = bool(evidence.samples or require)
        skipped = "verification was turned off" if not verified else "" if is_wanted else "this is a dry run"
        return Export(preview, None, _checked(preview, None, evidence, skipped, progress))
    check_output(preview.plan.model, path, force)
    with suppress(_Withheld), staged(path, replace=force) as draft:
        write_pieces(preview.pieces, draft, lambda fraction: progress.report("Writing", fraction))
        found = _checked(
            preview, draft, evidence, "" if verified else "verification was turned off", progress
        )
        progress.check()
        if not found.verdict.meets(require):
            raise _Withheld
    return Export(preview, path if found.verdict.meets(require) else None, found)


def _checked(
    preview: Preview, path: Path | None, evidence: Evidence, skipped: str, progress: Progress
) -> Verification:
    if skipped or preview.plan.model.format != "tflite":
        grounds = Grounds(is_synthetic=not evidence.samples, risks=preview.risks)
        return not_verified(skipped or "LiteRT does not run frozen graphs", grounds)
    # Imported here, so that --no-verify starts sooner.
    from quantscope.quant.pipeline.judging import judge_preview
    from quantscope.quant.runtime.worker import Worker

    with Worker(progress) as worker:
        return judge_preview(preview, path, evidence, worker)
