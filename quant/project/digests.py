"""Digests that tell whether the model, the data or a recipe is still what figures were measured on.

They depend on no path and no date, so they outlast a move or a checkout.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from quantscope.quant.base.progress import Progress
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.project.project import Basis, DataSet, ModelFile
from quantscope.quant.project.records import to_json
from quantscope.quant.recipe.provenance import without_remarks
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.files import FileSamples, file_stamp
from quantscope.quant.samples.folders import interleaved, listing
from quantscope.quant.samples.readers.registry import SUFFIXES
from quantscope.quant.samples.request import DataRequest, located
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.text.tokenizer_files import is_tokenizer
from quantscope.schema.digests import file_sha256, sha256
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model
from quantscope.schema.sources import OpenFile

# A folder may hold far more than is ever read. Beyond this, only its files' names and sizes count.
_FOLDER_BYTES = 2**28
_SHORT = 16
_contents: WeakKeyDictionary[FileSamples, str] = WeakKeyDictionary()
_folder_stamps: WeakKeyDictionary[FileSamples, str | None] = WeakKeyDictionary()  # when they were hashed


def model_file(model: Model, progress: Progress) -> ModelFile:
    """Without a hash if the file can no longer be read, which must not keep the work from being saved."""
    assert model.file and model.stored
    try:
        digest = sha256(model.stored, progress.check)
    except (QuantscopeError, OSError):
        digest = None
    return ModelFile(
        model.file.path, model.bundle.opened.name if model.bundle else None, digest, structure(model)
    )


def structure(model: Model) -> str:
    """Of the order of the operators, and then of the tensors that join them. Retraining changes neither."""
    layers = [[operator.label for operator in subgraph.operators] for subgraph in model.subgraphs]
    wiring = [
        [t and t.index for t in (*operator.inputs, *operator.outputs)] for operator in model.operators()
    ]
    return f"{_short(layers)}-{_short(wiring)}"


def data_set(samples: Samples | None, progress: Progress) -> DataSet | None:
    """None for samples that come from no file. Files that changed after they were opened give no digest."""
    if not isinstance(samples, FileSamples):
        return None
    if samples not in _contents:
        stamp, digest = _folder_stamp(samples, progress), contents(samples.request, progress)
        if digest and not samples.is_outdated:
            _folder_stamps[samples], _contents[samples] = stamp, digest
    return DataSet.of(samples.request, _contents.get(samples))


def has_changed_folder(samples: Samples | None, progress: Progress) -> bool:
    """Since `data_set` hashed it. This looks at every file, so it is too slow for the window's thread."""
    if not isinstance(samples, FileSamples) or samples not in _folder_stamps:
        return False
    return _folder_stamps[samples] != _folder_stamp(samples, progress)


def contents(request: DataRequest, progress: Progress) -> str | None:
    """None if a file cannot be read."""
    try:
        found = [
            list(_held(path, progress)) for path in (*(p.path for p in request.paths), request.labels) if path
        ]
        found += [list(_held(request.tokenizer, progress, of_tokenizer=True))] if request.tokenizer else []
    except (QuantscopeError, OSError):
        return None
    return found[0][0] if list(map(len, found)) == [1] else _digest(found)


def basis_of(
    model: Model,
    calibration: Samples | None,
    evaluation: Samples | None,
    task: TaskRequest,
    progress: Progress,
) -> Basis:
    sets = [data_set(each, progress) or (each and each.description) for each in (calibration, evaluation)]
    return Basis((model_file(model, progress).sha256 or "")[:_SHORT], _short(tuple(sets)), _short(task))


def source_digest(source: Recipe | Path, progress: Progress) -> str | None:
    """None if the file cannot be read."""
    if isinstance(source, Recipe):
        return _short(without_remarks(source))
    try:
        return file_sha256(OpenFile(source), progress.check)[:_SHORT]
    except (QuantscopeError, OSError):
        return None


def _folder_stamp(samples: FileSamples, progress: Progress) -> str | None:
    digest = hashlib.sha256()
    try:
        for path in dict.fromkeys(part.path for part in samples.parts if part.path.is_dir()):
            for name in _sample_names(path):
                progress.check()
                digest.update(ascii((name, file_stamp(path / name))).encode())
    except OSError:
        return None
    return digest.hexdigest()


def _sample_names(folder: Path) -> list[str]:
    with listing(folder) as (_, listed):
        return [name for name in listed if name.lower().endswith(SUFFIXES)]


def _held(path: Path, progress: Progress, of_tokenizer: bool = False) -> Iterator[str]:
    if not (path := located(path)).is_dir():
        yield file_sha256(OpenFile(path), progress.check)
        return
    if of_tokenizer:
        names = sorted(each.name for each in path.iterdir() if is_tokenizer(each))
    else:
        names = interleaved(_sample_names(path))
    spent = 0
    for number, name in enumerate(names):
        progress.report("Checking the samples", number / len(names))
        size = (path / name).stat().st_size
        yield f"{name}:{size}"
        if spent < _FOLDER_BYTES:
            spent += size
            yield file_sha256(OpenFile(path / name), progress.check)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(to_json(value, lambda _path: ""), sort_keys=True).encode()).hexdigest()


def _short(value: object) -> str:
    return _digest(value)[:_SHORT]
