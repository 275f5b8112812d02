"""An export as a command line or as Python, either of which writes the same bytes."""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from quantscope.quant.cli.recipe_flags import add_recipe_flags
from quantscope.quant.cli.shells import LOCAL_SHELL, SHELLS
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.recipe.provenance import brief_json, without_remarks
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.samples.request import DataRequest, located
from quantscope.quant.samples.sample import Samples
from quantscope.schema.errors import QuantscopeError

_RENAMED = {"limit": "samples", "states": "state"}  # from DataRequest's fields to the flags and arguments
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# Within double quotes, one of Windows' shells or the other would act on these.
_WINDOWS_SPECIALS = re.compile(r"""\\.|['$`%!^&|<>]""")
_LINE_WIDTH = 100


class CommandTooLong(QuantscopeError):
    """The recipe has to go in a file."""


@dataclass(frozen=True)
class Invocation:
    """The arguments of `quantize`. The recipe has what `auto` chose, so nothing is searched again."""

    model: Path
    part: str | None
    output: Path
    recipe: Recipe
    data: DataRequest | None
    evaluation: DataRequest | None
    task: TaskRequest

    @staticmethod
    def of(preview: Preview, evidence: Evidence, output: Path) -> "Invocation":
        model, calibration = preview.plan.model, evidence.calibration
        assert model.file is not None
        data, evaluation = (
            _request_of(calibration.source if calibration else None),
            _request_of(evidence.evaluation),
        )
        return Invocation(
            model.file.path,
            model.bundle.opened.name if model.bundle and len(model.bundle.models) > 1 else None,
            output.absolute(),
            without_remarks(preview.plan.recipe),
            data,
            None if evaluation == data else evaluation,  # One set for both uses is what --data alone means.
            evidence.task,
        )

    def command(self, shell: str = LOCAL_SHELL, recipe_file: Path | None = None) -> str:
        """One line. `recipe_file` holds `recipe`, for one that raised CommandTooLong."""
        words = ["quantscope", "quantize", str(self.model)]
        for flag, value in self._flags(shell, recipe_file):
            # argparse would take a value that starts with a dash for another flag.
            words += [flag] if value is None else [f"{flag}={value}"] if value[:1] == "-" else [flag, value]
        line = SHELLS[shell].join(words)
        if len(line.encode(errors="replace")) > SHELLS[shell].most_bytes:
            raise CommandTooLong("The recipe has too many rules to fit on a command line.")
        return line

    @property
    def command_remark(self) -> str:
        """Where the command's verdict may differ from the window's. Its file never does."""
        if self.evaluation and not self._shared_evaluation:
            return "It leaves out the evaluation samples, since a command describes both sets alike."
        if self.evaluation and self.evaluation.labels and self.data and not self.data.labels:
            return "It leaves out the evaluation samples' labels, which a command would offer to both sets."
        return ""

    def python(self) -> str:
        named = {output: kind for output, kind in self.task.kinds if output is not None}
        arguments = {
            "recipe": self.recipe,
            "data": self.data and _data_call(self.data),
            "eval": self.evaluation and _data_call(self.evaluation),
            "task": named or dict(self.task.kinds).get(None),
            "threshold": self.task.threshold,
            "part": self.part,
        }
        given = {name: value for name, value in arguments.items() if value is not None}
        call = _source(_Call("quantize", (self.model, self.output), given))
        return f'from quantscope import quant\n\nresult = {call}\nprint(result["verdict"])\n'

    @property
    def _shared_evaluation(self) -> DataRequest | None:
        """The evaluation samples, if the flags that describe the calibration samples suit them too."""
        data, evaluation = self.data, self.evaluation
        if not data or not evaluation:
            return evaluation
        alike = replace(evaluation, paths=data.paths, limit=data.limit)
        if not data.labels:
            alike = replace(alike, labels=None, label_column=None)
        return evaluation if alike == data and evaluation.limit is None else None

    def _flags(self, shell: str, recipe_file: Path | None) -> Iterator[tuple[str, str | None]]:
        yield "-o", str(self.output)
        if self.part:
            yield "--part", self.part
        if recipe_file:
            yield "--recipe", str(recipe_file.absolute())
        else:
            yield from _recipe_flags(self.recipe, shell)
        evaluation = self._shared_evaluation
        for flag, request in (("--data", self.data), ("--eval", evaluation)):
            for given in request.paths if request else ():
                yield flag, f"{'' if given.signature is None else f'{given.signature}='}{located(given.path)}"
        if described := self.data or evaluation:
            yield from _data_flags(described)
        for output, kind in self.task.kinds:
            yield "--task", kind if output is None else f"{output}={kind}"
        if self.task.threshold is not None:
            yield "--threshold", repr(self.task.threshold)


