"""Finds the texts in .txt, .jsonl and CSV files, and their labels."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.columns import LABEL_HEADINGS, ROW_HEADINGS, headings, named_column
from quantscope.quant.samples.delimited import ROWS_TO_JUDGE, is_number, text_lines
from quantscope.quant.samples.readers.reader import Source
from quantscope.quant.samples.readers.strings import TEXT_HEADINGS, StringRows, find_header, open_table
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.storage import File
from quantscope.schema.dtypes import DType

_PAIRS = (
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("text", "text_pair"),
    ("premise", "hypothesis"),
    ("question", "context"),
    ("question", "answer"),
    ("prompt", "completion"),
    ("prompt", "response"),
    ("instruction", "response"),
    ("instruction", "output"),
)
_SINGLES = (*TEXT_HEADINGS, "messages", "prompt", "question", "instruction", "body", "tweet")
_KNOWN = {*_SINGLES, *(name for pair in _PAIRS for name in pair)}
_FEWEST_IDS = 4  # A row with fewer numbers holds an index and a label.
_SEPARATORS = re.compile(r"[\s,;|]+")


class Record(NamedTuple):
    texts: tuple[str, ...]  # one, or a pair
    file: str
    line: int
    label: str | None = None


def holds_words(file: File, width: int = 0) -> bool:
    """Whether a text file holds words, and not rows of numbers such as `width` token ids."""
    lines = [line.strip() for line in islice(text_lines(file), ROWS_TO_JUDGE) if line.strip()]
    cells = [cell.strip('"') for line in lines[1:] or lines for cell in _SEPARATORS.split(line)[:500]]
    if len(cells) < min(width, _FEWEST_IDS) * max(1, len(lines) - 1):
        return True
    is_headed = lines and set(TEXT_HEADINGS).intersection(headings(re.split('[\t,;|"]', lines[0])))
    numbers = sum(map(is_number, filter(None, cells)))
    return numbers < (0.9 if is_headed else 0.5) * sum(map(bool, cells))


def of_lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(text_lines(source.file), 1):
        if line.strip():
            yield Record((line.strip(),), source.names[0], number)


def of_table(source: Source) -> Iterator[Record]:
    """It is read as for a model that takes the strings themselves."""
    header = find_header(source.file, {*_KNOWN, *LABEL_HEADINGS})[2]
    ports = tuple(
        Port(name, "", 0, DType.STRING, (1,), (1,)) for name in _chosen(headings(header)) or ["text"]
    )
    opened = open_table(replace(source, entry=replace(source.entry, inputs=ports)))
    rows = opened.rows
    assert isinstance(rows, StringRows)
    for number, (line, cells) in enumerate(rows.cells()):
        texts = tuple(cells[columns[0]].replace("\r\n", "\n") for columns in rows.columns)
        yield Record(
            texts, source.names[0], line, None if opened.labels is None else str(opened.labels[number])
        )


def of_json_lines(source: Source) -> Iterator[Record]:
    keys: list[str] = []
    for number, line in enumerate(text_lines(source.file), 1):
        if not line.strip():
            continue
        where = f"Line {number} of {source.file}"
        try:
            found = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise DataError(f"{where} is not JSON. Each line must hold one whole object.") from error
        fields = (
            {key.casefold(): v for key, v in found.items()} if isinstance(found, dict) else {"text": found}
        )
        keys = keys or _text_keys(fields, source)
        if not keys or not set(keys) <= set(fields):
            wanted = " and ".join(f'"{text.elided(key)}"' for key in keys or ["text"])
            raise DataError(
                f"{where} has no field {wanted}; it has {text.listed(list(fields), 10) or 'none'}."
            )
        label = next((name for name in LABEL_HEADINGS if name in fields), None)
        if source.label_column:
            label = list(fields)[
                named_column(source.file.path, list(fields), len(fields), source.label_column)
            ]
        if any(texts := tuple(_said(fields[key]) for key in keys)):
            yield Record(texts, source.names[0], number, None if label is None else str(fields[label]))


def _chosen(names: list[str]) -> list[str]:
    groups = (*_PAIRS, *((name,) for name in _SINGLES))
    return next((list(group) for group in groups if set(group) <= set(names)), [])


def _text_keys(fields: dict[str, Any], source: Source) -> list[str]:
    labels = (*LABEL_HEADINGS, *ROW_HEADINGS, *headings([source.label_column or ""]))
    others = [key for key, value in fields.items() if isinstance(value, str) and key not in labels]
    return _chosen(list(fields)) or (others if len(others) == 1 else [])


def _said(value: Any) -> str:
    """A conversation is a list of messages, each with its content."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(_said, value)))
    if isinstance(value, dict):
        return _said(value.get("content") or value.get("text"))
    # JSON can spell half of a surrogate pair, which no tokenizer takes.
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""
