"""A folder of files that each hold samples of their own, read one after the other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from quantscope.quant.samples.readers.reader import Opened, Row, Rows, Source
from quantscope.quant.samples.request import DataError, Remarks

_MOST_WARNINGS = 3


@dataclass(frozen=True, slots=True)
class JoinedRows:
    parts: tuple[Rows, ...]
    count: int

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(self.parts)


def each_file(open_one: Callable[[Source], Opened], source: Source) -> Opened:
    files, warnings = {}, []
    for number, name in enumerate(source.names):
        source.progress.report("Opening the samples", number / len(source.names))
        remarks = Remarks() if number else source.remarks  # the notes on one file stand for all
        files[name] = open_one(replace(source, names=(name,), remarks=remarks))
        warnings += remarks.warnings if number else []
        if not files[name].rows.count:
            raise DataError(f"{source.folder.file(name)} holds no samples.")
    source.remarks.warnings += warnings[:_MOST_WARNINGS]
    first, *others = opened = list(files.values())
    counts = {name: one.rows.count for name, one in files.items()}
    streams = tuple(chain.from_iterable(one.streams or (one.rows.count,) for one in opened))
    if not others:
        return replace(first, files={} if source.is_lone else counts, streams=streams)
    labels = [one.labels for one in opened if one.labels is not None]
    if labels and (bare := [name for name, one in files.items() if one.labels is None]):
        source.remarks.warnings.append(
            f"No accuracy is measured: {source.folder.file(bare[0])} has no labels, though other files do."
        )
        labels = []
    return Opened(
        JoinedRows(tuple(one.rows for one in opened), sum(counts.values())),
        [str(label) for own in labels for label in own] or None,
        first.class_names,
        files=counts,
        streams=streams if max(streams) > 1 else (),
    )
