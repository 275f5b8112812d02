"""The one loader of samples, for the window and the command line alike."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from quantscope.quant.analysis.classes import Classifier, find_classifier
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.samples.files import FileSamples, Part, file_stamp
from quantscope.quant.samples.folders import is_folder, listing, packed_labels
from quantscope.quant.samples.labelling import with_label_file, with_own_labels
from quantscope.quant.samples.ranges import stated_range, stored_statistics
from quantscope.quant.samples.readers.reader import Opened, Source
from quantscope.quant.samples.readers.registry import open_source
from quantscope.quant.samples.request import (
    DataError,
    DataPath,
    DataRequest,
    NormalisationNeeded,
    Remarks,
    TokenizerNeeded,
    located,
)
from quantscope.quant.samples.scaling import Scaling, plain_scalings
from quantscope.quant.samples.screening import screen
from quantscope.quant.samples.storage import Folder
from quantscope.quant.samples.streams import find_loops, remark_on_state, unfed_states
from quantscope.quant.samples.text.finding import cached_decoder, text_ports
from quantscope.quant.samples.text.tokenizer_files import tokenizer_paths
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
        beside = tokenizer_paths(request.tokenizer) if request.tokenizer else []
        beside += [located(request.labels)] if request.labels else []
        companions = {path: file_stamp(path) for path in beside if path.is_file()}
        opened = [part for given in request.paths for part in self._open_for_entries(given)]
        parts, decoder = [], cached_decoder(self._model)
        prefills = [ports.entry for ports in decoder.prefills] if decoder else []
        for number, entry in enumerate(self._entries):
            own = [part for part in opened if part.entry == number]
            if not own and number in prefills and any(part.passages for part in opened):
                continue
            if not own:
                key = text.elided(entry.key or "")
                remarks.warnings.append(f'Signature "{key}" has no samples. Add some (--data {key}=PATH).')
                continue
            if request.labels and not any(request.has_labels_in(part.path) for part in own):
                own = with_label_file(own, request, self._classifier(number), remarks)
            own = self._limited(own)
            parts += own
            if plain := [part for part in own if not part.passages]:
                self._screen(plain)
            if plain or not decoder:
                remark_on_state(self._model, entry, self._loops.get(number, ()), request.is_stream, remarks)
        if request.bgr and not any(scaling.bgr for part in parts for scaling in part.scalings):
            raise DataError("No input takes a picture in colour, so there are no colours to reverse (--bgr).")
        notes, warnings = (tuple(dict.fromkeys(said)) for said in (remarks.notes, remarks.warnings))
        doubts = tuple(dict.fromkeys(remarks.doubts))
        return FileSamples(tuple(parts), notes, warnings, doubts, request, self._loops, companions)

    def _open_for_entries(self, given: DataPath) -> list[Part]:
        keys = [entry.key for entry in self._entries]
        if given.signature is not None and given.signature not in keys:
            known = [key for key in keys if key is not None]
            raise DataError(
                f'The model has no signature "{text.elided(given.signature)}"; it has '
                f"{text.listed(known, 10) or 'none'}.{text.suggestion(given.signature, known)}"
            )
        parts: list[Part] = []
        faults: list[tuple[str, DataError]] = []
        for number, key in enumerate(keys):
            # Text for any signature of a KV-cache model goes through them all.
            if given.signature in (None, key) and not any(
                part.passages[:1] and part.passages[0].decoder for part in parts
            ):
                remarks = Remarks()
                try:
                    parts.append(self._open(located(given.path), number, remarks))
                except DataError as error:
                    faults.append((key or "", error))
                    continue
                self._remarks.extend(remarks)
        if not parts:
            asked = [error for _, error in faults if isinstance(error, NormalisationNeeded | TokenizerNeeded)]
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
        request, stamp = self._request, file_stamp(path)
        with listing(path) as (folder, names):
            source = self._source(path, folder, names, number, remarks)
            opened = self._read(source, number)
        scalings = opened.scalings or plain_scalings(source.entry.inputs, request)
        if opened.passages and (decoder := opened.passages[0].decoder):
            number = decoder.decode.entry
        part = Part(
            path,
            stamp,
            number,
            opened.rows,
            tuple(Scaling.of(own.port, own.mean, own.std, request.bgr) for own in scalings),
            opened.rows.count,
            class_names=opened.class_names,
            streams=_streams(opened, source) if request.is_stream else (),
            states=tuple(sorted(source.states.items())),
            files=opened.files,
            archive=folder.archive,
            is_decoded=opened.is_decoded,
            passages=opened.passages,
        )
        if not part.count:
            raise DataError(f"{path} holds no samples.")
        if request.labels and not request.has_labels_in(path):
            return part
        return with_own_labels(part, opened, source)

    def _source(self, path: Path, folder: Folder, names: list[str], number: int, remarks: Remarks) -> Source:
        entry, request = self._entries[number], self._request
        if not entry.inputs:
            raise DataError("The model has no inputs, so it takes no data.")
        if request.labels and is_folder(path):
            labels = located(request.labels)
            if folder.archive and path.samefile(labels):
                labels = path / packed_labels(path, names)
            names = [name for name in names if path / name != labels]
        tensors = self._model.subgraphs[entry.subgraph].tensors
        states = {fed: entry.inputs[fed] for _, fed in self._loops.get(number, ())}
        fed = replace(entry, inputs=tuple(port for n, port in enumerate(entry.inputs) if n not in states))
        return Source(
            folder,
            tuple(names),
            not is_folder(path),
            fed,
            states,
            {port: port_metadata(self._model, tensors[port.index]) for port in entry.inputs},
            self._classifier(number),
            request,
            remarks,
            self._progress,
            self._model,
            text_ports(self._model, fed, number),
        )

    def _read(self, source: Source, number: int) -> Opened:
        """Data that lacks an input is often right, and the input a state."""
        try:
            return open_source(source)
        except DataError as error:
            unfed = unfed_states(self._model, self._entries[number], self._loops.get(number, ()))
            if unfed and type(error) is DataError and not cached_decoder(self._model):
                raise DataError(f"{error} {unfed}") from error
            raise

    def _classifier(self, number: int) -> Classifier | None:
        classifier = find_classifier(self._model, self._entries[number], labelled=True)
        return classifier if classifier and classifier.is_single else None

    def _limited(self, parts: list[Part]) -> list[Part]:
        """Shares the limit among the parts, and takes the first samples of each."""
        left = self._request.limit
        if left is None:
            return parts
        counts = {}
        for done, part in enumerate(sorted(parts, key=lambda part: part.count)):
            counts[part] = count = min(part.count, -(-left // (len(parts) - done)))
            left -= count
            if part.labels is not None and count >= 10 and not part.streams:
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
        expected = [
            (stated_range(x, port_metadata(self._model, x), binding=True), stored_statistics(x))
            for x in inputs
        ]
        screen(self._screened(parts), ports, expected, self._remarks)

    def _screened(self, parts: list[Part]) -> Iterator[tuple[tuple[Array, ...], str]]:
        for part in parts:
            count = _IMAGES_SCREENED if part.is_decoded else part.count
            for position, sample in enumerate(islice(replace(part, states=()), count)):
                if position % 64 == 0:
                    self._progress.report("Checking the samples", position / count)
                yield sample.inputs, sample.name


def _streams(opened: Opened, source: Source) -> tuple[int, ...]:
    streams = opened.streams
    if not streams:
        streams = tuple(
            len(list(run)) for _, run in groupby(opened.files, lambda name: name.rpartition("/")[0])
        )
        source.remarks.notes.append("Each file is one frame, and each folder of them one stream.")
    if max(streams, default=0) == 1:
        source.remarks.doubt(
            "state-not-fed", "Every stream has just one frame, so the model never carries a state over."
        )
    return streams
