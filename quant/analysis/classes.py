"""Which output of a model names a class, and how to read it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from quantscope.quant.analysis.entries import Entry
from quantscope.quant.analysis.outputs import origin
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model
from quantscope.schema.tflite.model_metadata import class_names


@dataclass(frozen=True, slots=True)
class Classifier:
    output: int  # place among the entry's outputs
    kind: Literal["scores", "probability", "logit", "index"]
    count: int | None  # of classes
    names: tuple[str, ...]
    is_single: bool  # one prediction a sample, not one for each pixel or step

    def predict(self, outputs: Array) -> Array:
        """Takes samples along the first axis, and gives a row of classes for each."""
        if self.kind == "scores":
            outputs = outputs.reshape(len(outputs), -1, self.count or 1).argmax(axis=2)
        elif self.kind != "index":
            outputs = outputs > (0.5 if self.kind == "probability" else 0)
        return outputs.reshape(len(outputs), -1).astype(np.int64)


def find_classifier(model: Model, entry: Entry, labelled: bool) -> Classifier | None:
    """None where top-1 would mean nothing, as for a detector, a regressor or an autoencoder."""
    ranked: list[tuple[int, Classifier]] = []
    for place, port in enumerate(entry.outputs):
        tensor = model.subgraphs[entry.subgraph].tensors[port.index]
        if port.dtype.numpy is None or port.dtype.numpy.kind == "c":
            continue
        producer, names, size = origin(tensor).producer, class_names(model, tensor), math.prod(port.shape)
        last = producer.kind if producer else ""
        is_fixed = -1 not in port.shape_signature[1:]
        is_single = (
            is_fixed
            and size == max(port.shape, default=1)
            and (size == 1 or port.shape[0] == 1 or len(port.shape) == 1)
        )
        count = size if is_single or not port.shape else port.shape_signature[-1]
        if last == "ARG_MAX" or (
            labelled and size == 1 and port.dtype.name.startswith("INT") and not port.scale
        ):
            ranked.append((1, Classifier(place, "index", None, (), size == 1)))
        elif count > 1 and (names or (last == "SOFTMAX" and (is_single or len(entry.outputs) == 1))):
            ranked.append((0 if is_single else 3, Classifier(place, "scores", count, names, is_single)))
        elif is_single and count == 1 and (labelled or last == "LOGISTIC"):
            ranked.append(
                (4, Classifier(place, "probability" if last == "LOGISTIC" else "logit", 2, (), True))
            )
        elif is_single and count > 1:
            echoes_input = any(math.prod(given.shape) == size for given in entry.inputs)
            if labelled or (len(entry.outputs) == 1 and not echoes_input):
                ranked.append((2, Classifier(place, "scores", count, (), True)))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
