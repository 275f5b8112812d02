"""Writes a preview's file, and lets it take its place only after LiteRT has run it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.base.scratch import scratch_failure, scratch_folder
from quantscope.quant.comparison.verification import Verification, not_verified
from quantscope.quant.metrics.verdict import Grounds
from quantscope.quant.pipeline.destinations import check_output, misleading_name
from quantscope.quant.pipeline.evidence import NO_EVIDENCE, Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.schema.errors import ModelError
from quantscope.schema.files import as_file
from quantscope.schema.output import staged, write_pieces
from quantscope.schema.sources import FileSpan, OpenFile


@dataclass(frozen=True, eq=False)
class Export:
    preview: Preview
    path: Path | None  # None after a dry run, and if the verdict fell short of the one required
    verification: Verification

    @property
    def warnings(self) -> tuple[str, ...]:
        misnamed = misleading_name(self.preview.plan.model, self.path) if self.path else ()
        return self.preview.warnings + self.verification.warnings + misnamed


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
    with (
        suppress(_Withheld),
        staged(path, replace=force) as draft,
        _written(preview, draft, progress) as model,
    ):
        found = _checked(
            preview, model, evidence, "" if verified else "verification was turned off", progress
        )
        progress.check()
        if not found.verdict.meets(require):
            raise _Withheld
    return Export(preview, path if found.verdict.meets(require) else None, found)


@contextmanager
def _written(preview: Preview, draft: Path, progress: Progress) -> Iterator[Path]:
    """Fills `draft`, and yields the file for LiteRT to run: itself, or the model inside a bundle."""
    model = preview.result.model
    if not model.bundle:
        write_pieces(preview.pieces, draft, partial(progress.report, "Writing"))
        yield draft
        return
    from quantscope.schema.bundles.parts import check_intact

    try:  # Damage would otherwise get a new checksum, and pass for sound.
        check_intact(model.bundle.opened, progress.check)
    except ModelError as error:
        raise ModelError(
            f"Cannot export {model.bundle.whole.file.path}: {str(error).rstrip('.')}."
        ) from error
    with scratch_folder() as folder:
        alone = Path(folder, "model.tflite")
        try:
            write_pieces(preview.pieces, alone, partial(progress.report, "Writing"), flush=False)
        except OSError as error:
            raise scratch_failure(error) from error
        pieces = as_file(model, [FileSpan(OpenFile(alone), 0, alone.stat().st_size)])
        write_pieces(pieces, draft, partial(progress.report, "Writing the bundle"))
        yield alone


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
