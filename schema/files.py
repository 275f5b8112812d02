"""The way in and out of the package: a path to a model, and a model to a file's pieces."""

from collections.abc import Callable
from pathlib import Path

from quantscope.schema import identify
from quantscope.schema.errors import ModelError
from quantscope.schema.model import Model
from quantscope.schema.output import staged, write_pieces
from quantscope.schema.sources import FileSpan, OpenFile, Source, total_size
from quantscope.schema.tflite.reader import read_tflite
from quantscope.schema.tflite.tables import IDENTIFIER
from quantscope.schema.tflite.writer import lay_out_tflite

_HEAD_BYTES = 4096  # enough to see past a licence comment


def read_model(path: Path, part: str | None = None) -> Model:
    """Reads a model's structure, judging the format by content. Raises ModelError.

    `part` chooses among the models of a bundle.
    """
    model = _read(path, part)
    if part is not None and not model.bundle:
        raise ModelError(f"{path} is a single model and no bundle, so there is no part to choose (--part).")
    return model


def read_counterpart(path: Path, original: Model) -> Model:
    """To compare with `original`: of a bundle's models, the one with the same name, if there is one."""
    model, name = _read(path, None), original.bundle.opened.name if original.bundle else None
    others = [part for part in model.bundle.models if part is not model.bundle.opened] if model.bundle else []
    return _read(path, name) if any(part.name == name for part in others) else model


def read_pair(first: Path, second: Path, part: str | None = None) -> tuple[Model, Model]:
    """Unless `part` chooses, two bundles are compared in a model in which they differ."""
    original = _read(first, part)
    if part is not None:
        return original, (_read if original.bundle else read_model)(second, part)
    other = read_counterpart(second, original)
    if original.bundle and other.bundle:
        ours, theirs = (
            {each.name: (each.data.nbytes, each.checksum) for each in bundle.models}
            for bundle in (original.bundle, other.bundle)
        )
        changed = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
        if changed and original.bundle.opened.name not in changed:
            return read_pair(first, second, changed[0])
    return original, other


def _read(path: Path, part: str | None) -> Model:
    try:
        if path.is_dir():
            raise ModelError(identify.describe_folder(path))
        file = OpenFile(path.absolute())
        head = file.read(0, min(file.size, _HEAD_BYTES)).tobytes()
        if head[4:8] == IDENTIFIER:
            return read_tflite(FileSpan(file, 0, file.size))
        return _read_other(file, head, part)
    except OSError as error:
        raise ModelError(f"Cannot open {path}: {error.strerror or error}.") from error
    except ModelError as error:
        raise ModelError(f"Cannot open {path}: {str(error).rstrip('.')}.") from error


def _read_other(file: OpenFile, head: bytes, part: str | None) -> Model:
    if description := identify.describe_other_file(head):
        raise ModelError(description)
    # A .tflite file opens sooner without these.
    from quantscope.schema.bundles.bundle import read_bundle
    from quantscope.schema.graphdef.reader import read_graphdef

    if model := read_bundle(file, part) or read_graphdef(file):
        return model
    raise ModelError(identify.describe_other_protobuf(head) or identify.NOT_A_MODEL)


def lay_out(model: Model, check: Callable[[], object] = lambda: None) -> list[Source]:
    """The model alone, as a runtime loads it, in consecutive lazy pieces. `check` may raise to stop it."""
    if model.frozen_graph is None:
        return lay_out_tflite(model, check=check)
    from quantscope.schema.graphdef.graph import graph_of
    from quantscope.schema.graphdef.writer import lay_out_graphdef

    return lay_out_graphdef(graph_of(model))


def as_file(model: Model, pieces: list[Source]) -> list[Source]:
    """The file to write, given the model's own `pieces`: these, or the model's bundle around them."""
    if not model.bundle:
        return pieces
    from quantscope.schema.bundles.bundle import around

    return around(model.bundle, pieces)


def file_size(model: Model) -> int:
    """The exact size that `model` has when written. No weight is read."""
    return total_size(as_file(model, lay_out(model)))


def write_model(model: Model, path: Path, *, flush: bool = True) -> None:
    with staged(path) as draft:
        write_pieces(as_file(model, lay_out(model)), draft, flush=flush)
