"""TFLITE_METADATA: the nested flatbuffer in which a model describes its inputs and outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

from quantscope.schema.errors import ModelError
from quantscope.schema.model import MODEL_METADATA, Model, Tensor
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.tables import OFFSET, Field, Table

_IDENTIFIER = b"M001"


def _table(name: str, fields: str) -> Table:
    """`fields` are in slot order: `name:code` for a scalar, a bare name for an offset."""
    parts = (field.partition(":") for field in fields.split())
    return Table(name, *(Field(field, code or OFFSET) for field, _, code in parts))


_MODEL = _table("ModelMetadata", "name description version subgraphs author license")
_SUBGRAPH = _table("SubGraphMetadata", "name description inputs outputs")
_TENSOR = _table("TensorMetadata", "name description dimension_names content process_units stats files")
_CONTENT = _table("Content", "kind:B properties")
_IMAGE = _table("ImageProperties", "color_space:b")
_AUDIO = _table("AudioProperties", "sample_rate:I")
_PROCESS_UNIT = _table("ProcessUnit", "kind:B options")
_NORMALIZATION = _table("NormalizationOptions", "mean std")
_STATS = _table("Stats", "max min")
_FILE = _table("AssociatedFile", "name description kind:b")

_CONTENTS = {1: "feature", 2: "image", 3: "bounding box", 4: "audio"}
_COLOURS = {1: "RGB", 2: "grey"}
_NORMALIZES = 1
_AXIS_LABELS = 2


@dataclass(frozen=True, slots=True)
class PortMetadata:
    name: str
    description: str
    content: str  # "feature", "image", "bounding box", "audio" or ""
    colour: str
    sample_rate: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    minimum: tuple[float, ...]
    maximum: tuple[float, ...]
    files: tuple[str, ...]
    label_file: str | None  # the packed file that names the classes along the last axis


@dataclass(frozen=True, slots=True)
class ModelMetadata:
    name: str
    description: str
    version: str
    author: str
    license: str
    inputs: tuple[PortMetadata, ...]  # of the first subgraph, in its order
    outputs: tuple[PortMetadata, ...]

    def as_text(self) -> str:
        """Plain text for a reader, one fact a line."""
        names = ("name", "description", "version", "author", "license")
        lines = [f"{name.capitalize()}: {getattr(self, name)}" for name in names if getattr(self, name)]
        for side, ports in (("Input", self.inputs), ("Output", self.outputs)):
            for number, port in enumerate(ports):
                lines += ["", f"{side} {number}: {port.name}", *(f"  {fact}" for fact in _facts(port))]
        return "\n".join(lines).strip()


def _facts(port: PortMetadata) -> Iterator[str]:
    def numbers(values: tuple[float, ...]) -> str:
        return ", ".join(f"{value:.6g}" for value in values)

    if port.description:
        yield port.description
    if port.content:
        yield f"Content: {port.colour} {port.content}".replace("  ", " ")
    if port.sample_rate:
        yield f"Sample rate: {port.sample_rate:,} Hz"
    if port.mean:
        yield f"Normalisation: mean {numbers(port.mean)}; std {numbers(port.std)}"
    if port.minimum and port.maximum:
        yield f"Range: {numbers(port.minimum)} to {numbers(port.maximum)}"
    if port.files:
        yield f"Files: {', '.join(port.files)}"


def read_model_metadata(model: Model) -> ModelMetadata | None:
    """None if the model has none that can be read: runtimes ignore it, so a bad one stops nothing."""
    source = model.metadata_named(MODEL_METADATA)
    if source is None or source.nbytes < 8 or source.read(4, 8).tobytes() != _IDENTIFIER:
        return None
    decoder = Decoder(source)
    try:
        name, description, version, subgraphs, author, licence = decoder.table(decoder.root(), _MODEL)
        ends = next(iter(decoder.tables(subgraphs, _SUBGRAPH)), [0] * 4)[2:]
        inputs, outputs = (tuple(_port(decoder, at) for at in decoder.positions(end)) for end in ends)
        name, description, version, author, licence = (
            str(decoder.text(at)) for at in (name, description, version, author, licence)
        )
    except ModelError:
        return None
    return ModelMetadata(name, description, version, author, licence, inputs, outputs)


def _port(decoder: Decoder, position: int) -> PortMetadata:
    name, description, _, content, units, stats, files = decoder.table(position, _TENSOR)

    def floats(table_position: int, table: Table) -> list[tuple[float, ...]]:
        vectors = decoder.table(table_position, table) if table_position else (0, 0)
        return [decoder.scalars(vector, "f") or () for vector in vectors]

    kind, properties = decoder.table(content, _CONTENT) if content else (0, 0)
    content = _CONTENTS.get(kind, "")
    colour = decoder.table(properties, _IMAGE)[0] if properties and content == "image" else 0
    rate = decoder.table(properties, _AUDIO)[0] if properties and content == "audio" else 0
    options = next((at for unit, at in decoder.tables(units, _PROCESS_UNIT) if unit == _NORMALIZES), 0)
    mean, std = floats(options, _NORMALIZATION)
    maximum, minimum = floats(stats, _STATS)
    named = [(str(decoder.text(file)), role) for file, _, role in decoder.tables(files, _FILE)]
    return PortMetadata(
        str(decoder.text(name)),
        str(decoder.text(description)),
        content,
        _COLOURS.get(colour, ""),
        rate,
        mean,
        std,
        minimum,
        maximum,
        tuple(file for file, _ in named),
        next((file for file, role in named if role == _AXIS_LABELS), None),
    )


def port_metadata(model: Model, tensor: Tensor) -> PortMetadata | None:
    """What the metadata says of an input or output of the first subgraph."""
    metadata, main = read_model_metadata(model), model.subgraphs[0]
    if metadata is None:
        return None
    pairs = (
        *zip(main.inputs, metadata.inputs, strict=False),
        *zip(main.outputs, metadata.outputs, strict=False),
    )
    return next((described for port, described in pairs if port is tensor), None)


def class_names(model: Model, output: Tensor) -> tuple[str, ...]:
    """A name for each index of the output's last axis, from a packed label file; empty if there is none."""
    described = port_metadata(model, output)
    wanted = described.label_file if described else None
    for packed in model.packed_files:
        if packed.name == wanted or (wanted is None and "label" in packed.name.lower()):
            names = packed.content.decode("utf-8-sig", errors="replace").rstrip().splitlines()
            if output.shape[-1:] == (len(names),):
                return tuple(name.strip() for name in names)
    return ()
