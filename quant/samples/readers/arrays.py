"""Samples in `.npy` and `.npz` files, and in folders of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from quantscope.quant.analysis.entries import Port, shape_text
from quantscope.quant.base import text
from quantscope.quant.samples.npy import StoredArray, stored_arrays
from quantscope.quant.samples.readers import array_keys
from quantscope.quant.samples.readers.array_keys import Layout, Stored, find_layout
from quantscope.quant.samples.readers.joining import each_file
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.shapes import Shape, fit_shape
from quantscope.schema.dtypes import Array


class _Group(NamedTuple):
    arrays: tuple[StoredArray, ...]  # one for each input
    layout: Layout
    name: str

    @property
    def counts(self) -> Shape:
        return self.arrays[0].shape[: self.layout.axes]


@dataclass(frozen=True, slots=True)
class ArrayRows:
    groups: tuple[_Group, ...]
    count: int

    def __iter__(self) -> Iterator[Row]:
        with self.groups[0].arrays[0].file.archive or nullcontext():
            for group in self.groups:
                axes, fits = group.layout
                for number, rows in enumerate(
                    zip(*(array.rows(axes) for array in group.arrays), strict=True)
                ):
                    index = divmod(number, group.counts[1]) if axes == 2 else (number,) * axes
                    name = group.name + "".join(f"[{n}]" for n in index)
                    yield [fit.apply(row) for fit, row in zip(fits, rows, strict=True)], name


def _open(source: Source) -> Opened:
    """A folder of x.npy and y.npy, or of a file for each input, is an .npz in all but name."""
    keys = [name[:-4] for name in source.names if name.lower().endswith(".npy") and "/" not in name]
    if len(keys) == len(source.names) > 1:
        states = {name for port in source.states.values() for name in (port.name, port.tensor_name)}
        has_labels = 0 < sum(map(array_keys.is_label_key, keys)) <= 3
        if len(source.entry.inputs) > 1 or has_labels or states.intersection(keys) or _is_pair(source):
            files = map(source.folder.file, source.names)
            return _from_arrays(dict(zip(keys, map(StoredArray.of, files), strict=True)), source, None)
    return each_file(_open_file, source)


def _is_pair(source: Source) -> bool:
    """Whether there are just two files, of which one fits the input and the other can only be its labels."""
    if len(source.names) != 2:
        return False
    arrays = [StoredArray.of(source.folder.file(name)) for name in source.names]
    misfits = [a for a in arrays if not find_layout([a], source.entry.inputs, source.request.is_stream, True)]
    return (
        len(misfits) == 1 and arrays[0].shape[:1] == arrays[1].shape[:1] and misfits[0].labels() is not None
    )


def _open_file(source: Source) -> Opened:
    with stored_arrays(source.file) as stored:
        return _from_arrays(stored, source, source.names[0])


def _from_arrays(stored: Stored, source: Source, name: str | None) -> Opened:
    """`name` is that of the one file that holds them all, if there is one."""
    stored = array_keys.without_states(stored, source)
    keys, label_key = array_keys.sample_keys(stored, source, str(source.file if name else source.folder))
    groups = []
    for own in keys:
        arrays = tuple(stored[key] for key in own)
        title = arrays[0].file.path.name if not name else name if len(keys) == 1 else f"{name} {own[0]}"
        may_be_single = len(keys) > 1 or not (source.is_lone or name is None)
        groups.append(_Group(arrays, _layout(arrays, source, may_be_single), title))
    _remark_on(groups[0], source)
    streams: list[int] = []
    for group in groups:
        streams += (
            [group.counts[1]] * group.counts[0] if group.layout.axes == 2 else [math.prod(group.counts)]
        )
    count = sum(streams)
    if len(groups) > 1 and max(streams) == 1:
        streams = [count]
    used = {key for own in keys for key in own} | {array_keys.CLASS_NAMES_KEY}
    rest = {key: array for key, array in stored.items() if key not in used}
    shapes = [groups[0].counts] if groups[0].layout.axes == 2 else []
    shapes += [(count,), *([(len(streams),)] if source.request.is_stream else [])]
    shapes += [()] if count == 1 or (source.request.is_stream and len(streams) == 1) else []
    labels = (
        _named_labels(rest[label_key], shapes, source) if label_key else _find_labels(rest, shapes, source)
    )
    names = stored.get(array_keys.CLASS_NAMES_KEY)
    class_names = names.labels() if names and names.dtype.kind in "SU" else None
    rows = ArrayRows(tuple(groups), count)
    return Opened(rows, labels, tuple(class_names or ()), streams=tuple(streams))


def _layout(arrays: Sequence[StoredArray], source: Source, may_be_single: bool) -> Layout:
    ports, is_stream = source.entry.inputs, source.request.is_stream
    layout = find_layout(arrays, ports, is_stream, may_be_single)
    if layout is None:
        pairs = list(zip(arrays, ports, strict=True))
        misfits = [(a, port) for a, port in pairs if not find_layout([a], [port], is_stream, may_be_single)]
        if misfits:
            raise _misfit(*misfits[0])
    if layout is None or len({array.shape[: layout.axes] for array in arrays}) > 1:
        found = " and ".join(f"{array} is {shape_text(array.shape)}" for array in arrays)
        raise DataError(f"The first axis counts samples, and each input needs as many: {found}.")
    return layout


def _misfit(array: StoredArray, port: Port) -> DataError:
    array.refuse_objects()
    name, shape = f'input "{text.elided(port.name)}"', array.shape
    if not array_keys.takes(port, array):
        return DataError(
            f"Cannot use {array}: it holds {array.dtype} values, but {name} takes {port.dtype.label}."
        )
    hint = ""
    if fit_shape(shape, port):
        hint = " For a single sample, add that axis with x[None]."
    elif len(shape) > 1 and fit_shape(shape[2:], port):
        hint = " If it holds clips of consecutive frames, run them as streams (--stream)."
    return DataError(
        f"The shape does not fit: {name} takes {port.shape_text}, but {array} is {shape_text(shape)}, so "
        f"each sample is {shape_text(shape[1:])}. The first axis counts samples.{hint}"
    )


def _remark_on(group: _Group, source: Source) -> None:
    for array, fit, port in zip(group.arrays, group.layout.fits, source.entry.inputs, strict=True):
        file, name = array.owner.path.name, f'input "{text.elided(port.name)}"'
        if fit.moved:
            order = "first" if fit.moved[0] == -3 else "last"
            source.remarks.notes.append(f"{file} has its channels {order}; they are moved to fit {name}.")
        if port.scale and array.dtype == port.dtype.numpy and (port.scale, port.zero_point) != (1, 0):
            source.remarks.notes.append(
                f"The {array.dtype} values in {file} count as real values. If they are already quantized for "
                f"{name}, give a mean of {port.zero_point} and a std of {1 / port.scale:.7g} (--mean, --std)."
            )


def _labels_in(array: StoredArray, shapes: Sequence[Shape]) -> Array | list[str] | None:
    """`shapes` are the ways to count what has labels: frames by clip, samples, streams, or just one."""
    found = (array.labels(len(shape)) for shape in shapes if array.shape[: len(shape)] == shape)
    return next((labels for labels in found if labels is not None), None)


def _named_labels(array: StoredArray, shapes: Sequence[Shape], source: Source) -> Array | list[str] | None:
    if (labels := _labels_in(array, shapes)) is not None:
        return labels
    # Words that are not one for each sample are more likely the names of the classes.
    if array.dtype.kind not in "SU" and (others := array.labels()) is not None:
        raise DataError(f"There are {math.prod(shapes[0]):,} samples, but {len(others):,} labels in {array}.")
    source.remarks.warnings.append(f"No accuracy is measured: {array} does not hold class indices.")
    return None


def _find_labels(rest: Stored, shapes: Sequence[Shape], source: Source) -> Array | list[str] | None:
    """The one array that looks like this model's classes, whatever it is called."""
    found, classes = {}, source.classifier.count if source.classifier else 0
    for key, array in rest.items():
        labels = _labels_in(array, shapes) if source.classifier else None
        if labels is None:
            continue
        if array_keys.is_label_key(key) or (
            len(set(labels)) == classes
            if isinstance(labels, list)
            else ((labels >= 0) & (labels < (classes or math.inf))).all()
        ):
            found[key] = labels
    keys = [key for key in found if array_keys.is_label_key(key)] or list(found)
    if len(keys) == 1:
        source.remarks.notes.append(f"The labels are {rest[keys[0]]}.")
        return found[keys[0]]
    if keys and not source.request.labels:
        first = rest[keys[0]]
        within = "" if first.owner == first.file else f":{text.elided(keys[0])}"
        source.remarks.warnings.append(
            f"No accuracy is measured: {text.listed(keys)} could each hold the labels. Name one "
            f"(--labels {first.owner.path.name}{within})."
        )
    elif rest:
        source.remarks.notes.append(f"Arrays that are left out: {text.listed(list(rest))}.")
    return None


READER = Reader((".npy", ".npz"), _open)
