"""Which samples judge a file, what the verdict may stop, and what is left when a run is cut short."""

import json
import os
import subprocess
import time

import numpy as np
import psutil
import pytest

from quantscope import quant
from quantscope.quant import Data, QuantscopeError, Recipe
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.cli.main import main
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.export import export
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.runtime.worker import ChildLost, Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from quantscope.schema.model import Quantization
from support import litert, misleading
from support.builder import save
from support.processes import COMMAND, is_running, start, stop, wait_for
from support.quantizing import PLAIN

QUICK = Recipe(**PLAIN)
RUINOUS = [
    "--mode",
    "int8",
    "--rounding",
    "nearest",
    "--activation-range",
    "minmax",
    "--weight-range",
    "minmax",
]


@pytest.fixture
def digits(tmp_path):
    """A classifier, and what saves samples for it."""
    model, draw = misleading.classifier()

    def saved(count, seed=1, scale=1, labelled=False):
        (x, y), path = draw(count, seed), tmp_path / f"{count} {seed} {scale}.npz"
        np.savez(path, x=x * scale, **{"y": y} if labelled else {})
        return path

    return save(model, tmp_path / "digits.tflite"), saved


@pytest.fixture
def delicate(tmp_path):
    """A model that plain int8 ruins, and its samples."""
    case = misleading.offset_output()
    np.save(tmp_path / "data.npy", case.draw(80, 1))
    return save(case.model, tmp_path / "delicate.tflite"), tmp_path / "data.npy"


def run(capsys, *arguments):
    return main([*map(str, arguments), "--json"]), json.loads(capsys.readouterr().out)


def judged(model, **options):
    report = quant.quantize(model, recipe=QUICK, dry_run=True, **options)
    return report["verdict"]["grade"], report["verdict"]["reasons"][0]["code"], report


def test_a_quarter_is_held_out_unless_other_samples_judge(digits):
    model, saved = digits
    grade, _, report = judged(model, data=saved(120))
    assert (grade, report["task"]["samples"]) == ("good", 30)
    assert report["verdict"]["reasons"][0]["text"].endswith("on 30 samples that it was not calibrated on.")
    assert judged(model, data=saved(120), eval=saved(50, seed=2))[2]["task"]["samples"] == 50


def test_samples_that_calibrated_the_file_never_judge_it(digits, tmp_path):
    model, saved = digits
    mixed = [np.load(saved(40))["x"][:25], np.load(saved(20, seed=2))["x"]]
    np.save(tmp_path / "mixed.npy", np.concatenate(mixed))
    report = judged(model, data=saved(40), eval=tmp_path / "mixed.npy")[2]
    assert report["task"]["samples"] == 20
    assert "Left out, since they also calibrated the file: 25 samples." in report["warnings"]
    assert judged(model, data=saved(40), eval=saved(40))[2]["task"]["samples"] == 10


@pytest.mark.parametrize(("count", "code"), [(0, "synthetic"), (6, "seen-samples"), (24, "too-few")])
def test_without_enough_new_samples_it_is_unknown(digits, count, code):
    model, saved = digits
    assert judged(model, data=saved(count) if count else None, require="good")[:2] == ("unknown", code)


def test_the_parts_of_a_stream_keep_their_order_and_their_lead_in(tmp_path):
    model = read_model(save(misleading.state_in_a_variable().model, tmp_path / "model.tflite"))
    np.save(tmp_path / "frames.npy", np.arange(64, dtype=np.float32).repeat(12).reshape(64, 12))
    request = DataRequest((DataPath(tmp_path / "frames.npy"),), stream=True)
    calibration = Calibration(Statistics(model), open_samples(model, request))
    played = [frame for sample in calibration.held_out for frame in (*sample.lead_in, sample)]
    assert [frame.inputs[0].flat[0] for frame in played] == list(range(64))
    assert [sample.inputs[0].flat[0] for sample in calibration.held_out] == [*range(24, 32), *range(56, 64)]


