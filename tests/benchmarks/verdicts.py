"""The verdict beside an independent measure, on the models whose signal-to-noise ratio misleads."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.timing import QUANTSCOPE, print_heading, print_row
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support import litert
from support import task_measures as measures
from support.shared import SHARED

_DATA = SHARED / "corpus" / "data"
_RECIPES = {
    "dynamic": "",
    "int8": "--mode int8",
    "bad": (
        "--mode int8 --weight-type int4 --rounding nearest --weight-range minmax --activation-range minmax"
    ),
}
_RUINED, _KEPT = 0.9, 0.985


class Case(NamedTuple):
    model: str  # below the shared folder
    measure: Callable
    calibration: tuple[str, ...] = ()  # by default, the files beside the model
    tests: tuple[str, ...] = ()
    mean: float = 0
    std: float = 1
    most: int | None = None  # test samples
    bgr: bool = False
    flags: str = ""  # of the samples
    recipe: str = ""


_PHOTOS, _MANY_PHOTOS = (
    (("photos",), ("imagenet_test",)),
    (("photos", "imagenet_calib"), ("imagenet_test", "vww_test.npz")),
)
CASES = {
    "yolo_pixels": Case("deceptive/yolo_pixels", measures.f1(measures.yolo)),
    "yolo_pixels, int8 output": Case(
        "deceptive/yolo_pixels", measures.f1(measures.yolo), recipe="--io-type int8"
    ),
    "logit_tail": Case("deceptive/logit_tail", measures.f1(measures.grid_of_12)),
    "offset_pressure": Case("deceptive/offset_pressure", measures.worst_r2),
    "unlike_outputs": Case("deceptive/unlike_outputs", measures.worst_r2),
    "tabular_normalized": Case("deceptive/tabular_normalized", measures.worst_r2),
    "tabular_folded": Case("deceptive/tabular_folded", measures.worst_r2),
    "topk_detections": Case("deceptive/topk_detections", measures.f1(measures.sorted_ten)),
    "ssd_threshold": Case("deceptive/ssd_threshold", measures.f1(measures.post_processed)),
    "string_lookup": Case("deceptive/string_lookup", measures.agreement),
    "toco_digits": Case("deceptive/toco_digits", measures.agreement),
    "moving_average_stream": Case("deceptive/moving_average_stream", measures.worst_r2, flags="--stream"),
    "dtln_stage1": Case(
        "corpus/models/dtln_stage1",
        measures.pooled_r2,
        ("speech_wav_calib.npz",),
        ("speech_wav_test.npz",),
        flags="--state Identity_1=input_3",
    ),
    "resnet8_cifar10": Case(
        "corpus/models/resnet8_cifar10",
        measures.agreement,
        ("cifar10_calib.npz",),
        ("cifar10_test.npz",),
        most=1000,
    ),
    "mobilenet_v1_025_224": Case(
        "corpus/models/mobilenet_v1_025_224",
        measures.agreement,
        ("imagenet_calib",),
        ("imagenet_test",),
        127.5,
        127.5,
    ),
    "deeplabv3_257": Case("corpus/models/deeplabv3_257", measures.mean_iou, *_PHOTOS, 127.5, 127.5, 48),
    "prisma_portrait": Case("corpus/tasks/prisma_portrait", measures.mean_iou, *_PHOTOS, 0, 255, 100),
    "esrgan_small": Case(
        "corpus/tasks/esrgan_small", measures.pooled_r2, ("imagenet_calib",), ("photos",), most=16
    ),
    "ultraface_rfb_320": Case(
        "corpus/models/ultraface_rfb_320", measures.f1(measures.ultraface), *_MANY_PHOTOS, 127, 128
    ),
    "blazepose_detector": Case(
        "corpus/tasks/blazepose_detector", measures.f1(measures.blazepose), *_MANY_PHOTOS, 127.5, 127.5
    ),
    "yolox_nano_fp16": Case(
        "corpus/tasks/yolox_nano_fp16",
        measures.f1(measures.yolox),
        ("photos",),
        ("vww_test.npz",),
        most=100,
        bgr=True,
    ),
}


def inputs_of(case, model, split):
    names = case.calibration if split == "calib" else case.tests
    if not names:
        return np.load(model.with_name(f"{model.stem}_{split}.npz"))["x"]
    if "--state" in case.flags:
        sound = np.load(_DATA / names[0])["x"][:8].ravel() / 32768
        frames = np.lib.stride_tricks.sliding_window_view(sound, 512)[::128]
        return np.abs(np.fft.rfft(frames)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        paths = tuple(DataPath(_resizable(_DATA / name, Path(folder))) for name in names)
        limit = case.most if split == "test" else None
        request = DataRequest(paths, mean=(case.mean,), std=(case.std,), limit=limit, bgr=case.bgr)
        return np.concatenate([sample.inputs[0] for sample in open_samples(read_model(model), request)])


def _resizable(path, folder):
    """Only picture files are resized to fit a model."""
    if not path.name.startswith("vww"):
        return path
    for number, pixels in enumerate(np.load(path)["x"]):
        Image.fromarray(pixels).save(folder / f"{number:03}.png")
    return folder


def outputs_of(case, path, inputs):
    return litert.run_stream(path, inputs) if case.flags else litert.run(path, ([x] for x in inputs))


def _json(*arguments):
    done = subprocess.run([QUANTSCOPE, *arguments, "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def _graded(found):
    grade, code = found["verdict"]["grade"], found["verdict"]["reasons"][0]["code"]
    grade += "" if code in ("kept", "loss", "ruined") else f" ({code})"
    return f"{grade}, {found['task']['value']:.3f}" if found["task"] else grade


def run(folder):
    """CASES and RECIPES in the environment pick rows, by the starts of their names."""
    print_heading(
        "Model",
        "Recipe",
        "Size",
        "Float operators",
        "Held out",
        "On the test samples",
        "Independent",
        "Time",
        "",
    )
    calibration, tests, result = folder / "calib.npz", folder / "test.npz", folder / "result.tflite"
    for name, case in picked(CASES, "CASES"):
        model = SHARED / f"{case.model}.tflite"
        np.savez(calibration, x=inputs_of(case, model, "calib"))
        np.savez(tests, x=(inputs := inputs_of(case, model, "test")))
        expected, flags = outputs_of(case, model, inputs), case.flags.split()
        for recipe, chosen in picked(_RECIPES, "RECIPES"):
            if case.recipe and recipe != "int8":
                continue
            started, chosen = time.perf_counter(), f"{chosen} {case.recipe}".split()
            try:
                made = _json(
                    "quantize", model, "--data", calibration, *flags, *chosen, "-o", result, "--force"
                )
            except subprocess.CalledProcessError:  # It has said why.
                print_row(f"`{name}`", recipe, "", "", "no file is written", "", "", "", "")
                continue
            seconds = time.perf_counter() - started
            compared = _json("compare", model, result, "--eval", tests, *flags, "--no-layers")
            value = case.measure(expected, outputs_of(case, result, inputs))
            grades = made["verdict"]["grade"], compared["verdict"]["grade"]
            is_wrong = (value < _RUINED and "good" in grades) or (value >= _KEPT and grades[1] != "good")
            floats = sum(operator["kernel"] == "float" for operator in made["operators"])
            share = f"{made['size'] / made['original_size']:.0%}"
            cells = share, floats if chosen else "", _graded(made), _graded(compared), f"{value:.3f}"
            print_row(f"`{name}`", recipe, *cells, f"{seconds:.0f} s", "WRONG" * bool(is_wrong))


def picked(rows, variable):
    starts = tuple(os.environ.get(variable, "").split()) or ""
    return [(name, row) for name, row in rows.items() if name.startswith(starts)]
