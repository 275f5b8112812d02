"""Gives labels to samples, whether they come for each sample, each file or each stream."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.samples.files import Part
from quantscope.quant.samples.folders import natural_order, subfolder_labels
from quantscope.quant.samples.labels import Labels, as_labels, read_labels
from quantscope.quant.samples.readers.reader import Opened, Source
from quantscope.quant.samples.request import DataError, DataRequest, LabelColumnNeeded, Remarks, located

_NO_CLASSIFIER = "There are labels, but no output of the model gives one class for each sample."


def with_own_labels(part: Part, opened: Opened, source: Source) -> Part:
    """Those in the data, or else the names of its subfolders."""
    found, runs = opened.labels, opened.streams
    origin = f"The label column of {part.path}" if isinstance(found, list) else str(part.path)
    if found is None:
        found = subfolder_labels(source.folder, list(part.files), source.remarks)
        origin, runs = f"The choice of subfolders in {part.path}", tuple(part.files.values())
    if found is None:
        return part
    try:
        if source.classifier is None:
            raise DataError(_NO_CLASSIFIER)
        return _labelled(part, as_labels(found, origin, source.classifier), runs, source.remarks)
    except DataError as error:  # the samples are still good for all but accuracy
        if source.request.labels:
            raise
        source.remarks.warnings.append(f"No accuracy is measured. {error}")
        return part


def with_label_file(
    parts: list[Part], request: DataRequest, classifier: Classifier | None, remarks: Remarks
) -> list[Part]:
    """A label for each file if the samples are files, or else for each sample, or else for each stream."""
    if classifier is None:
        raise DataError(_NO_CLASSIFIER)
    assert request.labels
    ways: list[tuple[bool, list[Sequence[int]]]] = []
    if are_files := all(part.files for part in parts):
        ways.append((True, [list(part.files.values()) for part in parts]))
    is_in_order = all(list(part.files) == sorted(part.files, key=natural_order) for part in parts)
    if is_in_order and not (are_files and all(len(part.files) == part.count for part in parts)):
        ways.append((False, [[1] * part.count for part in parts]))
        ways += [(False, [part.streams for part in parts])] if request.is_stream else []
    faults = []
    for by_file, runs in ways:
        files = [name for part in parts for name in sorted(part.files)] if by_file else []
        ends, said = np.cumsum([len(own) for own in runs]), Remarks()
        try:
            labels = read_labels(
                located(request.labels), request.label_column, files, ends[-1], classifier, said
            )
        except LabelColumnNeeded:
            raise
        except DataError as error:
            faults.append(error)
            continue
        remarks.extend(said)
        labelled = []
        for part, own, share in zip(parts, runs, np.split(labels.classes, ends[:-1]), strict=True):
            if by_file:  # from alphabetical order to that of the samples
                by_name = dict(zip(sorted(part.files), share, strict=True))
                share = np.array([by_name[name] for name in part.files])
            labelled.append(_labelled(part, labels._replace(classes=share), own, remarks))
        return labelled
    raise faults[0] if faults else DataError("One label file cannot serve both subfolders and arrays.")


def _labelled(part: Part, labels: Labels, runs: Sequence[int], remarks: Remarks) -> Part:
    """`runs` counts the samples that each label stands for, unless there is one for each."""
    remarks.notes += [labels.note] if labels.note else []
    classes = labels.classes
    if len(classes) != part.count:
        if len(classes) != len(runs):
            raise DataError(f"Some files of {part.path} label their frames, and others their streams.")
        classes = np.repeat(classes, runs)
        if part.streams:
            is_last = np.isin(np.arange(1, part.count + 1), np.cumsum(part.streams))
            classes = np.where(is_last, classes, -1)
            remarks.notes.append("A stream's label goes with its last frame, when the model has seen it all.")
    return replace(part, labels=classes, class_names=labels.names or part.class_names)
