"""Quantizes the operator cases, and judges what a runtime makes of the results."""

from dataclasses import replace

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.operators.table import facts_of
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe, with_tensor_rule
from quantscope.schema.dtypes import DType
from support.litert import decibels

INTEGER_RECIPES = {mode: Recipe(mode=mode) for mode in ("int8", "int16x8")}
_WEIGHT_RECIPES = {
    "dynamic": Recipe(),
    "previous": Recipe(hybrid_scheme="previous"),
    "weight-only": Recipe(mode="weight-only"),
    "uint8": Recipe(mode="weight-only", weight_type="uint8"),
    "int4 blocks": Recipe(weight_type="int4", block_size=32),
    **{
        f"int4 {m}": Recipe(mode=m, weight_type="int4") for m in ("dynamic", "weight-only", "int8", "int16x8")
    },
}


def operator_of(model):
    return model.subgraphs[0].operators[-1]


def constant_weight(model):
    operator = operator_of(model)
    return next((t for slot in facts_of(operator).weights if (t := operator.input(slot)).data), None)


def weight_recipes(model):
    """Every way to store the operator's weight; none if it has no constant one."""
    if not (weight := constant_weight(model)):
        return {}
    recipes = {name: replace(recipe, min_elements=0) for name, recipe in _WEIGHT_RECIPES.items()}
    for name in ("int4 dynamic", "int4 int8", "int4 int16x8"):
        recipes[f"{name} per tensor"] = with_tensor_rule(recipes[name], weight, granularity="tensor")
    return recipes | {
        "dynamic per channel": with_tensor_rule(recipes["dynamic"], weight, granularity="channel")
    }


def preview_for(model, recipe, target="litert"):
    return make_preview(Statistics(model), replace(recipe, target=target))


def is_close(model, expected, found, least_decibels=27):
    """Whether `found`, from the quantized `model`, has only the error that rounding explains."""
    outputs = model.subgraphs[0].outputs
    if outputs[0].dtype is not DType.FLOAT32:  # near ties may fall either way
        return np.mean(expected[0].ravel() == found[0].ravel()) > 0.96
    if any(tensor.dtype is DType.INT4 for tensor in model.tensors()):
        least_decibels = 12
    return all(decibels(a, b.reshape(a.shape)) > least_decibels for a, b in zip(expected, found, strict=True))
