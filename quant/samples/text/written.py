"""Text that a language model wrote itself, which stands in for data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from quantscope.quant.base import text
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.synthetic import SyntheticSamples
from quantscope.quant.samples.text.passage import Passage
from quantscope.quant.samples.text.ports import TextPorts


@dataclass(frozen=True, eq=False)
class WrittenSamples:
    ports: TextPorts
    passages: tuple[Passage, ...]
    synthetic: SyntheticSamples  # for the signatures that the passages do not go through

    is_synthetic = True
    is_labelled = is_stream = False
    notes = ("The original wrote these samples itself, so real text may give other figures.",)
    warnings = ()

    @property
    def loops(self) -> dict[int, tuple[tuple[int, int], ...]]:
        return {}

    @property
    def description(self) -> str:
        return f"{text.counted(len(self), 'sample')} that the original wrote"

    def _others(self) -> list[int]:
        decoder = self.passages[0].decoder
        served = {ports.entry for ports in (self.ports, *(decoder.prefills if decoder else ()))}
        return [entry for entry in range(len(self.synthetic.draws)) if entry not in served]

    def __len__(self) -> int:
        return len(self.passages) * (1 + len(self._others()))

    def __iter__(self) -> Iterator[Sample]:
        return chain.from_iterable(map(self._turn, range(len(self.passages))))

    def _turn(self, number: int) -> Iterator[Sample]:
        passage, ports = self.passages[number], self.ports
        yield Sample(
            ports.entry, tuple(passage.inputs(ports)), None, f"own text {number + 1}", passage=passage
        )
        yield from (self.synthetic.sample(entry, number) for entry in self._others())
