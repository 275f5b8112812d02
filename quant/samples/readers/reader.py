"""What a kind of sample provides."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from quantscope.quant.analysis.entries import Entry
from quantscope.quant.samples.request import DataRequest, Remarks
from quantscope.quant.samples.scaling import Scaling
from quantscope.schema.dtypes import Array
from quantscope.schema.tflite.model_metadata import PortMetadata


class Rows(Protocol):
    """One file or folder. Yields each sample's inputs, in full shape but not yet scaled, and its name."""

    @property
    def count(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[list[Array], str]]: ...


class Source(NamedTuple):
    folder: Path
    names: tuple[str, ...]
    entry: Entry
    described: PortMetadata | None  # the first input
    request: DataRequest
    remarks: Remarks


class Opened(NamedTuple):
    rows: Rows
    labels: Array | list[str] | None = None
    class_names: tuple[str, ...] = ()
    scalings: tuple[Scaling, ...] = ()  # where the kind has its own


class Reader(NamedTuple):
    suffixes: tuple[str, ...]
    open: Callable[[Source], Opened]
    suits: Callable[[Entry], bool] = lambda entry: True  # decides among the kinds in one folder
    is_media: bool = False  # each file is one sample, for one input
