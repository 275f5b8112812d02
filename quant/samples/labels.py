"""Class labels: from a file of their own, from a column, or from the names of subfolders."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.base import text
from quantscope.quant.samples.columns import (
    LABEL_HEADINGS,
    ROW_HEADINGS,
    column_names,
    headings,
    named_column,
)
from quantscope.quant.samples.delimited import Delimited, is_number, number_or_none
from quantscope.quant.samples.folders import listing, natural_order, packed_labels
from quantscope.quant.samples.npy import stored_arrays
from quantscope.quant.samples.readers.array_keys import LABEL_KEYS
from quantscope.quant.samples.readers.registry import SUFFIXES
from quantscope.quant.samples.request import DataError, LabelColumnNeeded, Remarks
from quantscope.quant.samples.storage import File
from quantscope.schema.dtypes import Array

# A table is held whole, at up to 50 times its size.
MOST_LABEL_BYTES = 10**7
_ROWS_TO_JUDGE = 5000


class Labels(NamedTuple):
    classes: Array
    names: tuple[str, ...] = ()  # of the classes, where the labels themselves gave them
    note: str = ""


def checked(classes: Array, source: str, classifier: Classifier) -> Labels:
    low, high = int(classes.min(initial=0)), int(classes.max(initial=0))
    if low < 0 or (classifier.count and high >= classifier.count):
        known = f"0 to {classifier.count - 1:,}" if classifier.count else "counted from 0"
        raise DataError(
            f"{source} has class {low if low < 0 else high:,}, but the model's classes are {known}."
        )
    return Labels(classes)


def from_words(words: Sequence[str], source: str, classifier: Classifier) -> Labels:
    """Indices; else the model's own class names; else, with a word for each class, alphabetical order."""
    distinct = sorted(set(words))
    if "" in distinct:
        raise DataError(f"{source} gives no class for sample {words.index('') + 1:,}.")
    numbers = {word: number_or_none(word) for word in distinct}
    odd = [word for word, n in numbers.items() if n is None or not n.is_integer() or abs(n) >= 2**31]
    if not odd:
        return checked(np.array([numbers[word] for word in words], np.int64), source, classifier)
    known = {_plain(name): index for index, name in reversed(list(enumerate(classifier.names)))}
    unknown = [word for word in distinct if _plain(word) not in known]
    if not unknown:
        return Labels(np.array([known[_plain(word)] for word in words]))
    if len(distinct) == len(unknown) == classifier.count and not any(map(is_number, distinct)):
        order = {word: index for index, word in enumerate(distinct)}
        note = f"Classes are numbered in alphabetical order, as Keras does: {text.listed(distinct)}."
        return Labels(np.array([order[word] for word in words]), tuple(distinct), note)
    word = next((word for word in odd if word in unknown), unknown[0])
    raise DataError(
        f'{source} has "{text.elided(word)}", which is neither a class index nor a class name in the model.'
        + (text.suggestion(word, classifier.names) or " Use indices, counted from 0.")
    )


def as_labels(found: Array | list[str], source: str, classifier: Classifier) -> Labels:
    return (
        from_words(found, source, classifier)
        if isinstance(found, list)
        else checked(found, source, classifier)
    )


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("_", " ").strip()


def read_labels(
    path: Path, column: str | None, files: Sequence[str], count: int, classifier: Classifier, remarks: Remarks
) -> Labels:
    """Labels for `count` samples: by name if they are `files` that the table names, or else in order."""
    if path.suffix.lower() != ".zip":
        return _read(File(path), column, files, count, classifier, remarks)
    with listing(path) as (folder, names):
        file = folder.file(packed_labels(path, names))
        remarks.notes.append(f"The labels are {file}.")
        return _read(file, column, files, count, classifier, remarks)


