"""Every kind of sample, and which of them a path holds."""

from dataclasses import replace
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.folders import interleaved, is_folder
from quantscope.quant.samples.readers import arrays, clips, images, strings, tables, texts
from quantscope.quant.samples.readers.per_input import input_folders, open_per_input
from quantscope.quant.samples.readers.reader import Opened, Reader, Source
from quantscope.quant.samples.request import DataError

# Of those that find files and suit the model, the first is taken. So a README.txt yields to all else.
READERS = (
    images.READER,
    clips.READER,
    texts.ID_READER,
    arrays.READER,
    texts.TABLE_READER,
    texts.RECORD_READER,
    strings.TABLE_READER,
    tables.READER,
    texts.LINE_READER,
    strings.LINE_READER,
    tables.TEXT_READER,
)
SUFFIXES = tuple(dict.fromkeys(suffix for reader in READERS for suffix in reader.suffixes))
DATA_SUFFIXES = (*SUFFIXES, ".zip")
TABLE_SUFFIXES = tables.READER.suffixes + tables.TEXT_READER.suffixes
_ADVICE = "Use .npy, .npz, .csv, text, images or sound clips, or a folder or .zip of them."


def is_data(path: Path) -> bool:
    """By its name alone."""
    return is_folder(path) or path.suffix.lower() in SUFFIXES


def open_source(source: Source) -> Opened:
    if folders := input_folders(source):
        return open_per_input(source, folders, _choose)
    reader, source = _choose(source)
    return reader.open(source)


def _choose(source: Source) -> tuple[Reader, Source]:
    """A reader, and the source with only that reader's files, in the order to read them."""
    found = {
        kind: [name for name in source.names if name.lower().endswith(kind.suffixes)] for kind in READERS
    }
    ranked = sorted(filter(found.get, READERS), key=lambda kind: not kind.suits(source.entry))
    reader = next((kind for kind in ranked if kind.claims(replace(source, names=tuple(found[kind])))), None)
    if reader is None:
        if not source.is_lone:
            held = f"only {text.listed(source.names)}" if source.names else "nothing"
            raise DataError(f"{source.folder} has no samples; it holds {held}. {_ADVICE}")
        if source.file.path.suffix.lower() in (".pkl", ".pickle", ".pt"):
            raise DataError(f"{source.file} is a pickle, and pickles are never loaded. {_ADVICE}")
        raise DataError(f"{source.file} is no kind of data that Quantscope reads. {_ADVICE}")
    names = found[reader]
    if others := sorted(set(source.names) - set(names)):
        source.remarks.notes.append(f"Left out, as files of another kind: {text.listed(others)}.")
    return reader, replace(source, names=tuple(names if source.request.is_stream else interleaved(names)))
