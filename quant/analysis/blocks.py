"""Groups a subgraph's operators into nested blocks, by name scope or else by repeated structure.

No path leaves a block and comes back to it, so a graph stays free of cycles whichever blocks are collapsed.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, groupby

from quantscope.quant.analysis.repeats import Step, even_bounds, spans, unit_bounds
from quantscope.quant.analysis.scopes import scope_path, short_name
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.operators.table import facts_of
from quantscope.schema.model import Operator, Subgraph

_DECODERS = frozenset({"DEQUANTIZE", "DENSIFY", "Dequantize", "Identity"})

_FEWEST_OPERATORS = 3  # in a block
_MOST_STRAYS = 8  # operators of another scope that a block takes in, rather than fall in two
_MOST_LOOSE = 24  # layers in a row that are read easily without blocks
_SMALL_BLOCK = 8  # up to this many operators, a scope may be a part of a repeated unit
_MOST_MEMBERS = 64
_WRAPPER_SHARE = 2 / 3  # a scope with more of the subgraph than this is the model's own name


@dataclass(frozen=True, slots=True)
class Block:
    """Blocks of the same operators are equal, even if they come from two groupings of the subgraph."""

    name: str = field(compare=False)
    members: tuple[Block | Operator, ...] = field(compare=False, repr=False)  # in the order of flow
    operators: tuple[Operator, ...] = field(compare=False, repr=False)  # at any depth, with their decoders
    _key: tuple[Operator, int] = field(repr=False)

    @property
    def subgraph(self) -> Subgraph:
        return self.operators[0].subgraph

    @property
    def label(self) -> str:
        return self.name


Member = Block | Operator


class Grouping:
    """A subgraph as a tree. An operator that only decodes a constant stands just before its first reader."""

    def __init__(self, subgraph: Subgraph, progress: Progress = SILENT) -> None:
        self.subgraph = subgraph
        self.decoders = constant_decoders(subgraph)
        grouper = _Grouper(subgraph, self.decoders, progress)
        self.members: tuple[Member, ...] = grouper.top_level()
        self._names = grouper.names
        self.blocks: list[Block] = []  # each before those inside it
        self._parents: dict[Member, Block] = {}
        pending = [member for member in reversed(self.members) if isinstance(member, Block)]
        while pending:
            self.blocks.append(block := pending.pop())
            self._parents.update(dict.fromkeys(block.members, block))
            pending += [member for member in reversed(block.members) if isinstance(member, Block)]

    def name(self, member: Member) -> str:
        """Short, for use within its block: `expand`. An operator without a name goes by its kind."""
        return member.name if isinstance(member, Block) else self._names.get(member) or member.label

    def path(self, member: Member) -> str:
        """With the blocks around it: `expanded_conv_7/expand`."""
        return "/".join(map(self.name, (*self.ancestors(member), member)))

    def parent(self, member: Member) -> Block | None:
        return self._parents.get(member)

    def ancestors(self, member: Member) -> list[Block]:
        """The outermost first."""
        found: list[Block] = []
        while parent := self._parents.get(found[-1] if found else member):
            found.append(parent)
        return found[::-1]


def operators_of(member: Member) -> tuple[Operator, ...]:
    return member.operators if isinstance(member, Block) else (member,)


def constant_decoders(subgraph: Subgraph) -> set[Operator]:
    """The operators that only decode a constant for other operators."""
    ends = {*subgraph.inputs, *subgraph.outputs}
    found: set[Operator] = set()
    pending = [operator for operator in subgraph.operators if operator.kind in _DECODERS]
    while pending:
        operator = pending.pop()
        if operator in found or operator.input(0) is None or len(operator.outputs) != 1:
            continue
        result = operator.outputs[0]
        constant = all(
            t is None or t.producer in found or (t.data is not None and t.producer is None and t not in ends)
            for t in operator.inputs
        )
        if constant and result.consumers and result not in ends:
            found.add(operator)
            pending += [reader for reader in result.consumers if reader.kind in _DECODERS]
    return found


@dataclass(slots=True)
class _Run:
    """Operators of one scope that can run in a row."""

    scope: Hashable
    operators: list[Operator]


class _Grouper:
    def __init__(self, subgraph: Subgraph, decoders: set[Operator], progress: Progress) -> None:
        self.names: dict[Operator, str] = {}
        self._decoders, self._progress, self._numbers = decoders, progress, count(1)
        self._layers = [operator for operator in subgraph.operators if operator not in decoders]
        self._paths: dict[Operator, tuple[str, ...]] = {}  # what is left below the scope being grouped
        self._readers: dict[Operator, list[Operator]] = {}
        for operator in self._layers:
            progress.check()
            self._paths[operator] = scope_path(operator)
            # An edge to an earlier operator closes a loop of a frozen graph, and orders nothing.
            self._readers[operator] = [
                reader
                for tensor in operator.outputs
                for reader in tensor.consumers
                if reader.index > operator.index and reader not in decoders
            ]

    def top_level(self) -> tuple[Member, ...]:
        members = self._by_scope(self._layers, is_top=True)
        return self._with_decoders(self._by_structure(members), set(self._decoders))

    def _by_scope(self, operators: list[Operator], is_top: bool = False) -> list[Member]:
        self._progress.check()
        members: list[Member] = []
        for run in _rejoined(self._runs(operators)):
            if not isinstance(run.scope, str) or len(run.operators) < _FEWEST_OPERATORS:
                self._name_loose(run.operators)
                members += run.operators
                continue
            for operator in run.operators:
                if len(path := self._paths[operator]) > 1 and path[0] == run.scope:
                    self._paths[operator] = path[1:]
            is_wrapper = is_top and len(run.operators) > _WRAPPER_SHARE * len(self._layers)
            inner = self._by_scope(sorted(run.operators, key=lambda each: each.index), is_wrapper)
            if is_wrapper:
                members += inner
            elif len(inner) == 1 and isinstance(inner[0], Block):
                members.append(_block(run.scope, inner[0].members))
            else:
                members.append(_block(run.scope, self._by_structure(inner)))
        return members

    def _name_loose(self, operators: Sequence[Operator]) -> None:
        """One operator, or the few of a scope that is too small for a block. Its layer takes its name."""
        layers = [operator for operator in operators if _has_weights(operator)]
        for operator in operators:
            self.names[operator] = short_name(self._paths[operator], [operator] in (operators, layers))

    def _runs(self, operators: list[Operator]) -> Iterator[_Run]:
        """In an order of flow that keeps each scope in one run, unless a path leaves it and comes back."""
        scopes: dict[Operator, Hashable] = {
            operator: path[0] if len(path := self._paths[operator]) > 1 else operator
            for operator in operators
        }
        if len(set(scopes.values())) == 1:
            yield _Run(scopes[operators[0]], operators)
            return
        unmet: Counter[Operator] = Counter()
        from_outside: Counter[Hashable] = Counter()
        for operator, scope in scopes.items():
            for reader in self._readers[operator]:
                if reader in scopes:
                    unmet[reader] += 1
                    from_outside[scopes[reader]] += scopes[reader] != scope
        ready: dict[Hashable, list[tuple[int, Operator]]] = defaultdict(list)
        whole: list[tuple[int, Operator]] = []  # an operator of each scope that waits for no other
        for operator, scope in scopes.items():
            if not unmet[operator]:
                if not ready[scope] and not from_outside[scope]:
                    whole.append((operator.index, operator))
                ready[scope].append((operator.index, operator))
        done: set[Operator] = set()
        waiting = (operator for operator in operators if operator not in done)
        while first := heapq.heappop(whole)[1] if whole else next(waiting, None):
            run = _Run(scopes[first], [])
            while ready[run.scope]:
                run.operators.append(operator := heapq.heappop(ready[run.scope])[1])
                for reader in self._readers[operator]:
                    if reader in scopes:
                        unmet[reader] -= 1
                        if not unmet[reader]:
                            heapq.heappush(ready[scopes[reader]], (reader.index, reader))
                        if (scope := scopes[reader]) != run.scope:
                            from_outside[scope] -= 1
                            if not from_outside[scope]:
                                heapq.heappush(whole, ready[scope][0])
            done.update(run.operators)
            yield run

    def _by_structure(self, members: list[Member]) -> list[Member]:
        grouped: list[Member] = []
        for is_small, row in groupby(members, lambda member: len(operators_of(member)) <= _SMALL_BLOCK):
            stretch = list(row)
            loose = sum(isinstance(member, Operator) for member in stretch)
            grouped += self._units(stretch) if is_small and loose > _MOST_LOOSE else stretch
        while len(grouped) > _MOST_MEMBERS:
            self._progress.check()
            length = min(max(_MOST_LOOSE // 2, math.isqrt(len(grouped))), _MOST_MEMBERS * 2 // 3)
            grouped = [_numbered(grouped[span]) for span in spans(even_bounds(self._steps(grouped), length))]
        return grouped

    def _units(self, members: list[Member], outer: str = "") -> list[Member]:
        self._progress.check()
        parts = [members[span] for span in spans(unit_bounds(self._steps(members)))]
        if len(parts) == 1:
            return members
        numbers = count(1) if outer else self._numbers
        grouped: list[Member] = []
        for part in parts:
            if len(part) < _FEWEST_OPERATORS:
                grouped += part
                continue
            name = f"{outer}.{next(numbers)}" if outer else f"Block {next(numbers)}"
            grouped.append(_block(name, self._units(part, name) if len(part) > _MOST_LOOSE else part))
        return grouped

    def _steps(self, members: Sequence[Member]) -> list[Step]:
        place = {operator: n for n, member in enumerate(members) for operator in operators_of(member)}
        opened, forks = [0] * (len(members) + 1), set()
        weighted = list(accumulate(any(map(_has_weights, operators_of(member))) for member in members))
        for operator, at in place.items():
            for tensor in operator.outputs:
                if later := {n for reader in tensor.consumers if (n := place.get(reader, 0)) > at}:
                    opened[at + 1] += 1
                    opened[max(later) + 1] -= 1
                    if len(later) > 1 and weighted[max(later)] > weighted[at]:
                        forks.add(at + 1)
        return [
            Step(tuple(each.label for each in inside), crossing, n in forks, _has_weights(inside[0]))
            for n, (inside, crossing) in enumerate(
                zip(map(operators_of, members), accumulate(opened), strict=False)
            )
        ]

    def _with_decoders(self, members: Sequence[Member], unplaced: set[Operator]) -> tuple[Member, ...]:
        placed: list[Member] = []
        for number, member in enumerate(members):
            if not unplaced:
                return (*placed, *members[number:])
            if isinstance(member, Block):
                placed.append(_block(member.name, self._with_decoders(member.members, unplaced)))
                continue
            chain = [member]
            for operator in chain:
                for tensor in operator.inputs:
                    if tensor and tensor.producer and tensor.producer in unplaced:
                        unplaced.remove(tensor.producer)
                        chain.append(tensor.producer)
            placed += reversed(chain)
        return tuple(placed)


def _rejoined(runs: Iterator[_Run]) -> list[_Run]:
    """A converter names the operators that it adds as it likes, and those must not break a scope in two."""
    joined: list[_Run] = []
    for run in runs:
        strays = 0
        for back, earlier in enumerate(reversed(joined) if isinstance(run.scope, str) else (), 1):
            if earlier.scope == run.scope and 2 * strays <= len(earlier.operators) + len(run.operators):
                earlier.operators += [
                    o for each in (*joined[len(joined) - back + 1 :], run) for o in each.operators
                ]
                joined[-back:], run = [], earlier
                break
            if (strays := strays + len(earlier.operators)) > _MOST_STRAYS:
                break
        joined.append(run)
    return joined


def _has_weights(operator: Operator) -> bool:
    return bool(facts_of(operator).weights)


def _block(name: str, members: Sequence[Member]) -> Block:
    operators = tuple(operator for member in members for operator in operators_of(member))
    return Block(name, tuple(members), operators, (operators[0], len(operators)))


def _numbered(members: Sequence[Member]) -> Block:
    numbers = [operator.index for member in members for operator in operators_of(member)]
    return _block(f"Operators {min(numbers):,}–{max(numbers):,}", members)
