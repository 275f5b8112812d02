"""Opens the samples that calibrate and those that judge, and finds out whose a label file is."""

from dataclasses import replace

import numpy as np

from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataError, DataRequest, located
from quantscope.schema.model import Model


def open_both(
    model: Model, data: DataRequest | None, evaluation: DataRequest | None, progress: Progress
) -> tuple[FileSamples | None, FileSamples | None]:
    """A label file that both name goes with whichever it fits."""
    if not (data and evaluation and data.labels and data.labels == evaluation.labels):
        first, second = (
            open_samples(model, given, progress) if given else None for given in (data, evaluation)
        )
        return first, second
    opened, faults = [], []
    for request in _own_columns(data, evaluation):
        try:
            opened.append(open_samples(model, request, progress))
        except DataError as error:
            opened.append(open_samples(model, replace(request, labels=None, label_column=None), progress))
            faults.append(error)
    if len(faults) == len(opened):
        raise faults[-1]
    if not faults and _is_ambiguous(*opened):
        raise DataError(
            f"{data.labels.name} has as many labels as either set has samples, so it is unclear whose they "
            "are. Put each set's labels in its own .npz as y, or in class folders."
        )
    return opened[0], opened[1]


def _own_columns(*requests: DataRequest) -> list[DataRequest]:
    """If the labels are a column of one table of samples, the other table has that column too."""
    paths = [located(given.path) for request in requests for given in request.paths]
    if not any(path.is_file() and requests[0].has_labels_in(path) for path in paths):
        return list(requests)
    return [replace(request, labels=request.paths[0].path) for request in requests]


def _is_ambiguous(first: FileSamples, second: FileSamples) -> bool:
    ours, theirs = first.request, second.request
    assert ours and theirs and ours.labels
    may_name_files = ours.labels.suffix.lower() != ".npy" and all(part.files for part in first.parts)
    if may_name_files or ours.labels != theirs.labels or ours.paths == theirs.paths:
        return False
    a, b = (np.concatenate([p.labels for p in s.parts if p.labels is not None]) for s in (first, second))
    return np.array_equal(a, b[: len(a)])
