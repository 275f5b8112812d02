"""Which of several named arrays hold the samples, and which the labels."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.folders import natural_order
from quantscope.quant.samples.npy import StoredArray
from quantscope.quant.samples.readers.reader import Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.shapes import Fit, fit_shape, with_batch_of_one
from quantscope.schema.dtypes import DType

Stored = Mapping[str, StoredArray]
LABEL_KEYS = ("y", "labels")
CLASS_NAMES_KEY = "classes"
_SPLITS = ("test", "val", "valid", "validation", "train")  # the first that is there is taken


class Layout(NamedTuple):
    axes: int  # that count samples: none for a single one, two for clips of frames
    fits: tuple[Fit, ...]


def takes(port: Port, array: StoredArray) -> bool:
    kinds = "SU" if port.dtype is DType.STRING else "biufc" if "COMPLEX" in port.dtype.name else "biuf"
    return array.dtype.kind in kinds


def find_layout(
    arrays: Sequence[StoredArray], ports: Sequence[Port], is_stream: bool, may_be_single: bool
) -> Layout | None:
    """A dynamic batch axis would swallow an axis of samples, so it is tried last."""
    singly = [replace(port, shape_signature=with_batch_of_one(port.shape_signature)) for port in ports]
    counting = [*((1, 2) if is_stream else ()), *((0,) if may_be_single else ())]
    for axes, wanted in (*((axes, singly) for axes in counting), (1, ports)):
        fits = tuple(
            fit
            for array, port in zip(arrays, wanted, strict=True)
            if len(array.shape) >= axes
            and takes(port, array)
            and (fit := fit_shape(array.shape[axes:], port))
        )
        if len(fits) == len(arrays):
            return Layout(axes, fits)
    return None


def is_label_key(key: str) -> bool:
    return not {*LABEL_KEYS, "label", "target", "targets"}.isdisjoint(re.findall(r"[a-z]+", key.casefold()))


def without_states(stored: Stored, source: Source) -> Stored:
    """Numbered arrays are numbered again, for the inputs that are left."""
    left, total = dict(stored), len(source.entry.inputs) + len(source.states)
    numbered = [f"arr_{place}" for place in range(total)]
    for place, port in source.states.items():
        keys = [key for key in (port.name, port.tensor_name) if key in left]
        if set(numbered) <= set(stored) and find_layout([stored[numbered[place]]], [port], True, True):
            keys.append(numbered[place])
        for key in set(keys):
            del left[key]
            source.note_ignored(port)
    kept = [key for key in numbered if key in left]
    if source.states and set(numbered) <= set(stored):
        return {numbered[kept.index(key)] if key in kept else key: array for key, array in left.items()}
    return left


def sample_keys(stored: Stored, source: Source, where: str) -> tuple[list[tuple[str, ...]], str | None]:
    """Groups of a key for each input, to be read in turn; and the key of the labels, if its name says so."""
    ports = source.entry.inputs
    named = [next((key for key in _names(ports, port) if key in stored), None) for port in ports]
    label = next((key for key in LABEL_KEYS if key in stored and key not in named), None)
    if len(ports) > 1:
        keys = tuple(key or _by_place_or_shape(stored, source, where, n) for n, key in enumerate(named))
        _warn_of_spare(stored, source, where, keys)
        return [keys], label
    is_numbered = "arr_0" in _counts(stored, source, ports[0], may_be_single=False)
    if named[0] and (not is_numbered or named[0] in (ports[0].name, ports[0].tensor_name)):
        return [(named[0],)], label
    folded = {} if is_numbered else {key.casefold(): key for key in stored}
    for split in _SPLITS:
        for form in (f"{{}}_{split}", f"{split}_{{}}"):
            if key := folded.get(form.format("x")):
                source.remarks.notes.append(f'The samples are array "{key}" of {where}.')
                return [(key,)], folded.get(form.format("y"), label)
    return [(key,) for key in _by_shape(stored, source, where)], label


def _names(ports: Sequence[Port], port: Port) -> list[str]:
    """A name that several inputs share identifies none of them."""
    others = {name for other in ports if other is not port for name in (other.name, other.tensor_name)}
    own = [name for name in (port.name, port.tensor_name) if name and name not in others]
    return list(dict.fromkeys([*own, "x"] if len(ports) == 1 else own))


def _counts(stored: Stored, source: Source, port: Port, may_be_single: bool) -> dict[str, int]:
    """The samples in each array that fits the input."""
    counts = {}
    for key, array in stored.items():
        if key not in (*LABEL_KEYS, CLASS_NAMES_KEY) and (
            layout := find_layout([array], [port], source.request.is_stream, may_be_single)
        ):
            counts[key] = math.prod(array.shape[: layout.axes])
    return counts


def _by_place_or_shape(stored: Stored, source: Source, where: str, place: int) -> str:
    ports = source.entry.inputs
    if all(array.owner == array.file for array in stored.values()) and list(stored) == ["arr_0"]:
        source.only_input("The arrays in .npy files")
    if f"arr_{place}" in stored:
        return f"arr_{place}"
    claimed = {name for port in ports for name in _names(ports, port)}
    free = {key: array for key, array in stored.items() if key not in claimed}
    fitting = [
        set() if stored.keys() & _names(ports, port) else set(_counts(free, source, port, not source.is_lone))
        for port in ports
    ]
    if len(fitting[place]) != 1 or fitting.count(fitting[place]) > 1:
        raise _missing(stored, source, where, place)
    (key,) = fitting[place]
    source.remarks.notes.append(
        f'Array "{text.elided(key)}" goes to input "{text.elided(ports[place].name)}", which it alone fits.'
    )
    return key


def _warn_of_spare(stored: Stored, source: Source, where: str, keys: Sequence[str]) -> None:
    """np.savez(path, *samples) does not say which input each array is for."""
    shapes = {stored[key].shape for key in keys}
    spare = [key for key in _numbered(stored) if key not in keys and stored[key].shape in shapes]
    if len(spare) >= len(keys):
        source.remarks.warnings.append(
            f"Only {text.listed(keys)} of {where} are used, one for each input. If the other arrays are "
            "samples too, stack those of each input into one array."
        )


def _numbered(stored: Stored) -> list[str]:
    return sorted((key for key in stored if re.fullmatch(r"arr_\d+", key)), key=natural_order)


def _by_shape(stored: Stored, source: Source, where: str) -> list[str]:
    if len(stored) == 1:
        return list(stored)
    (port,) = source.entry.inputs
    counts = _counts(stored, source, port, may_be_single=True)
    # A row of labels can have the shape of one sample, and a column of them that of many.
    batches = _counts(stored, source, port, may_be_single=False)
    data = [key for key in counts if not is_label_key(key) and not _labels_another(stored, key, batches)]
    keys, numbered = sorted(data or counts, key=natural_order), _numbered(stored)
    keys = _without_statistics(stored, [key for key in keys if key in numbered] or keys, counts)
    if not keys:
        if numbered:
            return numbered[:1]  # its own message names the cause
        raise _missing(stored, source, where, 0)
    if len(keys) == 1 and (len(numbered) <= 2 or counts[keys[0]] > 1):
        return keys
    are_single = max(counts[key] for key in keys) == 1
    if not are_single and not set(keys) <= set(numbered):
        raise DataError(
            f"{where} has several arrays that fit the model: {text.listed(keys, 10)}. "
            f"Name the one that holds the samples {' or '.join(map(text.elided, _names([port], port)))}."
        )
    is_pair = len(numbered) == 2 and stored[keys[0]].shape[:1] == stored[keys[-1]].shape[:1]
    are_apart = keys != numbered[: len(keys)]  # as in np.savez(path, x_train, y_train, x_test, y_test)
    if not are_single and (is_pair or are_apart) and not source.request.is_stream:
        source.remarks.warnings.append(
            f"Only {keys[0]} of {where} is used: {keys[1]} may hold more samples, or the outputs that are "
            "wanted. Join the arrays that are samples into one."
        )
        return keys[:1]
    if are_single:  # a sample of the wrong shape must not vanish
        strays = [key for key in numbered if key not in keys and stored[key].shape[:1] != (len(keys),)]
        keys = sorted(keys + strays, key=natural_order)
    source.remarks.notes.append(
        f"{text.counted(len(keys), 'array')} of {where} are read in turn, as samples."
    )
    return keys


def _without_statistics(stored: Stored, keys: list[str], counts: Mapping[str, int]) -> list[str]:
    """Beside the samples there may be their mean and std, which each have the shape of one sample."""
    many = [key for key in keys if counts[key] > 1]
    if len(many) != 1 or len(keys) > 3:
        return keys
    # A numbered array with all of the axes is a last, short batch.
    axes, numbered = len(stored[many[0]].shape), _numbered(stored)
    return [key for key in keys if key in many or (key in numbered and len(stored[key].shape) == axes)]


def _labels_another(stored: Stored, key: str, batches: Mapping[str, int]) -> bool:
    array = stored[key]
    if key == "arr_0" and key in batches:
        return False
    return (
        len(batches) <= 4
        and any(
            array.shape[:1] == (count,) and count > 1 and stored[other].labels() is None
            for other, count in batches.items()
            if other != key
        )
        and array.dtype.kind not in "SU"
        and array.labels() is not None
    )


def _missing(stored: Stored, source: Source, where: str, place: int) -> DataError:
    ports = source.entry.inputs
    held = [f"{key} ({'×'.join(map(str, array.shape)) or 'scalar'})" for key, array in stored.items()]
    choices = " or ".join(map(text.elided, [*_names(ports, ports[place]), f"arr_{place}"]))
    return DataError(
        f'{where} has no array for input "{text.elided(ports[place].name)}", which takes '
        f"{ports[place].shape_text}; it holds {text.listed(held, 10) or 'nothing'}. Name the array {choices}."
    )
