"""What a view is made of. These are plain data, which the window draws in its own colours."""

from typing import Literal, NamedTuple

from quantscope.quant.samples.preview import Sketch
from quantscope.schema.dtypes import Array

Role = Literal["before", "after", "lost", "new", "moved"]
Colour = tuple[int, int, int]


class Mark(NamedTuple):
    """A box, or a point if its corners are the same."""

    role: Role
    corners: tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture
    label: str = ""


class Pane(NamedTuple):
    title: str
    picture: Array  # uint8 RGB
    marks: tuple[Mark, ...] = ()


class Pictures(NamedTuple):
    """Side by side, with zoom and pan in step."""

    panes: tuple[Pane, ...]
    keys: tuple[tuple[Role | Colour, str], ...] = ()
    can_wipe: bool = False  # The first two can be laid over each other.
    is_stretched: bool = False  # They have no shape of their own, as spectrograms do not.


class Bar(NamedTuple):
    name: str
    before: float  # from 0 to 1; NaN for none
    after: float
    remark: str = ""
    class_index: int | None = None  # A click leads to the samples of this class.


class Bars(NamedTuple):
    title: str
    bars: tuple[Bar, ...]
    legends: tuple[str, str] = ("original", "quantized")
    threshold: float | None = None


class Series(NamedTuple):
    role: Role
    x: Array
    y: Array
    legend: str = ""


class Chart(NamedTuple):
    x_title: str
    y_title: str
    series: tuple[Series, ...]
    are_points: bool = False
    guide: Literal["diagonal", "zero"] | None = None
    marked: tuple[Array, Array] | None = None  # the points of the sample that is shown
    positions: Array | None = None  # the sample behind each point of the first series


class Listing(NamedTuple):
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    classes: tuple[int, ...] = ()  # of each row, if a click leads to its samples


class Tile(NamedTuple):
    title: str
    sketch: Sketch
    position: int | None = None
    role: Role | None = None


class Tiles(NamedTuple):
    title: str
    tiles: tuple[Tile, ...]


class Span(NamedTuple):
    text: str
    heat: float = 0.0  # from 0 to 1
    is_changed: bool = False
    remarks: tuple[str, ...] = ()
    is_muted: bool = False


class Prose(NamedTuple):
    title: str
    spans: tuple[Span, ...]


class Saveable(NamedTuple):
    name: str
    values: Array  # uint8 RGB, or sound from −1 to 1
    rate: int | None = None  # of sound


Part = Pictures | Bars | Chart | Listing | Tiles | Prose


class View(NamedTuple):
    summary: str
    rows: tuple[tuple[Part, ...], ...] = ()
    choices: tuple[str, ...] = ()  # other ways to look, such as the columns
    choice: int = 0
    files: tuple[Saveable, ...] = ()