def _read(
    file: File, column: str | None, files: Sequence[str], count: int, classifier: Classifier, remarks: Remarks
) -> Labels:
    path = file.path
    if path.suffix.lower() in (".npy", ".npz"):
        return _from_array(file, column, files, count, classifier, remarks)
    if (size := file.size) > MOST_LABEL_BYTES:
        raise DataError(
            f"{path} is {text.size(size)}, and the limit for a label file is {text.size(MOST_LABEL_BYTES)}. "
            "Keep only the rows of these samples."
        )
    header, rows = _header_and_rows(Delimited.of(file).with_odd_header(), files, count)
    width = max(map(len, rows))
    # The row numbers before an empty column would pass for its classes.
    if not column and set(headings(header[width:])) & set(LABEL_HEADINGS):
        raise DataError(f'{path} gives no classes: its column "{text.elided(header[width])}" is empty.')
    rows = [row + [""] * (width - len(row)) for row in rows]
    key_column = _key_column(rows, files) if width > 1 or not is_number(rows[0][0]) else None
    if key_column is not None and width == 1:
        if PurePosixPath(rows[-1][0]).suffix:
            raise DataError(f"{path} names files but gives no classes. Add a column of class indices.")
        key_column = None  # files named after their classes
    if key_column is None:
        _refuse_other_files(path, rows, files)
        _check_order(path, len(rows), files, count, remarks)
        if files and width > 1 and not set(headings(header[:1])) & set(LABEL_HEADINGS):
            _check_identifiers(path, [row[0] for row in rows], files)
    else:
        rows = _rows_by_name(path, rows, key_column, files)
    names = column_names(header, width)

    def labels_in(place: int) -> Labels:
        source = f'Column "{text.elided(names[place])}" of {path}' if width > 1 else str(path)
        words = [row[place] for row in rows]
        if files and "" in words:
            raise DataError(f"{source} gives no class for {text.elided(files[words.index('')])}.")
        return from_words(words, source, classifier)

    if column:
        return labels_in(named_column(path, header, width, column))
    titles = headings(header) if len(header) == width else headings(names)
    places = [n for n in range(width) if n != key_column]
    places = [n for n in places if titles[n] not in ROW_HEADINGS] or places
    if titles == ["id"] and len({row[0] for row in rows}) == len(rows):
        raise DataError(f'{path} has only "id", and gives no classes. Add a column headed "label".')
    if len(places) == 1:
        return labels_in(places[0])
    marks = np.array([[number_or_none(row[n]) for n in places] for row in rows], float)
    if len(places) == classifier.count and np.isin(marks, (0, 1)).all() and (marks.sum(axis=1) == 1).all():
        order = text.listed([names[n] for n in places])
        return Labels(marks.argmax(axis=1), note=f"The columns of {path.name} are the classes: {order}.")
    usable, faults = {}, []
    for place in places:
        try:
            usable[place] = labels_in(place)
        except DataError as error:
            if titles[place] in LABEL_HEADINGS and is_number(rows[0][place]):
                raise
            faults.append(error)
    if not usable:
        raise faults[0]
    chosen, why = _choose(usable, titles, classifier.count)
    if chosen is None:
        choices = tuple(names[n] for n in usable)
        raise LabelColumnNeeded(
            f"{path} has several columns that could hold the classes: {text.listed(choices, 10)}. "
            f"Name one, as in --labels {(file.archive.file if file.archive else file).path.name}:"
            f"{text.elided(choices[-1])}",
            choices,
        )
    remarks.notes.append(f'Labels come from column "{text.elided(names[chosen])}" of {path.name}: {why}.')
    return usable[chosen]


def _from_array(
    file: File, key: str | None, files: Sequence[str], count: int, classifier: Classifier, remarks: Remarks
) -> Labels:
    path = file.path
    with stored_arrays(file) as stored:
        keys = (
            (key,)
            if key
            else (*LABEL_KEYS, "y_test", "arr_0", "label", *(stored if len(stored) == 1 else ()))
        )
        array = next((stored[key] for key in keys if key in stored), None)
        if array and array.shape:
            _check_order(path, array.shape[0], files, count, remarks)
        if array is None or (labels := array.labels()) is None:
            raise DataError(f"{path} has no array of class indices named {key or 'y or labels'}.")
    return as_labels(labels, str(path), classifier)


def _choose(usable: dict[int, Labels], titles: list[str], count: int | None) -> tuple[int | None, str]:
    certain = {place: labels for place, labels in usable.items() if not labels.note} or usable
    first = next(iter(certain))
    if all(np.array_equal(labels.classes, certain[first].classes) for labels in certain.values()):
        return first, "no other column gives other classes that the model has"
    counted = [n for n in certain if "".join(filter(str.isdecimal, titles[n])) == str(count) != titles[n]]
    if len(counted) == 1:
        return counted[0], f"the model has {count:,} classes"
    headed = [n for n in certain if titles[n] in LABEL_HEADINGS]
    return (headed[0], "its heading says so") if len(headed) == 1 else (None, "")


def _refuse_other_files(path: Path, rows: list[list[str]], files: Sequence[str]) -> None:
    named = (cell for row in rows for cell in row if cell.lower().endswith(SUFFIXES))
    if files and (stranger := next(named, None)):
        raise DataError(
            f"{path} labels other files: {text.elided(stranger)}, but not {text.elided(files[0])}."
        )


