"""A model as C source, for firmware that has no file system."""

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.resolver import resolver_lines
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model
from quantscope.schema.output import staged
from quantscope.schema.sources import Source

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_BYTES_PER_LINE = 16
_BLOCK_BYTES = 2**18


def c_array_paths(source: Path) -> tuple[Path, Path]:
    """The source and the header beside it."""
    if source.suffix.lower() not in SOURCE_SUFFIXES:
        raise QuantscopeError(
            f"{source} cannot hold the C array. End its name in {', '.join(SOURCE_SUFFIXES)}; "
            "the header is written beside it."
        )
    header = source.with_suffix(".h")
    if not header.name.isprintable() or re.search(r'["\\]|\?\?', header.name):
        raise QuantscopeError(f"C cannot include a header called {header.name!r}. Choose a plainer name.")
    return source, header


def array_name(source: Path) -> str:
    """The ending keeps it apart from every keyword."""
    words = re.findall(r"[A-Za-z0-9]+", source.stem)
    starts_well = words and words[0][0].isalpha()
    return "_".join([*([] if starts_well else ["model"]), *words, "tflite"])


def write_c_array(
    model: Model, pieces: list[Source], path: Path, *, replace: bool = False, progress: Progress = SILENT
) -> None:
    """`pieces` are `model`'s file. Neither file appears until both are complete."""
    source, header = c_array_paths(path)
    name, size = array_name(source), sum(piece.nbytes for piece in pieces)
    for existing in filter(Path.exists, () if replace else (source, header)):
        raise QuantscopeError(f"{existing} already exists; it was left as it is.")
    with staged(header, replace=replace) as header_draft, staged(source, replace=replace) as source_draft:
        _write(header_draft, iter([_header(model, name, size)]))
        _write(source_draft, _source(pieces, header.name, name, size, progress))


def _write(path: Path, parts: Iterator[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(parts)
        stream.flush()
        os.fsync(stream.fileno())


def _header(model: Model, name: str, size: int) -> str:
    calls = "\n".join(f"//   {line}" for line in resolver_lines(model))
    return f"""\
// A TensorFlow Lite model, written by Quantscope. TFLite Micro needs these kernels for it:
//
{calls}

#ifndef {name.upper()}_H_
#define {name.upper()}_H_

#define {name.upper()}_SIZE {size}
// An estimate for the reference kernels. Leave a margin, then read interpreter.arena_used_bytes().
#define {name.upper()}_ARENA_ESTIMATE {estimate_arena(model).total}
{"".join(_port_defines(model, name.upper()))}
#ifdef __cplusplus
extern "C" {{
#endif

extern const unsigned char {name}[{name.upper()}_SIZE];

#ifdef __cplusplus
}}
#endif

#endif
"""


def _port_defines(model: Model, prefix: str) -> Iterator[str]:
    """Micro knows no signatures: the numbers are those of interpreter.input() and interpreter.output()."""
    main = model.subgraphs[0]
    for role, tensors in (("input", main.inputs), ("output", main.outputs)):
        for number, port in enumerate(map(Port.of, tensors)):
            # In ASCII and in quotes, a name can neither end the comment nor continue it by a trigraph.
            quoted = json.dumps(text.elided(port.name, 70)).replace("??", "?\\?")
            macro, kind = f"#define {prefix}_{role.upper()}_{number}", port.dtype.name.title()
            yield f"\n// interpreter.{role}({number}) is {quoted}: {port.dtype.label}.\n"
            yield f"{macro}_TYPE kTfLite{kind.replace('Uint', 'UInt').replace('Bfloat', 'BFloat')}\n"
            yield f"{macro}_RANK {len(port.shape)}\n"
            yield f"{macro}_SHAPE {{{', '.join(map(str, port.shape or (1,)))}}}\n"
            if port.scale and math.isfinite(port.scale):
                yield f"{macro}_SCALE {port.scale_text}f  // real = SCALE * (integer - ZERO_POINT)\n"
                yield f"{macro}_ZERO_POINT ({port.zero_point})\n"


def _source(pieces: list[Source], header: str, name: str, size: int, progress: Progress) -> Iterator[str]:
    yield f"""\
#include "{header}"

// The weights are aligned within the model, so the model has to be.
#ifdef __cplusplus
alignas(16)
#elif defined(__GNUC__)
__attribute__((aligned(16)))
#else
_Alignas(16)
#endif
const unsigned char {name}[{name.upper()}_SIZE] = {{
"""
    pending, done = b"", 0
    for piece in pieces:
        for start in range(0, piece.nbytes, _BLOCK_BYTES):
            progress.report("Writing the C array", done / size)
            pending += piece.read(start, min(piece.nbytes, start + _BLOCK_BYTES)).tobytes()
            whole = len(pending) - len(pending) % _BYTES_PER_LINE
            yield _lines(pending[:whole])
            pending, done = pending[whole:], done + whole
    yield _lines(pending) + "};\n"


def _lines(content: bytes) -> str:
    rows = (content[start : start + _BYTES_PER_LINE] for start in range(0, len(content), _BYTES_PER_LINE))
    return "".join(f"  0x{row.hex(',').replace(',', ', 0x')},\n" for row in rows)
