"""The command line's verbs as functions. Each returns what that verb's `--json` prints."""

import operator
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.metrics.verdict import check_required
from quantscope.quant.pipeline.compare import ComparisonFiles, compare_models
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import EvidenceRequest
from quantscope.quant.pipeline.quantize import quantize_file
from quantscope.quant.pipeline.tune import tune_file
from quantscope.quant.recipe.file import write_recipe
from quantscope.quant.recipe.opening import open_recipe
from quantscope.quant.recipe.recipe import Recipe, default_recipe
from quantscope.quant.report.model import describe_model
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.schema.files import read_model, read_pair
from quantscope.schema.identify import is_project
from quantscope.schema.model import Model

_Path = str | PathLike[str]
_Task = str | Mapping[str | int, str]  # one kind for all outputs, or one for each that is named


@dataclass(frozen=True)
class Data:
    """Samples on disk: one path, several, or one for each signature. The rest mirrors the data flags."""

    paths: _Path | Sequence[_Path | tuple[str, _Path]] | Mapping[str, _Path]
    _: KW_ONLY
    labels: _Path | None = None
    label_column: str | int | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    samples: int | None = None
    bgr: bool = False
    stream: bool = False
    state: Mapping[str | int, str | int] | None = None  # from each output to the input that it feeds
    tokenizer: _Path | None = None  # for text; by default the one that the model carries


