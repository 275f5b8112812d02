"""Writes a preview's file, and lets it take its place only after LiteRT has run it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.comparison.verification import Verification
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.samples.sample import Samples
from quantscope.schema.output import staged, write_pieces


@dataclass(frozen=True, eq=False)
class Export:
    preview: Preview
    path: Path
    verification: Verification

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.preview.warnings + self.verification.warnings


def export(
    preview: Preview,
    path: Path,
    *,
    force: bool = False,
    verified: bool = True,
    samples: Samples | None = None,
    progress: Progress = SILENT,
) -> Export:
    """`samples` are the inputs to verify on; without them, seeded synthetic ones are used."""
    model = preview.plan.model
    check_output(model, path, force)
    if verified and model.format == "tflite":
        return Export(preview, path, _write_verified(preview, path, force, samples, progress))
    with _written(preview, path, force, progress):
        why = "LiteRT does not run frozen graphs" if verified else "verification was turned off"
    return Export(preview, path, Verification(False, why))


@contextmanager
def _written(preview: Preview, path: Path, force: bool, progress: Progress) -> Iterator[Path]:
    """Yields the whole file under a hidden name. It takes its place if the block succeeds."""
    with staged(path, replace=force) as draft:
        write_pieces(preview.pieces, draft, lambda fraction: progress.report("Writing", fraction))
        yield draft
        progress.check()


def _write_verified(
    preview: Preview, path: Path, force: bool, samples: Samples | None, progress: Progress
) -> Verification:
    # Imported here, so that --no-verify starts sooner.
    from quantscope.quant.comparison.verify import verify
    from quantscope.quant.runtime.narrow_range import narrow_operators
    from quantscope.quant.runtime.runnable import Runnable
    from quantscope.quant.runtime.worker import Worker
    from quantscope.quant.samples.synthetic import synthetic_samples

    model = preview.plan.model
    with Worker(progress) as worker, _written(preview, path, force, progress) as draft:
        if narrow_operators(preview.result.model):
            return Verification(
                False, "LiteRT refuses narrow-range FAKE_QUANT, which an integer mode removes"
            )
        original, result = Runnable.of(model), Runnable.of(preview.result.model, draft)
        if samples and len(original.entries) > 1:  # a signature that the samples miss must still run
            verify(original, result, synthetic_samples(model, 1), worker)
        return verify(original, result, samples or synthetic_samples(model), worker)
