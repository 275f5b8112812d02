"""The command line's verbs as functions. Each returns what that verb's `--json` prints."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.compare import compare as comparing
from quantscope.quant.pipeline.export import check_output, default_output
from quantscope.quant.pipeline.quantize import quantize_model
from quantscope.quant.recipe.file import read_recipe, write_recipe
from quantscope.quant.recipe.recipe import MODES, Recipe, default_recipe
from quantscope.quant.report.model import describe_model
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.targets.target import parse_target
from quantscope.quant.tuning import search
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.schema.files import read_model
from quantscope.schema.model import Model

_Path = str | PathLike[str]


@dataclass(frozen=True)
class Data:
    """Samples on disk: one path, several, or one for each signature. The rest mirrors the data flags."""

    paths: _Path | Sequence[_Path] | Mapping[str, _Path]
    _: KW_ONLY
    labels: _Path | None = None
    label_column: str | int | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    samples: int | None = None


def inspect(model: _Path, *, target: str | None = None) -> dict[str, Any]:
    """Describes a model, and with `target` checks it against that runtime."""
    return describe_model(read_model(Path(model)), parse_target(target) if target else None)


def quantize(
    model: _Path,
    output: _Path | None = None,
    *,
    recipe: Recipe | None = None,
    data: Data | _Path | None = None,
    dry_run: bool = False,
    verify: bool = True,
    force: bool = False,
) -> dict[str, Any]:
    """Writes a quantized model, by default to `<stem>.<mode>.tflite` beside the original."""
    opened = read_model(Path(model))
    statistics, recipe = Statistics(opened), _recipe(opened, recipe)
    request = None if data is None else _request(data)
    path = None if dry_run else _destination(opened, output, recipe.mode, force, request)
    calibration = Calibration(statistics, open_samples(opened, request)) if request else None
    return quantize_model(
        statistics, recipe, calibration, path, SILENT, force=force, verified=verify
    ).to_json()


def compare(
    original: _Path, quantized: _Path, *, data: Data | _Path | None = None, layers: bool = True
) -> dict[str, Any]:
    """Runs both models on the same samples; without data, on seeded synthetic ones."""
    with Worker() as worker:
        first, second = read_model(Path(original)), read_model(Path(quantized))
        samples = (
            synthetic_samples(first, comparing.SYNTHETIC_SAMPLES)
            if data is None
            else open_samples(first, _request(data))
        )
        return comparing.compare(first, second, samples, worker, layers=layers).to_json()


def tune(
    model: _Path,
    output: _Path | None = None,
    *,
    data: Data | _Path,
    max_size: int | str | None = None,
    min_sqnr: float | None = None,
    max_accuracy_drop: float | None = None,
    recipe: Recipe | None = None,
    target: str | None = None,
    verify: bool = True,
    force: bool = False,
) -> dict[str, Any]:
    """Searches for the best file within one limit, and writes it if `"met"` is true.

    A `recipe` fixes the mode and whatever its rules settle; without one, the mode is searched too.
    """
    opened = read_model(Path(model))
    goal = Goal(parse_size(max_size) if isinstance(max_size, str) else max_size, min_sqnr, max_accuracy_drop)
    base, request = _recipe(opened, recipe), _request(data)
    for mode in [base.mode] if recipe else MODES:
        _destination(opened, output, mode, force, request)
    statistics = Statistics(opened)
    calibration = Calibration(statistics, open_samples(opened, request))
    tuning = search.tune(
        statistics, calibration, goal, replace(base, target=target or base.target), picks_mode=not recipe
    )
    if not (tuning.is_met and tuning.best):
        return tuning.to_json(None)
    best = tuning.best.trial.recipe
    path = _destination(opened, output, best.mode, force, request)
    return tuning.to_json(
        quantize_model(statistics, best, calibration, path, SILENT, force=force, verified=verify)
    )


def load_recipe(path: _Path) -> Recipe:
    return read_recipe(Path(path))


def save_recipe(recipe: Recipe, path: _Path, *, force: bool = False) -> None:
    write_recipe(recipe, Path(path), replace=force)


def _recipe(model: Model, recipe: Recipe | None) -> Recipe:
    if not isinstance(recipe, Recipe | None):
        raise TypeError("`recipe` takes a Recipe. Make one with Recipe(...), or with load_recipe(path).")
    return recipe or default_recipe(model)


def _destination(
    model: Model, output: _Path | None, mode: str, force: bool, data: DataRequest | None
) -> Path:
    path = default_output(model, mode) if output is None else Path(output)
    check_output(model, path, force, data.files() if data else ())
    return path


def _request(data: Data | _Path) -> DataRequest:
    data = data if isinstance(data, Data) else Data(data)
    if isinstance(data.paths, Mapping):
        paths = [DataPath(Path(path), signature) for signature, path in data.paths.items()]
    elif isinstance(data.paths, str | PathLike):
        paths = [DataPath(Path(data.paths))]
    elif isinstance(data.paths, list | tuple):
        paths = [DataPath(Path(path)) for path in data.paths]
    else:
        raise TypeError("Data is given by path. Save arrays with numpy.savez(path, x=..., y=...).")
    mean, std = (
        None if value is None else tuple(map(float, np.ravel(value))) for value in (data.mean, data.std)
    )
    labels = None if data.labels is None else Path(data.labels)
    column = None if data.label_column is None else str(data.label_column)
    limit = None if data.samples is None else operator.index(data.samples)
    return DataRequest(tuple(paths), labels, column, mean, std, limit)
