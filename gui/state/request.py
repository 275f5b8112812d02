"""What a measurement is made of: the models, the recipe and the samples."""

from dataclasses import dataclass
from typing import Literal

from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model

_LARGE_BYTES = 128 * 10**6  # running two of these takes much of a laptop's memory


@dataclass(frozen=True)
class MeasurementRequest:
    model: Model
    other: Model | None  # None for the recipe's result
    recipe: Recipe
    calibration: Samples | None
    evaluation: Samples | None
    task: TaskRequest = INFERRED

    @property
    def samples(self) -> Samples | None:
        """None for synthetic ones, the last resort: they can be off by tens of decibels."""
        return self.evaluation or self.calibration

    @property
    def use(self) -> Literal["evaluation", "calibration", "synthetic"]:
        """What the samples were added for."""
        return "evaluation" if self.evaluation else "calibration" if self.calibration else "synthetic"

    @property
    def noun(self) -> str:
        return "calibration sample" if self.use == "calibration" else "sample"

    def evidence(self, calibration: Calibration | None) -> Evidence:
        """`calibration` is the one that made the measured file, if any did."""
        return Evidence(calibration, self.evaluation if calibration else self.samples, self.task)

    @property
    def can_run(self) -> bool:
        return all(model.format == "tflite" for model in (self.model, self.other) if model)

    @property
    def is_large(self) -> bool:
        """If so, it runs only when the user asks."""
        return any(m and m.file and m.file.size > _LARGE_BYTES for m in (self.model, self.other))
