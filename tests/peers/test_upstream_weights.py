"""Our dynamic and float16 values and scales equal those of TFLite's own quantizer, bit for bit.

Each deliberate difference is recognised by its cause in the source model, never by a file's name.
"""

from collections import Counter
from functools import partial

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BufferT

from peers.environments import TENSORFLOW
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe, threshold
from quantscope.resources import SAMPLE_MODEL
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.sources import read_all
from support import bindings
from support.builder import save
from support.shared import SHARED

_upstream = partial(Recipe, weight_range="minmax", rounding="nearest")
RECIPES = {
    "updated": _upstream(),
    "previous": _upstream(hybrid_scheme="previous"),
    "updated-from-100": _upstream(min_elements=100),
    "previous-from-4096": _upstream(hybrid_scheme="previous", min_elements=4096),
    "float16": _upstream(mode="float16"),
}


def float_constants(model):
    return [tensor for tensor in model.tensors() if tensor.data and tensor.dtype is DType.FLOAT32]


def is_float_model(path):
    model = read_model(path)
    return float_constants(model) and not any(
        t.is_quantized or t.dtype is DType.FLOAT16 for t in model.tensors()
    )


PUBLIC = [*SHARED.glob("corpus/models/*.tflite"), *SHARED.glob("awkward/*.tflite")]
SOURCES = [SAMPLE_MODEL, *filter(is_float_model, sorted(PUBLIC))]


def untangled(path, copy):
    """Gives each constant its own inline buffer: upstream spoils shared ones and those stored by offset."""
    raw, model = path.read_bytes(), bindings.unpack(path)
    for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
        old, new = model.buffers[tensor.buffer], BufferT()
        new.data = np.frombuffer(raw, np.uint8, old.size, old.offset) if old.offset > 1 else old.data
        tensor.buffer = len(model.buffers)
        model.buffers.append(new)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    copy.write_bytes(builder.Output())
    return copy


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("upstream"), []
    for path in SOURCES:
        source = untangled(path, folder / path.name)
        jobs += [
            {
                "source": source,
                "result": folder / f"{path.stem}.{name}",
                "float16": recipe.mode == "float16",
                "updated": recipe.hybrid_scheme == "updated",
                "min_elements": threshold(recipe),
            }
            for name, recipe in RECIPES.items()
        ]
    TENSORFLOW.run("quantize_weights.py", jobs)
    return folder


def stored(file, tensor):
    """A tensor's type, bytes, scales, zero points and axis, as LiteRT's bindings read them."""
    found = file.subgraphs[tensor.subgraph.index].tensors[tensor.index]
    content, parameters = bytes(file.buffers[found.buffer].data), found.quantization
    if found.type != DType.INT8:
        return DType(found.type), content, [], [], None
    axis = parameters.quantizedDimension if len(parameters.scale) > 1 else None
    return DType.INT8, content, parameters.scale.tolist(), parameters.zeroPoint.tolist(), axis


def deliberate_difference(tensor, ours, theirs, sharers):
    readers = {operator.kind for operator in tensor.consumers}
    if ours == (*theirs[:2], [scale or 1 for scale in theirs[2]], *theirs[3:]):
        return "a channel of zeros gets scale 1, since XNNPACK refuses 0"
    if readers in ({"FAKE_QUANT"}, {"DENSIFY"}):
        return "we store the weight that the layer sees; upstream does not look behind these operators"
    if ours[:2] == (DType.FLOAT32, read_all(tensor.data)):
        reach = np.abs(np.frombuffer(ours[1], np.float32)).max()
        if tensor in tensor.subgraph.outputs:
            return "a weight that is an output stays float"
        if "CUSTOM" in readers:
            return "a custom operator may need its input to be a constant"
        if theirs[0] is DType.FLOAT16 and (reach > 65504 or 0 < reach < 2**-14):
            return "float16 would destroy it"
    if (ours[0], theirs[0]) == (DType.INT8, DType.FLOAT32):
        if any(op.kind == "FULLY_CONNECTED" and op.input(0) is tensor for op in tensor.consumers):
            return "a dense layer's constant first input is a weight too"
        if sharers > 1 and readers == {"MUL"}:
            return "it shares a weight's buffer, which would otherwise stay in the file"
    return None


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_values_and_scales_equal_upstream(path, name, upstream, tmp_path, record_property):
    model = read_model(path)
    result = make_preview(Statistics(model), RECIPES[name]).result
    our_file = bindings.unpack(save(result.model, tmp_path / "ours.tflite"))
    their_file = bindings.unpack(upstream / f"{path.stem}.{name}")  # it keeps the tensors' indices
    sharers = Counter(tensor.data for tensor in model.tensors())
    verdicts, unexplained = Counter(), []
    for tensor in float_constants(model):
        theirs = stored(their_file, tensor)
        ours = stored(our_file, result.tensors[tensor]) if tensor in result.tensors else None
        if ours == theirs:
            verdicts[f"equal {ours[0].label}"] += 1
        elif ours and (cause := deliberate_difference(tensor, ours, theirs, sharers[tensor.data])):
            verdicts[cause] += 1
        else:
            unexplained.append((tensor, tensor.consumers, ours and ours[0], theirs[0]))
    record_property("verdicts", dict(verdicts))
    assert not unexplained
