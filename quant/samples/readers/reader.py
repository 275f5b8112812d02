"""What a kind of sample provides."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.analysis.entries import Entry, Port
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.request import DataError, DataRequest, Remarks
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.storage import File, Folder
from quantscope.quant.samples.text.passage import Passage
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model
from quantscope.schema.tflite.model_metadata import PortMetadata

Row = tuple[list[Array], str]  # a sample's inputs, in full shape but not yet scaled, and its name


class Rows(Protocol):
    """Small and picklable. It reads the files whenever it is iterated."""

    @property
    def count(self) -> int: ...

    def __iter__(self) -> Iterator[Row]: ...


@dataclass(frozen=True, slots=True)
class Source:
    """Files, and what they are to feed."""

    folder: Folder
    names: tuple[str, ...]
    is_lone: bool  # the user named this one file
    entry: Entry  # with only the inputs that take data
    states: Mapping[int, Port]  # the other inputs, by their place among all
    described: Mapping[Port, PortMetadata | None]
    classifier: Classifier | None
    request: DataRequest
    remarks: Remarks
    progress: Progress
    model: Model
    text: TextPorts | None  # if the entry takes tokens

    @property
    def file(self) -> File:
        """The first."""
        return self.folder.file(self.names[0])

    @property
    def label_column(self) -> str | None:
        """The one that the user named, if the label file is this very table."""
        is_named = self.is_lone and self.request.has_labels_in(self.file.path)
        return self.request.label_column if is_named else None

    def only_input(self, kind: str) -> Port:
        if len(self.entry.inputs) > 1:
            names = text.listed([port.name for port in self.entry.inputs])
            raise DataError(
                f"{kind} feed one input, but the model takes {names}. "
                "Give a folder that has a subfolder named after each, or an .npz with an array for each."
            )
        return self.entry.inputs[0]

    def note_ignored(self, state: Port) -> None:
        self.remarks.notes.append(
            f'The data for input "{text.elided(state.name)}" is ignored: it is a state, and starts at zero.'
        )


@dataclass(frozen=True, slots=True)
class Opened:
    rows: Rows
    labels: Array | list[str] | None = None  # for each sample, or for each of the `streams`
    class_names: tuple[str, ...] = ()
    scalings: tuple[Scaling, ...] = ()  # where the kind has its own
    files: Mapping[str, int] = field(default_factory=dict)  # the samples in each, if files can have labels
    streams: tuple[int, ...] = ()  # the frames in each; none if the files are themselves frames
    is_decoded: bool = False  # from pictures, which hold no NaN, so a few show whether the scaling is right
    passages: tuple[Passage, ...] = ()  # for each sample, if they are text


class Reader(NamedTuple):
    suffixes: tuple[str, ...]
    open: Callable[[Source], Opened]
    suits: Callable[[Entry], bool] = lambda entry: True  # decides among the kinds that a path could be
    claims: Callable[[Source], bool] = lambda source: True  # by what the files with its suffixes hold
