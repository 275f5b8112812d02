"""Where a file's bytes go."""

from collections.abc import Hashable

from quantscope.schema.files import file_size
from quantscope.schema.model import Model, ScaleTensors
from quantscope.schema.sources import Source


def model_size(model: Model) -> int:
    """Of its file, which for a model in a bundle is the whole bundle."""
    return model.file.size if model.file else file_size(model)


def bytes_by_kind(model: Model) -> dict[str, int]:
    """Weights, scales (with zero points and stored ranges), names and the rest; they add up to the size.

    A bundle's other parts are one more kind.
    """
    weights: set[Source] = set()
    block_scales: set[Source] = set()
    vectors: dict[Hashable, int] = {}
    names = 0
    for tensor in model.tensors():
        names += len(tensor.name.encode(errors="surrogateescape"))
        if tensor.data:
            weights.add(tensor.data)
        if not (parameters := tensor.quantization):
            continue
        for vector in (parameters.scale, parameters.zero_point, parameters.minimum, parameters.maximum):
            if vector is not None:
                # The reader gives one object for each stored vector; the writer stores equal ones once.
                vectors[id(vector) if model.file else vector.tobytes()] = vector.nbytes
        if isinstance(details := parameters.details, ScaleTensors):
            block_scales |= {t.data for t in (details.scales, details.zero_points) if t and t.data}
    kinds = {
        "weights": sum(source.nbytes for source in weights - block_scales),
        "scales": sum(vectors.values()) + sum(source.nbytes for source in block_scales),
        "names": names,
    }
    if bundle := model.bundle:
        kinds["bundle"] = bundle.whole.nbytes - bundle.opened.data.nbytes
    return kinds | {"rest": max(0, model_size(model) - sum(kinds.values()))}