@pytest.mark.parametrize("labelled", [False, True])
def test_unscaled_pixels_are_doubted_and_the_scaling_is_offered(digits, labelled):
    model, saved = digits
    pixels = saved(96, scale=255, labelled=labelled)
    grade, _, report = judged(model, data=pixels)
    assert grade == "doubtful"
    assert any("--std 255" in warning for warning in report["warnings"])
    grade, _, report = judged(model, data=Data(pixels, std=255))
    assert (grade, report["warnings"]) == ("good", [])


def test_samples_outrank_a_range_stored_in_the_file(digits, tmp_path):
    stated = Quantization(minimum=np.zeros(1, np.float32), maximum=np.full(1, 255, np.float32))
    model = save(misleading.classifier(quantization=stated)[0], tmp_path / "old.tflite")
    grade, _, report = judged(model, data=digits[1](96))
    assert (grade, report["warnings"]) == ("good", [])


def test_tune_meets_no_limit_while_the_original_guesses(digits, capsys, tmp_path):
    (model, saved), out = digits, tmp_path / "out.tflite"
    np.savez(tmp_path / "wrong.npz", x=np.load(saved(96))["x"], y=np.arange(96) % 6)
    flags = ["--data", tmp_path / "wrong.npz", "--max-accuracy-drop", 1, "--mode", "dynamic", "-o", out]
    code, report = run(capsys, "tune", model, *flags)
    assert (code, report["met"], report["verdict"]["grade"], out.exists()) == (3, False, "doubtful", False)
    assert any("about chance" in warning for warning in report["warnings"])


def test_a_poor_file_is_written_unless_a_grade_is_required(delicate, capsys, tmp_path):
    (model, data), out = delicate, tmp_path / "out.tflite"
    given = [model, "--data", data, *RUINOUS, "-o", out, "--force"]
    out.write_bytes(b"old")
    before = set(tmp_path.iterdir())
    extras = ["--c-array", tmp_path / "model.cc", "--save-recipe", tmp_path / "recipe.json"]
    for verb, limit in (("quantize", []), ("tune", ["--max-size", "13200"])):
        code, report = run(capsys, verb, *given, *limit, *extras, "--require", "doubtful")
        assert (code, report["output"], report["verdict"]["grade"]) == (3, None, "poor")
        assert (out.read_bytes(), set(tmp_path.iterdir())) == (b"old", before)

    code, report = run(capsys, "quantize", *given)
    assert (code, report["verdict"]["grade"], out.stat().st_size) == (0, "poor", report["size"])
    for limit, expected in (([], 0), (["--require", "doubtful"], 3), (["--min-fidelity", 0.5], 3)):
        assert run(capsys, "compare", model, out, "--data", data, "--no-layers", *limit)[0] == expected


