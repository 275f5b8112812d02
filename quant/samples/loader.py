"""The one loader of samples, for the window and the command line alike."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from quantscope.quant.analysis.classes import Classifier, find_classifier
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.samples.files import FileSamples, Part, file_stamp
from quantscope.quant.samples.folders import (
    interleaved,
    media_files,
    subfolder_labels,
)
from quantscope.quant.samples.labels import Labels, checked, from_words, read_labels
from quantscope.quant.samples.ranges import stated_range
from quantscope.quant.samples.readers.clips import ClipFiles
from quantscope.quant.samples.readers.images import ImageFiles
from quantscope.quant.samples.readers.reader import Source
from quantscope.quant.samples.readers.registry import READERS
from quantscope.quant.samples.request import (
    DataError,
    DataPath,
    DataRequest,
    NormalisationNeeded,
    Remarks,
    located,
)
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.screening import screen
from quantscope.quant.samples.streams import find_loops, remark_on_state
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model
from quantscope.schema.tflite.model_metadata import port_metadata

_IMAGES_SCREENED = 8  # pixels hold no NaN, so a few show whether the scaling is right


def open_samples(model: Model, request: DataRequest, progress: Progress = SILENT) -> FileSamples:
    """Checks the data against the model. Raises DataError, or one of its kinds that a dialog can answer."""
    try:
        return _Loader(model, request, progress).samples()
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or 'the data'}: {error.strerror or error}.") from error


class _Loader:
    def __init__(self, model: Model, request: DataRequest, progress: Progress) -> None:
        self._model, self._request, self._progress = model, request, progress
        self._entries = entry_points(model)
        self._loops = find_loops(self._entries, request.states)
        self._remarks = Remarks()

    def samples(self) -> FileSamples:
        request, remarks = self._request, self._remarks
        if not request.paths or (request.limit is not None and request.limit < 1):
            raise DataError("At least one sample is needed.")
        opened = [part for given in request.paths for part in self._open_for_entries(given)]
        parts = []
        for number, entry in enumerate(self._entries):
            own = [part for part in opened if part.entry == number]
            if not own:
                key = text.elided(entry.key or "")
                remarks.warnings.append(f'Signature "{key}" has no samples. Add some (--data {key}=PATH).')
                continue
            if request.labels and not any(request.has_labels_in(part.path) for part in own):
                own = self._with_label_file(own, request.labels)
            own = self._limited(own)
            self._screen(own)
            remark_on_state(self._model, entry, self._loops.get(number, ()), request.is_stream, remarks)
            parts += own
        if request.bgr and not any(scaling.bgr for part in parts for scaling in part.scalings):
            raise DataError("No input takes a picture in colour, so there are no colours to reverse (--bgr).")
        notes, warnings = (tuple(dict.fromkeys(said)) for said in (remarks.notes, remarks.warnings))
        doubts = tuple(dict.fromkeys(remarks.doubts))
        return FileSamples(tuple(parts), notes, warnings, doubts, request, self._loops)

    def _open_for_entries(self, given: DataPath) -> list[Part]:
        keys = [entry.key for entry in self._entries]
        if given.signature is not None and given.signature not in keys:
            known = [key for key in keys if key is not None]
            raise DataError(
                f'The model has no signature "{text.elided(given.signature)}"; it has '
                f"{text.listed(known, 10) or 'none'}.{text.suggestion(given.signature, known)}"
            )
        parts, faults = [], []
        for number, key in enumerate(keys):
            if given.signature in (None, key):
                remarks = Remarks()
                try:
                    parts.append(self._open(located(given.path), number, remarks))
                except DataError as error:
                    faults.append((key or "", error))
                    continue
                self._remarks.extend(remarks)
        if not parts:
            asked = [error for _, error in faults if isinstance(error, NormalisationNeeded)]
            if asked or len({str(error) for _, error in faults}) == 1:
                raise asked[0] if asked else faults[0][1]
            causes = " ".join(f'For "{text.elided(key)}": {error}' for key, error in faults[:4])
            raise DataError(f"{given.path} fits no signature of the model. {causes}")
        if len(parts) > 1:
            self._remarks.notes.append(
                f"{given.path.name} fits the signatures {text.listed([keys[p.entry] or '' for p in parts])} "
                "and is used for each. To give each its own, name the signature (--data SIGNATURE=PATH)."
            )
        return parts

    def _open(self, path: Path, number: int, remarks: Remarks) -> Part:
        entry, request, suffix = self._entries[number], self._request, path.suffix.lower()
        states = {fed: entry.inputs[fed] for _, fed in self._loops.get(number, ())}
        entry = replace(entry, inputs=tuple(p for n, p in enumerate(entry.inputs) if n not in states))
        stamp = file_stamp(path)
        if not entry.inputs:
            raise DataError("The model has no inputs, so it takes no data.")
        found = media_files(path, remarks) if path.is_dir() else [path.name]
        kinds = {kind: [name for name in found if name.lower().endswith(kind.suffixes)] for kind in READERS}
        reader = max(READERS, key=lambda kind: (bool(kinds[kind]), kind.suits(entry)))
        if not kinds[reader]:
            kind = (
                "is a pickle, and pickles are never loaded"
                if suffix in (".pkl", ".pickle", ".pt")
                else "is no kind of data that Quantscope reads"
            )
            raise DataError(f"{path} {kind}. Use .npy, .npz, .csv, or a folder of images or WAV clips.")
        if reader.is_media and len(entry.inputs) > 1:
            raise DataError(
                f"Images and clips feed one input, but the model takes "
                f"{text.listed([port.name for port in entry.inputs])}. Put an array for each in an .npz."
            )
        folder, files = path if path.is_dir() else path.parent, tuple(interleaved(kinds[reader]))
        first = self._model.subgraphs[entry.subgraph].tensors[entry.inputs[0].index]
        source = Source(folder, files, entry, port_metadata(self._model, first), request, remarks)
        rows, own_labels, names, scalings = reader.open(source)
        own_labels = subfolder_labels(path, files, remarks) if reader.is_media else own_labels
        # Token ids and flags beside other inputs are not measurements, so they are not scaled.
        scalings = scalings or tuple(
            Scaling.of(port, request.mean, request.std)
            if len(entry.inputs) == 1 or port.scale or "FLOAT" in port.dtype.name
            else Scaling(port)
            for port in entry.inputs
        )
        if not rows.count:
            raise DataError(f"{path} holds no samples.")
        scalings = tuple(Scaling.of(s.port, s.mean, s.std, request.bgr) for s in scalings)
        streams = (rows.count,) if request.is_stream else ()
        part = Part(
            path,
            stamp,
            number,
            rows,
            scalings,
            rows.count,
            None,
            names,
            streams,
            tuple(sorted(states.items())),
        )
        if own_labels is None or (request.labels and not request.has_labels_in(path)):
            return part
        try:
            classifier = self._classifier(number)
            if isinstance(own_labels, list):
                where = "The choice of subfolders in" if path.is_dir() else "The label column of"
                return _labelled(part, from_words(own_labels, f"{where} {path}", classifier), remarks)
            return _labelled(part, checked(own_labels, str(path), classifier), remarks)
        except DataError as error:  # the samples are still good for all but accuracy
            if request.labels:
                raise
            remarks.warnings.append(f"No accuracy is measured. {error}")
            return part

    def _classifier(self, number: int) -> Classifier:
        classifier = find_classifier(self._model, self._entries[number], labelled=True)
        if classifier is None or not classifier.is_single:
            raise DataError("There are labels, but no output of the model gives one class for each sample.")
        return classifier

    def _with_label_file(self, parts: list[Part], path: Path) -> list[Part]:
        names = [part.rows.names for part in parts if isinstance(part.rows, ImageFiles | ClipFiles)]
        names = names if len(names) == len(parts) else []
        files, counts = [name for own in names for name in sorted(own)], [part.count for part in parts]
        column, classifier = self._request.label_column, self._classifier(parts[0].entry)
        labels = read_labels(located(path), column, files, sum(counts), classifier, self._remarks)
        shares = np.split(labels.classes, np.cumsum(counts)[:-1])
        for number, own in enumerate(names):  # from alphabetical order to that of the samples
            by_name = dict(zip(sorted(own), shares[number], strict=True))
            shares[number] = np.array([by_name[name] for name in own])
        return [
            _labelled(part, labels._replace(classes=share), self._remarks)
            for part, share in zip(parts, shares, strict=True)
        ]

    def _limited(self, parts: list[Part]) -> list[Part]:
        """Shares the limit among the parts, and takes the first samples of each."""
        left = self._request.limit
        if left is None:
            return parts
        counts = {}
        for done, part in enumerate(sorted(parts, key=lambda part: part.count)):
            counts[part] = count = min(part.count, -(-left // (len(parts) - done)))
            left -= count
            if part.labels is not None and count >= 10:
                taken, present = len(set(part.labels[:count].tolist())), len(set(part.labels.tolist()))
                if 3 * taken <= min(present, count) or taken == 1 < present:
                    self._remarks.warnings.append(
                        f"The first {count:,} samples of {part.path.name} cover only {taken:,} of its "
                        f"{present:,} classes. Shuffle it, or use more samples."
                    )
        return [replace(part, count=counts[part]) for part in parts if counts[part]]

    def _screen(self, parts: list[Part]) -> None:
        tensors = self._model.subgraphs[self._entries[parts[0].entry].subgraph].tensors
        ports = [scaling.port for scaling in parts[0].scalings]
        inputs = [tensors[port.index] for port in ports]
        expected = [stated_range(x, port_metadata(self._model, x), binding=True) for x in inputs]
        screen(self._screened(parts), ports, expected, self._remarks)

    def _screened(self, parts: list[Part]) -> Iterator[tuple[tuple[Array, ...], str]]:
        for part in parts:
            count = _IMAGES_SCREENED if isinstance(part.rows, ImageFiles) else part.count
            for position, sample in enumerate(islice(replace(part, states=()), count)):
                if position % 64 == 0:
                    self._progress.report("Checking the samples", position / count)
                yield sample.inputs, sample.name


def _labelled(part: Part, labels: Labels, remarks: Remarks) -> Part:
    remarks.notes += [labels.note] if labels.note else []
    return replace(part, labels=labels.classes, class_names=labels.names or part.class_names)