def _check_order(path: Path, rows: int, files: Sequence[str], count: int, remarks: Remarks) -> None:
    """Labels that name no file go with the samples in order, which must then be beyond doubt."""
    if rows != count:
        raise DataError(
            f"There are {count:,} samples, but {text.counted(rows, 'label')} in {path}. "
            "It needs a row for each sample, not a list of the model's classes."
        )
    for first, second in pairwise(files):
        if first < second and natural_order(first.casefold()) > natural_order(second.casefold()):
            raise DataError(
                f"{path} names no files, and {text.elided(first)} may come before or after "
                f"{text.elided(second)}. Add a column of file names."
            )
    if files:
        remarks.notes.append(f"{path.name} names no files, so its labels go with them in alphabetical order.")


def _check_identifiers(path: Path, cells: list[str], files: Sequence[str]) -> None:
    """A column that tells the rows apart, in an order of its own, was meant to name the files."""
    if len(set(cells)) == len(cells) and cells not in (sorted(cells), sorted(cells, key=natural_order)):
        raise DataError(
            f"{path} has rows for {text.listed(cells, 3)}, but the files are {text.listed(files, 3)}. "
            "Put each file's name in its row."
        )


def _header_and_rows(file: Delimited, files: Sequence[str], count: int) -> tuple[list[str], list[list[str]]]:
    rows, width = [cells for _, cells in file], file.usual_width()
    if not rows:
        raise DataError(f"{file.path} holds no labels.")
    full = [row for row in rows if len(row) == width]
    full = full[:: 1 + len(full) // _ROWS_TO_JUDGE]
    numeric = [n for n in range(width) if 2 * sum(is_number(row[n]) for row in full) >= len(full)]
    stems = {_file_keys(name)[-1] for name in files}

    def is_label(row: list[str]) -> bool:
        if width > 1 and any(_file_keys(cell)[-1] in stems for cell in row):
            return True
        is_header = not numeric and any(title in LABEL_HEADINGS for title in headings(row))
        return len(row) >= width and all(is_number(row[n]) for n in numeric) and not is_header

    start = next((n for n, row in enumerate(rows) if is_label(row)), 0)
    if not numeric and len(rows) - start == count + 1 and sum(row == rows[start] for row in rows) == 1:
        start += width == 1  # one word too many, and it is never used again: a heading
    if 0 < (first := len(rows) - count) < start and set(headings(rows[first - 1])) & set(LABEL_HEADINGS):
        start = first  # The first label is a bad one, and no second header.
    return rows[start - 1] if start else [], rows[start:]


def _file_keys(name: str) -> tuple[str, ...]:
    """Ways to name a file, the most exact first."""
    # This runs for every cell of a table, where pathlib takes several times as long.
    path = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")] or [""]
    stem = parts[-1].rpartition(".")[0] if parts[-1].endswith(SUFFIXES) else parts[-1]
    return "/".join(parts[-4:]), "/".join(parts[-3:]), "/".join(parts[-2:]), parts[-1], stem


def _folder(name: str) -> str:
    return _file_keys(name)[-3].rpartition("/")[0]


def _key_column(rows: list[list[str]], files: Sequence[str]) -> int | None:
    """The column that names the most files. With files such as 7.png, a column of classes also names some."""
    known = {key for name in files for key in enumerate(_file_keys(name))}
    hits = [
        len(known.intersection(key for cell in set(column) for key in enumerate(_file_keys(cell))))
        for column in zip(*rows, strict=True)
    ]
    return hits.index(max(hits)) if max(hits) else None


def _rows_by_name(path: Path, rows: list[list[str]], column: int, files: Sequence[str]) -> list[list[str]]:
    by_key: dict[tuple[int, str], list[list[str]]] = {}
    sharing = Counter(key for name in files for key in enumerate(_file_keys(name)))
    for row in rows:
        for way in enumerate(_file_keys(row[column])):
            if way in sharing:
                by_key.setdefault(way, []).append(row)
    folders = set(map(_folder, files)) - {""}
    found = []
    missing: list[str] = []
    for name in files:
        key = next((key for key in enumerate(_file_keys(name)) if key in by_key and sharing[key] == 1), None)
        # The row for dog/1.png does not label cat/1.png.
        if key is None or ((given := _folder(by_key[key][0][column])) in folders and given != _folder(name)):
            missing.append(name)
        elif any(row != by_key[key][0] for row in by_key[key]):
            raise DataError(f"{path} has several different rows for {text.elided(name)}. Keep one.")
        else:
            found.append(by_key[key][0])
    if missing:
        raise DataError(
            f"{path} has no label for {text.listed(missing)}. Add a row for each, or remove the files."
        )
    return found