def inspect(
    model: _Path,
    *,
    target: str | None = None,
    part: str | None = None,
    html: _Path | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Describes a model, and with `target` checks it against that runtime.

    In every verb, `part` chooses among the models of a `.litertlm` or `.task` bundle, and `html` is
    where to write a report.
    """
    opened, runtime = read_model(Path(model), part), parse_target(target) if target else None
    if html is not None:
        from quantscope.quant.pipeline.reports import write_model_report  # slow to import

        write_model_report(opened, runtime, Path(html), force, SILENT)
    return describe_model(opened, runtime)


def quantize(
    model: _Path,
    output: _Path | None = None,
    *,
    recipe: Recipe | None = None,
    data: Data | _Path | None = None,
    eval: Data | _Path | None = None,
    task: _Task | None = None,
    threshold: float | None = None,
    require: str | None = None,
    dry_run: bool = False,
    verify: bool = True,
    force: bool = False,
    part: str | None = None,
    candidate: str | None = None,
    html: _Path | None = None,
    save_litert_recipe: _Path | None = None,
) -> dict[str, Any]:
    """Writes a quantized model, by default to `<stem>.<mode>.<suffix>` beside the original.

    Below the grade in `require` nothing is written, and `"output"` is None.
    `model` may be a project, which supplies whatever is not given; `candidate` chooses among its recipes.
    """
    to = Destination(path=_path(output), dry_run=dry_run, force=force, verify=verify, require=require)
    to = replace(to, html=_path(html), litert_recipe=_path(save_litert_recipe))
    request = _evidence(data, eval, task, threshold)
    if is_project(Path(model)) or candidate is not None:
        from quantscope.quant.project.repeating import Repeat  # A model starts sooner without it.

        repeat = Repeat.of(Path(model), candidate, part)
        return repeat.quantize(_recipe(repeat.model, recipe or repeat.recipe), request, to).to_json()
    opened = read_model(Path(model), part)
    return quantize_file(opened, _recipe(opened, recipe), request, to).to_json()


def compare(
    original: _Path,
    quantized: _Path,
    *,
    data: Data | _Path | None = None,
    eval: Data | _Path | None = None,
    task: _Task | None = None,
    threshold: float | None = None,
    min_fidelity: float | None = None,
    require: str | None = None,
    layers: bool = True,
    part: str | None = None,
    html: _Path | None = None,
    node_data: _Path | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Runs both models on the same samples; without data, on seeded synthetic ones."""
    check_required(require)
    with Worker() as worker:
        first, second = read_pair(Path(original), Path(quantized), part)
        request, statistics = _evidence(data, eval, task, threshold), Statistics(first)
        files = ComparisonFiles(_path(html), _path(node_data), force)
        files.check(first, [Path(quantized), *request.files()], layers)
        evidence = request.open_to_compare(first, worker.progress)
        found = compare_models(statistics, second, worker, evidence, layers=layers)
        unmet = found.unmet_limits(min_fidelity=min_fidelity, require=require)
        if files.paths:
            from quantscope.quant.pipeline.reports import write_comparison  # slow to import

            write_comparison(files, statistics, second, found, evidence, worker, unmet)
    return found.to_json() | {"unmet_limits": unmet}


def tune(
    model: _Path,
    output: _Path | None = None,
    *,
    data: Data | _Path,
    eval: Data | _Path | None = None,
    task: _Task | None = None,
    threshold: float | None = None,
    require: str | None = None,
    max_size: int | str | None = None,
    max_ram: int | str | None = None,
    min_fidelity: float | None = None,
    min_sqnr: float | None = None,
    max_accuracy_drop: float | None = None,
    recipe: Recipe | None = None,
    target: str | None = None,
    verify: bool = True,
    force: bool = False,
    part: str | None = None,
    html: _Path | None = None,
) -> dict[str, Any]:
    """Searches for the best file within one limit, and writes it if `"met"` is true.

    A `recipe` fixes the mode and whatever its rules settle; without one, the mode is searched too.
    `max_ram` limits TFLite Micro's arena, alone or beside that limit, and makes Micro the default target.
    """
    opened = read_model(Path(model), part)
    size, ram = (parse_size(limit) if isinstance(limit, str) else limit for limit in (max_size, max_ram))
    goal = Goal(size, min_sqnr, max_accuracy_drop, min_fidelity, ram)
    to = Destination(path=_path(output), force=force, verify=verify, require=require, html=_path(html))
    base = _recipe(opened, recipe)
    base = replace(base, target=target or (base.target if recipe or ram is None else "micro"))
    return tune_file(
        opened, base, _evidence(data, eval, task, threshold), goal, to, picks_mode=not recipe
    ).to_json()


def load_recipe(path: _Path, *, model: _Path | None = None, part: str | None = None) -> Recipe:
    """From a recipe's file, ours or litert-quantizer's, or out of a model that Quantscope wrote.

    What has no counterpart here is issued as a warning. `model` is the one that the recipe is for.
    """
    recipe, lost = open_recipe(Path(path), None if model is None else read_model(Path(model), part))
    for said in lost:
        warnings.warn(said, stacklevel=2)
    return recipe


def save_recipe(recipe: Recipe, path: _Path, *, force: bool = False) -> None:
    write_recipe(recipe, Path(path), replace=force)


def _recipe(model: Model, recipe: Recipe | None) -> Recipe:
    if not isinstance(recipe, Recipe | None):
        raise TypeError("`recipe` takes a Recipe. Make one with Recipe(...), or with load_recipe(path).")
    return recipe or default_recipe(model)


def _path(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _evidence(
    data: Data | _Path | None, evaluation: Data | _Path | None, task: _Task | None, threshold: float | None
) -> EvidenceRequest:
    """Evaluation samples that are given by path alone are scaled and fed as the data is."""
    if isinstance(data, Data) and isinstance(evaluation, str | PathLike):
        evaluation = replace(data, paths=evaluation, samples=None)
    kinds: list[tuple[str | None, str]] = [(None, task)] if isinstance(task, str) else []
    kinds += [(str(output), kind) for output, kind in task.items()] if isinstance(task, Mapping) else []
    first, second = (None if given is None else _request(given) for given in (data, evaluation))
    return EvidenceRequest(first, second, TaskRequest(tuple(kinds), threshold))


def _request(data: Data | _Path) -> DataRequest:
    data = data if isinstance(data, Data) else Data(data)
    if isinstance(data.paths, Mapping):
        paths = [DataPath(Path(path), signature) for signature, path in data.paths.items()]
    elif isinstance(data.paths, str | PathLike):
        paths = [DataPath(Path(data.paths))]
    elif isinstance(data.paths, list | tuple):
        pairs = (given if isinstance(given, tuple) else (None, given) for given in data.paths)
        paths = [DataPath(Path(path), signature) for signature, path in pairs]
    else:
        raise TypeError("Data is given by path. Save arrays with numpy.savez(path, x=..., y=...).")
    mean, std = (
        None if value is None else tuple(map(float, np.ravel(value))) for value in (data.mean, data.std)
    )
    column = None if data.label_column is None else str(data.label_column)
    limit = None if data.samples is None else operator.index(data.samples)
    states = tuple((str(output), str(fed)) for output, fed in (data.state or {}).items())
    labels, tokenizer = _path(data.labels), _path(data.tokenizer)
    return DataRequest(
        tuple(paths), labels, column, mean, std, limit, data.stream, states, data.bgr, tokenizer
    )
