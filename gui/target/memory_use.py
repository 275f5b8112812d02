"""What a file takes of a microcontroller's flash and RAM, ready to be shown."""

from dataclasses import dataclass

from quantscope.quant.analysis.size import model_size
from quantscope.quant.base import text
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.targets.arena import Arena, Profile, estimate_arena, memory_profile
from quantscope.quant.targets.peak import buffer_text, known_operator, operator_text
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator


@dataclass(frozen=True, eq=False)
class MemoryUse:
    size: int
    arena: Arena
    profile: Profile
    origins: dict[Operator, Operator]  # from the profile's operators to the opened file's

    @staticmethod
    def of(model: Model, preview: Preview | None) -> "MemoryUse":
        shown, size = (preview.result.model, preview.size) if preview else (model, model_size(model))
        written = preview.result.operators if preview else {op: op for op in model.operators()}
        origins = {new: old for old, new in written.items()}
        return MemoryUse(size, estimate_arena(shown), memory_profile(shown), origins)

    @property
    def peak(self) -> int | None:
        return self.profile.moments.index(peak) if (peak := self.profile.peak) else None

    @property
    def peaks_at_a_float_input(self) -> bool:
        """Whether it is the conversion of an input that needs most, which Tune would never remove."""
        if not (peak := self.profile.peak) or peak.operator.kind != "QUANTIZE":
            return False
        source = peak.operator.inputs[0]
        return bool(source and source.dtype is DType.FLOAT32 and source in peak.operator.subgraph.inputs)

    def operator(self, place: int) -> Operator | None:
        return known_operator(self.profile.moments[place].operator, self.origins)

    def place_of(self, selection: object) -> int | None:
        places = enumerate(self.profile.moments)
        return next((n for n, moment in places if self.origins.get(moment.operator, self) is selection), None)

    def title(self, place: int) -> str:
        moment, start = self.profile.moments[place], "Peak at" if place == self.peak else "At"
        return f"{start} {operator_text(moment.operator, self.origins)}, {text.size(moment.live)} alive"

    def alive(self, place: int) -> list[str]:
        return list(map(buffer_text, self.profile.alive(self.profile.moments[place])))
