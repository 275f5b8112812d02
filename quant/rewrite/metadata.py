"""Brings a rewritten model's metadata up to date."""

from collections.abc import Iterator, Mapping

from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.provenance import METADATA_NAME, is_recorded, is_stripped, provenance_metadata
from quantscope.schema.model import MEMORY_PLAN, Metadata, Model, Operator
from quantscope.schema.sources import InMemory, read_all

RUNTIME_VERSION = "min_runtime_version"
_CONTROL_DEPENDENCIES = "model_control_dependencies"
_RUNTIME_VERSION_BYTES = 16


def updated_metadata(
    old: Model, new: Model, operators: Mapping[Operator, Operator]
) -> tuple[list[Metadata], list[str]]:
    """The entries for `new`, and warnings about what could not be carried over."""
    entries, warnings = [], []
    runtime = needed_runtime(new)
    version = Metadata(
        RUNTIME_VERSION, InMemory((runtime or "").encode().ljust(_RUNTIME_VERSION_BYTES, b"\0"))
    )
    for entry in old.metadata:
        if entry.name == _CONTROL_DEPENDENCIES and entry.data:
            try:
                entries.append(
                    Metadata(entry.name, InMemory(_renumbered(read_all(entry.data), old, operators)))
                )
            except (StopIteration, IndexError, ValueError):
                warnings.append(
                    "The control dependencies were dropped: they do not fit the model's operators."
                )
        elif entry.name != MEMORY_PLAN:  # That is for the old tensors.
            entries.append(version if entry.name == RUNTIME_VERSION and runtime else entry)
    if runtime and version not in entries:
        entries.append(version)
    return entries, warnings


def with_provenance(entries: list[Metadata], plan: Plan) -> list[Metadata]:
    """If nothing changes, the original's own record is still the true one."""
    if plan.changes_nothing and not is_stripped(plan.recipe):
        return entries
    own = [provenance_metadata(plan.model, plan.recipe)] if is_recorded(plan.model, plan.recipe) else []
    return [entry for entry in entries if entry.name != METADATA_NAME] + own


def _renumbered(content: bytes, old: Model, operators: Mapping[Operator, Operator]) -> bytes:
    """Varints: version 1, the subgraph count, then for each its edge count and zigzag operator pairs."""
    numbers = _read_varints(content)
    result = [next(numbers), next(numbers)]
    if result[0] != 1:
        raise ValueError("unknown version")
    for index in range(result[1]):
        listed = old.subgraphs[index].operators
        edges = [(listed[next(numbers) >> 1], listed[next(numbers) >> 1]) for _ in range(next(numbers))]
        kept = [edge for edge in edges if all(end in operators for end in edge)]
        result += [len(kept), *(operators[end].index << 1 for edge in kept for end in edge)]
    return b"".join(map(_varint, result))


def _read_varints(content: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in content:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
