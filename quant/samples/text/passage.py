"""A stretch of text as tokens, and the way that it takes through a KV-cache model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array

# A decode step reads every weight for one token, so most tokens go through prefill. The steps are for
# judging, and for the layers that only decode has.
_PROMPT, _MOST_CHUNKS, _STEPS = 256, 4, 32


@dataclass(frozen=True, slots=True, eq=False)
class CachedDecoder:
    """A language model that keeps keys and values in a cache."""

    prefills: tuple[TextPorts, ...]
    decode: TextPorts

    @property
    def steps(self) -> int:
        """That a passage is decoded for."""
        return max(1, min(_STEPS, self.decode.context // 3))

    def prefill(self, number: int) -> TextPorts | None:
        """Passages take turns with the signatures, so that each of them runs."""
        return self.prefills[number % len(self.prefills)] if self.prefills else None

    @property
    def lengths(self) -> list[int]:
        """Of the passage that each prefill takes in whole chunks. Its last token is only predicted."""
        room = self.decode.context - self.steps
        prompts = [
            min(room, ports.length * max(1, min(_MOST_CHUNKS, min(_PROMPT, room) // ports.length)))
            for ports in self.prefills
        ]
        return [prompt + self.steps + 1 for prompt in prompts or [0]]

    def passage(self, ids: Array, number: int, text: str = "") -> "Passage":
        ports, given = self.prefill(number), len(ids) - 1
        prompt = max(given - self.steps, min(given - 1, 1)) if ports else 0
        return Passage(ids, text, decoder=self, prefill=ports, prompt=prompt)


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    ids: Array  # without padding
    text: str = ""
    second: int = 0  # where the second text of a pair begins
    decoder: CachedDecoder | None = None
    prefill: TextPorts | None = None
    prompt: int = 0  # the tokens that are prefilled, and so give no logits

    @property
    def entries(self) -> set[int]:
        """Those that it runs, if it goes through a cache."""
        return {ports.entry for ports, _, _ in self.steps()}

    def steps(self) -> Iterator[tuple[TextPorts, Array, int]]:
        """For each run through the cache: its signature, its tokens and the position of the first."""
        if self.prefill:
            for start in range(0, self.prompt, self.prefill.length):
                yield self.prefill, self.ids[start : min(self.prompt, start + self.prefill.length)], start
        if self.decoder:
            for start in range(self.prompt, len(self.ids) - 1):
                yield self.decoder.decode, self.ids[start : start + 1], start

    def shortened(self, steps: int) -> "Passage":
        """To one chunk of its prompt and so many decode steps, if it goes through a cache."""
        prompt = min(self.prompt, self.prefill.length) if self.prefill else 0
        return replace(self, ids=self.ids[: prompt + steps + 1], prompt=prompt) if self.decoder else self

    def inputs(self, ports: TextPorts, padding: int = 0) -> list[Array]:
        """Through a cache, those of the last step."""
        if self.decoder:
            return self.decoder.decode.fill(self.ids[-2:-1], len(self.ids) - 2)
        return ports.fill(self.ids, 0, self.second, padding)
