"""Every row of the operator table, quantized and run in LiteRT with and without XNNPACK."""

import re
from pathlib import Path

import numpy as np
import pytest

from quantscope.quant.numerics.encoding import stored_encoding
from quantscope.quant.operators.table import TABLE, Scale
from quantscope.quant.planners.integer.variables import ACCESSES
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import litert
from support.builder import save
from support.operator_cases import CASES, build_case
from support.operator_results import (
    INTEGER_RECIPES,
    is_close,
    operator_of,
    preview_for,
    weight_recipes,
)


def by_kind(rows):
    return {kind: value for kinds, value in rows.items() for kind in kinds.split()}


# TFLite's versions of the int8 and the int16 kernel, stated apart from the table that is under test.
VERSIONS = by_kind(
    {
        "CONV_2D": (3, 4),
        "DEPTHWISE_CONV_2D": (3, 5),
        "FULLY_CONNECTED": (4, 7),
        "TRANSPOSE_CONV GELU EXP LOG SQRT REDUCE_PROD SUM STRIDED_SLICE SPLIT_V": (2, 2),
        "BATCH_MATMUL ADD RELU RELU6 ABS RSQRT MEAN SOFTMAX LOGISTIC TANH AVERAGE_POOL_2D MAX_POOL_2D": (
            2,
            3,
        ),
        "PAD PADV2 MIRROR_PAD REDUCE_MAX REDUCE_MIN CONCATENATION PACK TOPK_V2": (2, 3),
        "MUL SLICE GATHER RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": (
            2,
            4,
        ),
        "SPLIT UNPACK MAXIMUM MINIMUM NEG": (2, 4),
        "SUB TRANSPOSE": (2, 5),
        "SQUARED_DIFFERENCE L2_NORMALIZATION LOG_SOFTMAX SPACE_TO_DEPTH DEPTH_TO_SPACE": (2, None),
        "ARG_MAX ARG_MIN EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL": (2, None),
        "PRELU HARD_SWISH RELU_N1_TO_1 SCATTER_ND RELU_0_TO_1 ELU ONE_HOT": (1, None),
        "DIV RANK MATRIX_DIAG MATRIX_SET_DIAG DILATE HASHTABLE_LOOKUP": (1, 1),
        "STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_PAD STABLEHLO_GATHER": (1, 1),
        "DYNAMIC_UPDATE_SLICE": (1, 4),
        "REVERSE_SEQUENCE": (None, 1),
        "LEAKY_RELU": (1, 2),
        "RESHAPE SQUEEZE EXPAND_DIMS SELECT SELECT_V2 SHAPE": (1, 1),
        "REVERSE_V2 BROADCAST_TO GATHER_ND FILL TILE": (3, 3),
        "EMBEDDING_LOOKUP SPARSE_TO_DENSE": (3, None),
    }
) | {
    "CONV_2D/grouped": (6, 6),
    "FULLY_CONNECTED/keep_num_dims": (5, 7),
    "TRANSPOSE_CONV/bias": (3, 3),
    "TRANSPOSE_CONV/relu": (3, 3),
}
FIXED_INT8_OUTPUTS = by_kind(
    {"SOFTMAX LOGISTIC": (1 / 256, -128), "TANH L2_NORMALIZATION": (1 / 128, 0), "LOG_SOFTMAX": (1 / 16, 127)}
)
ONE_SCALE = (
    "AVERAGE_POOL_2D MAX_POOL_2D RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE GATHER STRIDED_SLICE PAD "
    "PADV2 MIRROR_PAD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REDUCE_MAX REDUCE_MIN SPACE_TO_BATCH_ND "
    "BATCH_TO_SPACE_ND SPACE_TO_DEPTH DEPTH_TO_SPACE REVERSE_V2 BROADCAST_TO GATHER_ND FILL TILE "
    "SCATTER_ND SPLIT SPLIT_V UNPACK CONCATENATION PACK MAXIMUM MINIMUM SELECT SELECT_V2 EMBEDDING_LOOKUP "
    "TOPK_V2 REVERSE_SEQUENCE DYNAMIC_UPDATE_SLICE MATRIX_DIAG MATRIX_SET_DIAG DILATE ONE_HOT "
    "HASHTABLE_LOOKUP SPARSE_TO_DENSE STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_PAD STABLEHLO_GATHER"
)
CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
# LiteRT's int8 kernels get these wrong.
LEFT_IN_FLOAT = (
    "DIV/near zero",
    "LESS/wide",
    "LESS/narrow",
    "SCATTER_ND/zero point",
    "SCATTER_ND/repeated index",
)


def checked_result(tmp_path, model, inputs, preview, least_decibels=27):
    """The tested operator in the written file, once that has been seen to compute the right thing."""
    path = save(preview.result.model, tmp_path / "result.tflite")
    written, expected = read_model(path), litert.run(model.file.path, inputs, xnnpack=False)
    for xnnpack in (True, False):
        found = litert.run(path, inputs, xnnpack)
        assert is_close(written, expected, found, least_decibels), (preview.plan.recipe, xnnpack)
    assert not preview.findings
    return written.subgraphs[0].operators[preview.result.operators[operator_of(model)].index]


def test_every_integer_row_has_a_case():
    """Those with state have tests of their own."""
    rows = {kind for kind, facts in TABLE.items() if facts.integer and not facts.states} - set(ACCESSES)
    assert (
        rows == {name for name in CASES if "/" not in name} == {name for name in VERSIONS if "/" not in name}
    )


