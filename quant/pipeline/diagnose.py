"""Diagnosing from start to finish."""

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.tuning.sensitivity import Diagnosis, diagnose

_SYNTHETIC_SAMPLES = 16


def diagnose_preview(preview: Preview, evidence: Evidence, progress: Progress = SILENT) -> Diagnosis:
    """Its fixes shape the recipe, so it leaves the samples that judge alone wherever there are others."""
    calibration = evidence.calibration
    samples = calibration.seen if calibration else evidence.evaluation
    samples = samples or synthetic_samples(preview.plan.model, _SYNTHETIC_SAMPLES)
    return diagnose(preview.statistics, preview.plan, calibration, samples, progress, evidence.task)
