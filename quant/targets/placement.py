"""Which operators of a file an accelerator runs, and which it leaves."""

from collections.abc import Sequence

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.targets.accelerator import Accelerator, parts
from quantscope.quant.targets.check import Finding
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model, Operator, Tensor

CPU, NOWHERE = "CPU", "refused"


class Placement:
    def __init__(self, model: Model, target: Accelerator, findings: Sequence[Finding]) -> None:
        self.processor = target.processor
        self._left = {
            finding.operator: NOWHERE if finding.nature == "refused" else CPU
            for finding in findings
            if finding.operator and (finding.is_left or finding.nature == "refused")
        }
        self._model = model

    def of(self, operator: Operator) -> str:
        """The processor's name, CPU or NOWHERE."""
        return self._left.get(operator, self.processor)

    def crossing(self, tensor: Tensor) -> str | None:
        """Such as `NPU → CPU`, where a computed value passes from one to the other."""
        if tensor.producer is None or stored_constant(tensor):
            return None
        source = self.of(tensor.producer)
        other = next((place for place in map(self.of, tensor.consumers) if place != source), NOWHERE)
        return None if NOWHERE in (source, other) else f"{source} → {other}"

    @property
    def parts(self) -> list[list[Operator]]:
        return [part for graph in self._model.own_subgraphs() for part in parts(graph, self._left)]

    @property
    def text(self) -> str:
        if not self._left:
            return f"every operator on the {self.processor}"
        stretches = self.parts
        if not (taken := sum(map(len, stretches))):
            return "every operator on the CPU"
        split = f", in {len(stretches):,} parts," if len(stretches) > 1 else ""
        share = f"{text.counted(taken, 'operator')} on the {self.processor}{split}"
        return f"{share} and {len(self._left):,} on the CPU"


def summary(model: Model, target: Target, findings: Sequence[Finding]) -> str:
    """Such as `2 problems` or `every operator on the NPU`."""
    if problems := sum(finding.nature != "cpu" for finding in findings):
        return text.counted(problems, "problem")
    return Placement(model, target, findings).text if isinstance(target, Accelerator) else "no known problem"
