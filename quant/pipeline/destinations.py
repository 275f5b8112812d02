"""Where results go. Each path is checked before the work, so that none of it is wasted."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quantscope.quant.metrics.verdict import check_required
from quantscope.quant.recipe.opening import is_model_file
from quantscope.quant.targets.c_array import c_array_paths
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model
from quantscope.schema.output import check_replaceable, check_writable, real_path


class OutputExists(QuantscopeError):
    """The output is there already, and replacing it was not asked for."""


@dataclass(frozen=True, kw_only=True)
class Destination:
    path: Path | None = None  # None is beside the model
    dry_run: bool = False
    force: bool = False
    verify: bool = True
    require: str | None = None  # the least grade that is written
    c_array: Path | None = None
    save_recipe: Path | None = None
    litert_recipe: Path | None = None
    html: Path | None = None
    read_recipe: Path | None = None  # an input, which the saved recipe may replace unless it is a model
    protected: tuple[Path, ...] = ()  # further files that nothing may replace

    def output(self, model: Model, mode: str) -> Path | None:
        return None if self.dry_run else self.path or default_output(model, mode)

    def check(self, model: Model, mode: str, inputs: Sequence[Path]) -> None:
        check_required(self.require)
        if self.require and not self.verify:
            raise QuantscopeError("--require needs a verdict, and --no-verify skips the run that gives one.")
        if self.c_array and model.format != "tflite":
            raise QuantscopeError("--c-array is for .tflite models: no microcontroller runs a frozen graph.")
        if self.litert_recipe and model.format != "tflite":
            raise QuantscopeError(
                "litert-quantizer does not read frozen graphs, so there is no recipe for it."
            )
        output = self.output(model, mode)
        paths = [output, *(c_array_paths(self.c_array) if self.c_array else ())] if output else []
        inputs = [*inputs, *self.protected]
        read = [*inputs, *filter(None, [self.read_recipe])]
        paths += filter(None, [self.html, self.litert_recipe])
        if self.save_recipe:
            is_a_model = self.read_recipe and is_model_file(self.read_recipe)
            check_output(model, self.save_recipe, self.force, read if is_a_model else inputs)
        for path in paths:
            check_output(model, path, self.force, read)
        paths += filter(None, [self.save_recipe])
        check_distinct(paths)


def check_distinct(paths: Sequence[Path]) -> None:
    if len(set(map(real_path, paths))) < len(paths):
        raise QuantscopeError("Two outputs cannot both be written to one file. Give each its own name.")


def default_output(model: Model, mode: str) -> Path:
    assert model.file is not None
    path = model.file.path
    return path.with_name(f"{path.stem}.{mode}{_suffix(model)}")


def misleading_name(model: Model, path: Path) -> tuple[str, ...]:
    """A warning, if a bundle is written under the name of another format."""
    suffix = _suffix(model)
    if not model.bundle or path.suffix.lower() not in {".tflite", ".lite", ".litertlm", ".task"} - {suffix}:
        return ()
    return (f"Despite its name, {path.name} is a {model.bundle.label}. Rename it to end in {suffix}.",)


def _suffix(model: Model) -> str:
    return f".{model.bundle.format}" if model.bundle else ".pb" if model.format == "graphdef" else ".tflite"


def check_output(model: Model, path: Path, force: bool, other_inputs: Sequence[Path] = ()) -> None:
    """Refuses a path before any work is spent on it."""
    try:
        if path.is_dir():
            raise QuantscopeError(f"{path} is a folder. Give the output a file name.")
        if not path.absolute().parent.is_dir():
            raise QuantscopeError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if not path.exists():
            return check_writable(path)
        inputs = [*other_inputs, *([model.file.path] if model.file else [])]
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise QuantscopeError(f"{path} is an input, and inputs are never replaced. Choose another name.")
        if not path.is_file():
            raise QuantscopeError(f"{path} is not a regular file. Choose another name.")
        check_writable(path)
        if force:
            check_replaceable(path)
    except OSError as error:
        raise QuantscopeError(f"Cannot write {path}: {error.strerror}.") from error
    if not force:
        raise OutputExists(f"{path} already exists. Choose another name, or replace it (--force).")
