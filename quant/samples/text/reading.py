"""From a sample back to its tokens and its text."""

from contextlib import suppress

import numpy as np

from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.text.finding import all_text_ports
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.quant.samples.text.tokenizer_files import open_tokenizer
from quantscope.quant.samples.text.tokenizers import Tokenizer
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model


def token_ids(sample: Sample, ports: TextPorts | None) -> Array:
    """A row for each text in the sample, with -1 where its mask hides a token."""
    if sample.passage:
        return sample.passage.ids[None]
    if ports is None or (place := ports.place("tokens")) is None:
        return np.zeros((0, 0), np.int64)
    ids, mask = np.atleast_2d(sample.inputs[place]).astype(np.int64), ports.place("mask")
    if mask is not None and sample.inputs[mask].ndim < 3 and sample.inputs[mask].size == ids.size:
        return np.where(sample.inputs[mask].reshape(ids.shape), ids, -1)
    return ids


class Reading:
    """Without a tokenizer, tokens show as their ids."""

    def __init__(self, model: Model, samples: Samples) -> None:
        self._ports = {ports.entry: ports for ports in all_text_ports(model)}
        self.tokenizer: Tokenizer | None = None
        if self._ports:
            given = samples.request.tokenizer if isinstance(samples, FileSamples) else None
            with suppress(QuantscopeError):  # The loader has said so, if the samples need it.
                self.tokenizer = open_tokenizer(model, given, any(p.is_causal for p in self._ports.values()))

    def ids(self, sample: Sample) -> list[int]:
        return [
            index for index in token_ids(sample, self._ports.get(sample.entry)).ravel().tolist() if index >= 0
        ]

    def pieces(self, ids: list[int]) -> list[str]:
        return self.tokenizer.pieces(ids) if self.tokenizer else [f" {index}" for index in ids]

    def text(self, sample: Sample) -> str:
        """Empty unless it is known."""
        if sample.passage and sample.passage.text:
            return sample.passage.text
        return self.tokenizer.decode(self.ids(sample)) if self.tokenizer else ""