def _request_of(samples: Samples | None) -> DataRequest | None:
    request: DataRequest | None = getattr(samples, "request", None)
    if samples and not request:
        raise QuantscopeError("These samples come from no file, so no command can name them.")
    return request


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _recipe_flags(recipe: Recipe, shell: str) -> Iterator[tuple[str, str | None]]:
    """Flags for whatever has one, and JSON for the rest."""
    parser = argparse.ArgumentParser()
    add_recipe_flags(parser)
    # A flag that the mode has no use for may be refused.
    flagged = vars(parser.parse_args([])).keys() - mode_of(recipe).ignores.keys()
    content = brief_json(recipe)
    version, rest = content.pop("version"), {}
    for name, value in content.items():
        if name in flagged and value is not False:
            yield _flag(name), None if value is True else str(value)
        else:
            rest[name] = value
    if rest:
        typed = json.dumps({"version": version, **rest}, separators=(",", ":"))
        yield "--recipe", typed if shell == "posix" else _JSON_STRING.sub(_in_single_quotes, typed)


def _in_single_quotes(string: re.Match[str]) -> str:
    def escaped(found: re.Match[str]) -> str:
        is_harmless = len(found[0]) == 2 and found[0] != '\\"'
        return found[0] if is_harmless else f"\\u{ord(found[0][-1]):04x}"

    return f"'{_WINDOWS_SPECIALS.sub(escaped, string[0][1:-1])}'"


def _changed_fields(record: Any) -> dict[str, Any]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {
        field.name: value for field, value in values if field.default is MISSING or value != field.default
    }


def _description(request: DataRequest) -> dict[str, Any]:
    """All but the samples' paths, under the names that the flags and `Data` share."""
    given = {_RENAMED.get(name, name): value for name, value in _changed_fields(request).items()}
    del given["paths"]
    return {name: located(value) if isinstance(value, Path) else value for name, value in given.items()}


def _data_flags(request: DataRequest) -> Iterator[tuple[str, str | None]]:
    given = _description(request)
    if (column := given.pop("label_column", None)) is not None and "labels" in given:
        given["labels"] = f"{given['labels']}:{column}"
    for pair in given.pop("state", ()):
        yield "--state", "=".join(pair)
    for name, value in given.items():
        typed = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        yield _flag(name), None if value is True else typed


@dataclass(frozen=True)
class _Call:
    name: str
    positional: tuple[Any, ...]
    named: dict[str, Any]


def _data_call(request: DataRequest) -> _Call:
    paths = [
        located(given.path) if given.signature is None else (given.signature, str(located(given.path)))
        for given in request.paths
    ]
    given = _description(request)
    given |= {"state": dict(given["state"])} if "state" in given else {}
    return _Call("Data", (paths[0] if len(paths) == 1 and isinstance(paths[0], Path) else paths,), given)


def _source(value: Any, depth: int = 0) -> str:
    """Python for `value`, on several lines where one would be long."""
    if is_dataclass(value) and not isinstance(value, _Call):
        value = _Call(type(value).__name__, (), _changed_fields(value))
    if isinstance(value, _Call):
        opening, closing = f"quant.{value.name}(", ")"
        items = [_source(item, depth + 1) for item in value.positional]
        items += [f"{name}={_source(item, depth + 1)}" for name, item in value.named.items()]
    elif isinstance(value, list) or (isinstance(value, tuple) and any(map(is_dataclass, value))):
        opening, closing, items = "[", "]", [_source(item, depth + 1) for item in value]
    else:
        return repr(str(value) if isinstance(value, Path) else value)
    line = f"{opening}{', '.join(items)}{closing}"
    if 4 * depth + len(line) <= _LINE_WIDTH and "\n" not in line:
        return line
    indent = "    " * depth
    return "\n".join([opening, *(f"{indent}    {item}," for item in items), indent + closing])
