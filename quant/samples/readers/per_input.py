"""A folder with a subfolder for each input, whose files go together by name."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Rows, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import plain_scalings

Choose = Callable[[Source], tuple[Reader, Source]]


@dataclass(frozen=True, slots=True)
class PairedRows:
    parts: tuple[Rows, ...]  # one for each input
    count: int

    def __iter__(self) -> Iterator[Row]:
        for rows in zip(*self.parts, strict=True):
            yield [inputs[0] for inputs, _ in rows], rows[0][1]


def input_folders(source: Source) -> list[str] | None:
    """The subfolder of each input, if the folder is laid out so."""
    ports = list(source.entry.inputs)
    for place, state in sorted(source.states.items()):
        ports.insert(place, state)
    tops = {name.partition("/")[0] for name in source.names if "/" in name}
    # Above files that feed every input, folders called 0 and 1 are classes.
    by_place = len(source.entry.inputs) > 1 and not all(
        name.lower().endswith((".npz", ".csv", ".tsv", ".txt")) for name in source.names if "/" in name
    )
    found: dict[Port, str] = {}
    for place, port in enumerate(ports):
        for name in (port.name, port.tensor_name, *([str(place)] if by_place else [])):
            if name in tops - set(found.values()):
                found.setdefault(port, name)
    if len(ports) == 1 or not found:
        return None
    for port in ports:
        if port not in found and port in source.entry.inputs:
            raise DataError(
                f'{source.folder} has no subfolder for input "{text.elided(port.name)}"; it has '
                f"{text.listed(sorted(tops), 10)}. Name one after each input."
            )
        if port in found and port not in source.entry.inputs:
            source.note_ignored(port)
    if others := [name for name in source.names if name.partition("/")[0] not in found.values()]:
        source.remarks.notes.append(f"Left out, as in no input's subfolder: {text.listed(others)}.")
    return [found[port] for port in source.entry.inputs]


def open_per_input(source: Source, folders: Sequence[str], choose: Choose) -> Opened:
    chosen = []
    for port, top in zip(source.entry.inputs, folders, strict=True):
        names = tuple(name.partition("/")[2] for name in source.names if name.startswith(f"{top}/"))
        entry = replace(source.entry, inputs=(port,))
        chosen.append(choose(replace(source, folder=source.folder.subfolder(top), names=names, entry=entry)))
    lead = chosen[0][1]
    opened = [reader.open(replace(own, names=_partners(lead, own))) for reader, own in chosen]
    for one, (_, own) in zip(opened, chosen, strict=True):
        if (
            list(one.files.values()) != list(opened[0].files.values())
            or one.rows.count != opened[0].rows.count
        ):
            raise DataError(
                f"The files of {lead.folder} hold {text.counted(opened[0].rows.count, 'sample')}, and "
                f"those of {own.folder} {one.rows.count:,}. Files that go together need as many each."
            )
    # The mean and std of pictures or sounds do not suit the figures beside them.
    has_media = any(one.scalings for one in opened)
    request = replace(source.request, mean=None, std=None) if has_media else source.request
    plain = plain_scalings(source.entry.inputs, request)
    return replace(
        opened[0],
        rows=PairedRows(tuple(one.rows for one in opened), opened[0].rows.count),
        scalings=tuple((*one.scalings, other)[0] for one, other in zip(opened, plain, strict=True)),
        is_decoded=all(one.is_decoded for one in opened),
    )


def _partners(lead: Source, other: Source) -> tuple[str, ...]:
    """The other's files in the lead's order: by name, or else by number, as left_7 goes with right_7."""
    if len(lead.names) == len(other.names) == 1 or other is lead:
        return other.names
    for key in (_stem, lambda name: (name.rpartition("/")[0], *map(int, re.findall(r"\d+", _stem(name))))):
        by_key = {key(name): name for name in other.names}
        if len(by_key) == len(other.names) == len(lead.names) and set(by_key) == set(map(key, lead.names)):
            return tuple(by_key[key(name)] for name in lead.names)
    odd = sorted(set(map(_stem, lead.names)) ^ set(map(_stem, other.names))) or lead.names
    raise DataError(
        f"The files in {lead.folder} and {other.folder} go together by name, but {text.listed(odd)} "
        "cannot be paired. Give each sample one name in both."
    )


def _stem(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))
