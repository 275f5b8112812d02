"""Recognises a text model's inputs by their names and shapes, or else by the tables that they index."""

import math
import re
from collections.abc import Sequence

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.entries import Entry, Port, entry_points
from quantscope.quant.samples.indexing import smallest_table
from quantscope.quant.samples.shapes import with_batch_of_one
from quantscope.quant.samples.text.passage import CachedDecoder
from quantscope.quant.samples.text.ports import Cache, Role, TextPorts
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Subgraph

# In this order, since token_type_ids and position_ids also have the words of tokens.
_NAMED: tuple[tuple[Role, set[str]], ...] = (
    ("mask", {"mask", "masks"}),
    ("types", {"type", "types", "segment", "segments"}),
    ("positions", {"pos", "position", "positions"}),
    ("tokens", {"token", "tokens", "ids", "word", "words"}),
)
_CACHE_WORDS = {"cache", "kv", "past", "present"}
_DIRECTIONS = {"in", "out", "input", "output", "new", "updated", "past", "present"}
_WHOLE = (DType.INT16, DType.INT32, DType.INT64, DType.UINT32)
_MOST_TYPES = 16
_FEWEST_TOKENS = 32
_LONGEST_DYNAMIC = 256


def text_ports(model: Model, entry: Entry, number: int) -> TextPorts | None:
    """None unless the entry, which is the model's `number`th, takes tokens or keeps a KV cache."""
    subgraph = model.subgraphs[entry.subgraph]
    caches = _caches(entry)
    roles: dict[int, Role] = {cache.input: "cache" for cache in caches}
    others = [(place, port) for place, port in enumerate(entry.inputs) if place not in roles]
    rows = {n: smallest_table(model, subgraph.tensors[p.index]) or 0 for n, p in others if _is_sequence(p)}
    for place, port in others:
        if role := _named_role(port, rows.get(place)):
            roles[place] = role
    unnamed = sorted((place for place in rows if place not in roles), key=lambda place: -rows[place])
    if "tokens" not in roles.values() and unnamed and rows[unnamed[0]] > _MOST_TYPES:
        roles[unnamed.pop(0)] = "tokens"
    tokens = [place for place, role in roles.items() if role == "tokens"]
    leading = tokens or [place for place, role in roles.items() if role == "positions" and caches]
    if len(leading) != 1 or not (first := entry.inputs[leading[0]]).shape:
        return None
    vocabulary, length = rows[tokens[0]] if tokens else 0, first.shape_signature[-1]
    for place in unnamed:
        if entry.inputs[place].shape_signature == first.shape_signature and length != 1:
            role = _unnamed_role(entry.inputs[place], rows[place], roles)
            roles |= {place: role} if role not in roles.values() else {}
    return TextPorts(
        number,
        entry.inputs,
        tuple(roles.get(place, "other") for place in range(len(entry.inputs))),
        caches,
        _logits(entry, first, vocabulary, caches),
        vocabulary,
        length if length > 0 else _longest(subgraph, vocabulary),
        length < 0,
        any(role == "types" and rows.get(place, 0) <= _MOST_TYPES for place, role in roles.items()),
    )


def all_text_ports(model: Model) -> list[TextPorts]:
    found = (text_ports(model, entry, number) for number, entry in enumerate(entry_points(model)))
    return [ports for ports in found if ports]


def cached_decoder(model: Model) -> CachedDecoder | None:
    """The signature that gives logits for one token, and those that fill the same caches with many."""
    cached = [
        ports
        for ports in all_text_ports(model)
        if ports.caches
        and {"tokens", "positions"} <= set(ports.roles)
        and not (ports.unknown or ports.is_dynamic)
    ]
    decode = next((ports for ports in cached if ports.length == 1 and ports.logits is not None), None)
    if decode is None:
        return None
    prefills = [
        ports for ports in cached if ports.length > 1 and _cache_shapes(ports) == _cache_shapes(decode)
    ]
    return CachedDecoder(tuple(prefills), decode)


def language_model(model: Model) -> CachedDecoder | TextPorts | None:
    """Whatever in the model can continue a text."""
    plain = (p for p in all_text_ports(model) if p.is_causal and p.length > 1 and not (p.caches or p.unknown))
    return cached_decoder(model) or next(plain, None)


def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def _is_sequence(port: Port) -> bool:
    return len(port.shape) in (1, 2) and port.dtype.numpy is not None


def _named_role(port: Port, rows: int | None) -> Role | None:
    """`rows` is None unless the input is a sequence, and 0 if it indexes no table."""
    words = _words(port.name)
    role = next((role for role, names in _NAMED if names.intersection(words)), None)
    if role == "mask":
        return role if port.shape and port.dtype.numpy is not None else None
    is_whole = port.dtype in _WHOLE and not port.scale
    return role if rows or (is_whole and (rows == 0 or (role == "positions" and not port.shape))) else None


def _unnamed_role(port: Port, rows: int, roles: dict[int, Role]) -> Role:
    """A mask may index a table too, where the positions are counted from it."""
    if 0 < rows <= _MOST_TYPES:
        return "types"
    if rows > port.shape[-1] * 64 or (not rows and port.dtype not in (*_WHOLE, DType.BOOL)):
        return "other"
    return "positions" if rows and "mask" in roles.values() else "mask"


def _caches(entry: Entry) -> tuple[Cache, ...]:
    def named(ports: Sequence[Port]) -> dict[tuple[str, tuple[int, ...]], int]:
        return {
            (" ".join(word for word in words if word not in _DIRECTIONS), port.shape): place
            for place, port in enumerate(ports)
            if len(port.shape) > 2 and _CACHE_WORDS.intersection(words := _words(port.name))
        }

    outputs = named(entry.outputs)
    return tuple(
        Cache(key[0], place, outputs[key])
        for key, place in named(entry.inputs).items()
        if key in outputs and -1 not in entry.inputs[place].shape_signature
    )


def _cache_shapes(ports: TextPorts) -> dict[str, tuple[int, ...]]:
    return {cache.name: ports.inputs[cache.input].shape for cache in ports.caches}


def _logits(entry: Entry, tokens: Port, vocabulary: int, caches: Sequence[Cache]) -> int | None:
    positions = math.prod(with_batch_of_one(tokens.shape_signature))
    for place, port in enumerate(entry.outputs):
        if len(port.shape) < 2 or any(cache.output == place for cache in caches):
            continue
        width, steps = port.shape_signature[-1], math.prod(with_batch_of_one(port.shape_signature)[:-1])
        # Either the table or the output may be padded to a round number.
        is_near = abs(width - vocabulary) < vocabulary // 10 if vocabulary else bool(caches)
        is_named = is_near and "logits" in _words(port.name)
        # A lone token without a cache has no text to be read in, unless a state is fed back.
        has_context = positions != 1 or len(entry.inputs) > 1
        if steps == positions and has_context and (width == vocabulary >= _FEWEST_TOKENS or is_named):
            return place
    return None


def _longest(subgraph: Subgraph, vocabulary: int) -> int:
    """A table of learnt positions limits a dynamic length."""
    tables = (
        operator.input(int(operator.kind == "EMBEDDING_LOOKUP"))
        for operator in subgraph.operators
        if operator.kind in ("GATHER", "EMBEDDING_LOOKUP", "SLICE", "STRIDED_SLICE")
    )
    sizes = [table.shape[-2] for table in tables if table and len(table.shape) > 1 and stored_constant(table)]
    return min([_LONGEST_DYNAMIC, *(size for size in sizes if size > _MOST_TYPES and size != vocabulary)])
