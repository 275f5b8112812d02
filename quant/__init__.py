"""Quantscope's Python API. The names in `__all__` are kept from release to release; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from quantscope.quant.api import Data, compare, inspect, load_recipe, quantize, save_recipe, tune
    from quantscope.quant.recipe.recipe import CustomOp, OperatorRule, PatternRule, Recipe, TensorRule
    from quantscope.schema.errors import QuantscopeError

__all__ = [
    "CustomOp",
    "Data",
    "OperatorRule",
    "PatternRule",
    "QuantscopeError",
    "Recipe",
    "TensorRule",
    "compare",
    "inspect",
    "load_recipe",
    "quantize",
    "save_recipe",
    "tune",
]
_HOMES = ("quantscope.schema.errors", "quantscope.quant.recipe.recipe", "quantscope.quant.api")


def __getattr__(name: str) -> Any:
    # On use, because the command line and LiteRT's child import this package and need little of it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return next(vars(home)[name] for home in map(import_module, _HOMES) if name in vars(home))


def __dir__() -> list[str]:
    return __all__
