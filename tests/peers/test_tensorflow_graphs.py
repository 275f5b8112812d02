"""TensorFlow runs the frozen graphs that we quantize, and agrees with what we show of them."""

import numpy as np
import pytest

from peers.environments import TENSORFLOW
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.values import real_values
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import default_recipe
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import graphdef as pb
from support.builder import save
from support.litert import decibels
from support.shared import shared, shared_files

RANDOM = np.random.default_rng(0)


def quantized(path, folder):
    model = read_model(path)
    return save(make_preview(Statistics(model), default_recipe(model)).result.model, folder / "quantized.pb")


def run(folder, graphs, feeds, fetches):
    """For each (path, whether to apply TensorFlow's transform), the fetched tensors of all samples."""
    np.savez(folder / "feeds.npz", **feeds)
    shared_fields = {"feeds": folder / "feeds.npz", "fetches": fetches}
    jobs = [
        {"graph": path, "transform": transform, "result": folder / f"result{number}.npz", **shared_fields}
        for number, (path, transform) in enumerate(graphs)
    ]
    TENSORFLOW.run("run_graphdef.py", jobs)
    return [arrays(job["result"]) for job in jobs]


def arrays(path):
    with np.load(path) as archive:
        return list(archive.values())


def port(tensor):
    return tensor.name if ":" in tensor.name else f"{tensor.name}:0"


def samples_for(model):
    (graph_input,) = model.subgraphs[0].inputs
    if graph_input.dtype is DType.STRING:  # a WAV file: feed what its decoder would give
        with np.load(shared("corpus/data/speech_wav_test.npz")) as data:
            clips = np.float32(data["x"][..., None] / 32768)
        return {"decoded_sample_data:0": clips, "decoded_sample_data:1": np.full(len(clips), 16000, np.int32)}
    if graph_input.size == 28 * 28:
        with np.load(shared("corpus/data/mnist_test.npz")) as data:
            return {port(graph_input): np.float32(data["x"][:1000] / 255).reshape(-1, *graph_input.shape)}
    return {
        port(graph_input): np.random.default_rng(0).standard_normal((200, *graph_input.shape), np.float32)
    }


@pytest.mark.parametrize("path", shared_files("corpus/graphdef/*.pb"))
def test_results_are_as_close_to_float_as_the_transform_s(path, tmp_path, record_property):
    model, result = read_model(path), quantized(path, tmp_path)
    graphs = [(path, False), (path, True), (result, False)]
    (exact,), (theirs,), (ours,) = run(
        tmp_path, graphs, samples_for(model), [port(*model.subgraphs[0].outputs)]
    )
    record_property("decibels", (decibels(exact, ours), decibels(exact, theirs), result.stat().st_size))
    assert decibels(exact, ours) >= decibels(exact, theirs) - 1


@pytest.mark.parametrize("path", shared_files("corpus/graphdef/kws_ds*.pb", "corpus/graphdef/[fm]*.pb"))
def test_the_types_and_shapes_that_we_show_are_tensorflow_s(path, tmp_path):
    model = read_model(path)
    known = [tensor for tensor in model.tensors() if tensor.producer and tensor.has_rank]
    feeds = {name: values[:1] for name, values in samples_for(model).items()}
    (found,) = run(tmp_path, [(path, False)], feeds, [port(tensor) for tensor in known])
    assert len(known) >= 5
    assert [(tensor.dtype.numpy, tensor.shape) for tensor in known] == [(v.dtype, v.shape[1:]) for v in found]


def test_awkward_constants_decode_within_half_a_step(tmp_path):
    normal = RANDOM.standard_normal(2048, np.float32)
    weights = {f"symmetric{n}": normal.clip(-1, 1) * np.float32(0.01 + n / 37) for n in range(100)}
    weights |= {"zeros": normal * 0, "negative": -1 - abs(normal), "positive": 1 + abs(normal)}
    parts = [pb.const(name, values) for name, values in weights.items()]
    parts += [pb.listed("repeated", [2048], [-1, 0.3]), pb.const("zeros_quantized_min", np.float32(5))]
    weights["repeated"] = np.float32([-1] + [0.3] * 2047)
    result = quantized(pb.save(tmp_path / "graph.pb", *parts), tmp_path)
    (found,) = run(tmp_path, [(result, False)], {}, [f"{name}:0" for name in weights])
    for (name, values), (decoded,) in zip(weights.items(), found, strict=True):
        step = (max(values.max(), 0) - min(values.min(), 0)) / 255
        assert np.abs(decoded - values).max() <= 0.5001 * step, name


def test_a_constant_inside_a_loop_keeps_its_frame(tmp_path):
    weight, x = RANDOM.standard_normal((32, 32), np.float32), RANDOM.standard_normal((4, 1, 32), np.float32)
    result = quantized(pb.save(tmp_path / "graph.pb", *pb.counting_loop(weight)), tmp_path)
    ((found,),) = run(tmp_path, [(result, False)], {"x:0": x}, ["y:0"])
    assert 30 < decibels(x @ weight @ weight @ weight, found) < 60


def test_the_real_values_that_we_show_are_the_kernel_s(tmp_path):
    parts, tolerances = [pb.const("low", np.float32(-1.3)), pb.const("high", np.float32(2.9))], {}
    for mode in ("MIN_FIRST", "SCALED", "MIN_COMBINED"):
        for code, dtype in ((pb.QUINT8, np.uint8), (pb.QINT8, np.int8)):
            name = f"{mode}{code}"
            parts.append(pb.const(f"{name}/codes", np.arange(256).astype(dtype)))
            parts.append(
                pb.node(name, "Dequantize", f"{name}/codes", "low", "high", T=pb.type_(code), mode=mode)
            )
            tolerances[name] = 4.2 / 255 / 2 if mode == "MIN_COMBINED" else 1e-6
    path = pb.save(tmp_path / "graph.pb", *parts)
    shown = {tensor.name: tensor for tensor in read_model(path).tensors()}
    (found,) = run(tmp_path, [(path, False)], {}, [f"{name}:0" for name in tolerances])
    for (name, tolerance), (values,) in zip(tolerances.items(), found, strict=True):
        np.testing.assert_allclose(real_values(shown[f"{name}/codes"]), values, atol=tolerance, err_msg=name)
