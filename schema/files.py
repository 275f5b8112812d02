"""The way in and out of the package: a path to a model, and a model to a file's pieces."""

from pathlib import Path

from quantscope.schema import identify
from quantscope.schema.errors import ModelError
from quantscope.schema.model import Model
from quantscope.schema.output import staged, write_pieces
from quantscope.schema.sources import OpenFile, Source
from quantscope.schema.tflite.reader import read_tflite
from quantscope.schema.tflite.tables import IDENTIFIER
from quantscope.schema.tflite.writer import lay_out_tflite

_HEAD_BYTES = 4096  # enough to see past a licence comment


def read_model(path: Path) -> Model:
    """Reads a model's structure, judging the format by content. Raises ModelError."""
    try:
        if path.is_dir():
            raise ModelError(identify.describe_folder(path))
        file = OpenFile(path.absolute())
        head = file.read(0, min(file.size, _HEAD_BYTES)).tobytes()
        if head[4:8] == IDENTIFIER:
            return read_tflite(file)
        if description := identify.describe_other_file(file, head):
            raise ModelError(description)
        from quantscope.schema.graphdef.reader import read_graphdef  # a .tflite file opens sooner

        if model := read_graphdef(file):
            return model
        raise ModelError(identify.describe_other_protobuf(head) or identify.NOT_A_MODEL)
    except OSError as error:
        raise ModelError(f"Cannot open {path}: {error.strerror or error}.") from error
    except ModelError as error:
        raise ModelError(f"Cannot open {path}: {str(error).rstrip('.')}.") from error


def lay_out(model: Model) -> list[Source]:
    """The model's file as consecutive lazy pieces."""
    if model.frozen_graph is None:
        return lay_out_tflite(model)
    from quantscope.schema.graphdef.graph import graph_of
    from quantscope.schema.graphdef.writer import lay_out_graphdef

    return lay_out_graphdef(graph_of(model))


def file_size(model: Model) -> int:
    """The exact size that `model` has when written. No weight is read."""
    return sum(piece.nbytes for piece in lay_out(model))


def write_model(model: Model, path: Path, *, flush: bool = True) -> None:
    with staged(path) as draft:
        write_pieces(lay_out(model), draft, flush=flush)