def test_the_limits_in_python(delicate, tmp_path):
    (model, data), out = delicate, tmp_path / "out.tflite"
    ruinous = Recipe(mode="int8", **PLAIN)
    assert quant.quantize(model, out, recipe=ruinous, data=data, require="good")["output"] is None
    tuned = quant.tune(model, out, recipe=ruinous, data=data, min_fidelity=0.9, require="good")
    assert (tuned["met"], tuned["verdict"]["grade"], out.exists()) == (False, "doubtful", False)
    assert quant.quantize(model, out, recipe=QUICK, data=data, require="good")["output"] == str(out)
    for least, unmet in ((0.99, 0), (1, 1)):
        found = quant.compare(model, out, eval=data, min_fidelity=least, require="good", layers=False)
        assert len(found["unmet_limits"]) == unmet


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"require": "fine"}, "good or doubtful"),
        ({"require": "good", "verify": False}, "needs a verdict"),
        ({"task": "clases"}, "is not a task"),
        ({"task": {"nowhere": "mask"}}, 'no output "nowhere"'),
        ({"task": "boxes"}, "cannot be read as boxes"),
        ({"threshold": 2}, "between 0 and 1"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(digits, tmp_path, options, cause):
    with pytest.raises(QuantscopeError, match=cause):
        quant.quantize(digits[0], tmp_path / "out.tflite", **options)
    assert not (tmp_path / "out.tflite").exists()


def test_the_task_and_the_threshold_can_be_given(digits, capsys):
    model, saved = digits
    given = ["quantize", model, "--eval", saved(40), "--dry-run", "--task", "output0=scores"]
    task = run(capsys, *given)[1]["task"]
    assert (task["kind"], task["metric"], task["value"], task["output"]) == ("scores", "f1", 1, "output0")
    verdict = run(capsys, *given, "--threshold", 0.9999)[1]["verdict"]
    assert (verdict["grade"], verdict["reasons"][0]["code"]) == ("unknown", "too-few")


def test_the_c_array_s_path_is_checked_before_the_samples_are_read(digits, tmp_path, capsys):
    (tmp_path / "damaged.npz").write_bytes(b"?")
    flags = ["--data", tmp_path / "damaged.npz", "--c-array", tmp_path / "nowhere" / "model.cc"]
    assert main(["quantize", *map(str, [digits[0], *flags])]) == 1
    assert "nowhere does not exist" in capsys.readouterr().err


@pytest.mark.parametrize("has_samples", [False, True])
def test_words_from_a_hash_table_reach_a_dense_layer(tmp_path, has_samples):
    built, draw = misleading.looked_up_ids()
    model, out = save(built, tmp_path / "words.tflite"), tmp_path / "out.tflite"
    np.save(tmp_path / "words.npy", draw(200, 1))
    report = quant.quantize(model, out, data=tmp_path / "words.npy" if has_samples else None)
    assert report["verdict"]["grade"] == ("good" if has_samples else "unknown")
    assert report["size"] < report["original_size"] / 2
    before, after = (litert.run(path, ([words] for words in draw(100, 2)))[0] for path in (model, out))
    assert np.mean(before.argmax(axis=-1) == after.argmax(axis=-1)) >= 0.98


def test_a_killed_child_leaves_the_old_file_alone(digits, tmp_path):
    model, out = read_model(digits[0]), tmp_path / "out.tflite"
    samples = open_samples(model, DataRequest((DataPath(digits[1](3000)),)))
    out.write_bytes(b"old")
    before = set(tmp_path.iterdir())
    with Worker() as worker:  # It hands its child on to the export.
        child = worker.call(os.getpid)

    def kill(activity, _fraction):
        if activity == "Verifying" and is_running(child):
            psutil.Process(child).kill()
            wait_for(lambda: not is_running(child))

    preview = make_preview(Statistics(model), QUICK)
    with pytest.raises(ChildLost, match=r"Nothing was written.*--no-verify"):
        export(preview, out, Evidence(evaluation=samples), force=True, progress=Progress(kill))
    assert (out.read_bytes(), set(tmp_path.iterdir())) == (b"old", before)


def test_ctrl_c_during_the_trials_leaves_no_scratch_file(delicate, tmp_path):
    (model, data), scratch = delicate, tmp_path / "scratch"
    scratch.mkdir()
    before = set(tmp_path.iterdir())
    with start(
        [*COMMAND, "tune", model, "--data", data, "--max-size", "20kB"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.DEVNULL,
    ) as process:
        while len(list(scratch.glob("quantscope-*/*"))) < 2:  # the samples, and a candidate
            assert process.poll() is None
            time.sleep(0.002)
        stop(process, "ctrl-c")
    assert (process.returncode, list(scratch.iterdir()), set(tmp_path.iterdir())) == (130, [], before)


def test_samples_that_are_sorted_by_class_raise_no_doubt(digits, tmp_path):
    x, y = misleading.classifier()[1](2000, 1)
    np.save(tmp_path / "sorted.npy", x[np.argsort(y)])
    grade, _, report = judged(digits[0], eval=tmp_path / "sorted.npy")
    assert (grade, report["warnings"]) == ("good", [])
