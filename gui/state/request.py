"""What a comparison depends on. A result is stale exactly when its question is not the present one."""

from dataclasses import dataclass
from typing import Literal

from quantscope.gui.state.document import Document
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model

Use = Literal["evaluation", "calibration", "synthetic"]
FLATTERED = "The result was fitted to these samples, so add others for evaluation to be sure."
_LARGE_BYTES = 128 * 10**6  # running two of these takes much of a laptop's memory


@dataclass(frozen=True)
class Question:
    model: Model
    other: Model | None  # None for the recipe's result
    recipe: Recipe | None
    calibration: Samples | None
    samples: Samples | None  # None for synthetic ones
    use: Use  # what the samples were added for

    @staticmethod
    def of(document: Document, other: Model | None = None) -> "Question | None":
        """None without a model."""
        model, calibration = document.model, document.calibration_samples
        if model is None:
            return None
        # Calibration samples flatter a little; synthetic ones can be off by tens of decibels.
        samples = document.evaluation_samples or calibration
        use: Use = "evaluation" if document.evaluation_samples else "calibration" if samples else "synthetic"
        if other:
            return Question(model, other, None, None, samples, use)
        return Question(model, None, document.recipe, calibration, samples, use)

    @property
    def noun(self) -> str:
        return "calibration sample" if self.use == "calibration" else "sample"

    @property
    def is_flattered(self) -> bool:
        return self.samples is not None and self.samples is self.calibration

    @property
    def can_run(self) -> bool:
        return all(model.format == "tflite" for model in (self.model, self.other) if model)

    @property
    def is_large(self) -> bool:
        """If so, it runs only when the user asks."""
        return any(m and m.file and m.file.size > _LARGE_BYTES for m in (self.model, self.other))

    def change_since(self, earlier: "Question") -> str:
        """A sentence; empty if nothing changed."""
        if self.other is not earlier.other:
            return "They are of another file than the one now chosen."
        differences = {
            "recipe": self.recipe != earlier.recipe,
            "data": self.samples is not earlier.samples or self.calibration is not earlier.calibration,
        }
        changed = " and the ".join(name for name, differs in differences.items() if differs)
        return f"The {changed} changed after they were measured." if changed else ""