@pytest.mark.parametrize("mode", INTEGER_RECIPES)
@pytest.mark.parametrize("name", CASES)
def test_integer_kernel(tmp_path, name, mode):
    model, inputs = build_case(name, tmp_path / "float.tflite")
    source, is_wide = operator_of(model), mode == "int16x8"
    kind, dtype = source.kind, DType.INT16 if is_wide else DType.INT8
    has_int8_weights = kind in (*CHANNEL_AXES, "EMBEDDING_LOOKUP")
    least = 50 if is_wide and not has_int8_weights else 27
    operator = checked_result(tmp_path, model, inputs, preview_for(model, INTEGER_RECIPES[mode]), least)
    real = [
        new
        for old, new in zip(source.inputs, operator.inputs, strict=False)
        if old and old.dtype is DType.FLOAT32
    ]
    results = [
        new for old, new in zip(source.outputs, operator.outputs, strict=True) if old.dtype is DType.FLOAT32
    ]

    version = VERSIONS.get(name, VERSIONS[kind])[is_wide]
    if version is None or name in LEFT_IN_FLOAT:
        assert kind == "EMBEDDING_LOOKUP" or {tensor.dtype for tensor in real + results} == {DType.FLOAT32}
        return
    assert operator.version == version
    assert all(tensor.is_quantized for tensor in real + results)
    if kind in CHANNEL_AXES:
        check_layer(operator, dtype)
    else:
        assert {tensor.dtype for tensor in real + results} == {dtype}
    encodings = [stored_encoding(tensor) for tensor in real + results]
    if is_wide:
        assert not any(encoding.zero_point.any() for encoding in encodings)
    if kind in ONE_SCALE.split():
        assert len(set(encodings)) == 1
    if kind in FIXED_INT8_OUTPUTS:
        fixed = (1 / 32768, 0) if is_wide else FIXED_INT8_OUTPUTS[kind]
        assert (encodings[-1].scale[0], encodings[-1].zero_point[0]) == fixed


def check_layer(operator, dtype):
    data, bias = map(operator.input, (2, 3) if operator.kind == "TRANSPOSE_CONV" else (0, 2))
    weight, encoding = operator.inputs[1], stored_encoding(operator.inputs[1])
    assert (data.dtype, weight.dtype, operator.outputs[0].dtype) == (dtype, DType.INT8, dtype)
    assert len(encoding.scale) == (weight.shape[CHANNEL_AXES[operator.kind]] if weight.data else 1)
    assert not encoding.zero_point.any()
    if bias:
        assert bias.dtype is (DType.INT32 if dtype is DType.INT8 else DType.INT64)
        np.testing.assert_allclose(
            bias.quantization.scale, data.quantization.scale * encoding.scale, rtol=1e-6
        )


WEIGHTED = [name for name in CASES if TABLE[name.split("/")[0]].weights]


@pytest.mark.parametrize("name", WEIGHTED)
def test_every_way_to_store_a_weight(tmp_path, name):
    model, inputs = build_case(name, tmp_path / "float.tflite")
    for recipe in weight_recipes(model).values() or [INTEGER_RECIPES["int8"]]:
        preview = preview_for(model, recipe)
        checked_result(tmp_path, model, inputs, preview)
        assert not preview.plan.changes_nothing


@pytest.mark.parametrize(
    ("name", "recipe", "label", "version"),
    [
        ("CONV_2D/odd", "int4 dynamic", "int4 per channel", 7),
        ("CONV_2D/odd", "int4 int8", "int4 per channel", 7),
        ("CONV_2D/odd", "int4 int16x8", "int4 per channel", 7),
        ("DEPTHWISE_CONV_2D/odd", "int4 int8", "int4 per channel", 7),
        ("DEPTHWISE_CONV_2D/odd", "int4 int16x8", "int8 per channel", 5),
        ("FULLY_CONNECTED/odd", "int4 dynamic", "int4 per channel", 12),
        ("FULLY_CONNECTED/odd", "int4 int8", "int4 per channel", 10),
        ("FULLY_CONNECTED/odd", "int4 int16x8", "int4 per channel", 13),
        ("FULLY_CONNECTED/five rows", "int4 blocks", "int4 in blocks of 32", 12),
        ("FULLY_CONNECTED/odd", "int4 weight-only", "float32", 1),
        ("TRANSPOSE_CONV", "int4 int8", "int8 per channel", 2),
    ],
)
def test_what_an_operator_reads_when_int4_is_asked_for(tmp_path, name, recipe, label, version):
    model, _ = build_case(name, tmp_path / "float.tflite")
    operator = preview_for(model, weight_recipes(model)[recipe]).result.operators[operator_of(model)]
    assert (stored_encoding(operator.inputs[1]).label, operator.version) == (label, version)


def test_the_manual_lists_each_row_as_it_is():
    rules = {
        Scale.CALIBRATED: "calibrated",
        Scale.FIXED: "fixed",
        Scale.OF_INPUT: "the input's",
        Scale.SHARED: "shared",
        Scale.NONE: "none",
    }

    def cells(facts):
        integer = facts.integer
        weights = "hybrid" if facts.hybrid else "lookup" if facts.is_lookup else "DEQUANTIZE"
        kernels = (integer.int8 or "–", integer.int16 or "–", rules[integer.scale]) if integer else "–––"
        return (weights if facts.weights else "–", *map(str, kernels))

    manual = (Path(__file__).parents[3] / "docs" / "targets.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([A-Z].*) \|$", manual.partition("## Operators")[2], re.MULTILINE)[1:]
    listed = {
        kind: tuple(rest) for kinds, *rest in (row.split(" | ") for row in rows) for kind in kinds.split(", ")
    }
    assert listed == {kind: cells(facts) for kind, facts in TABLE.items()}
