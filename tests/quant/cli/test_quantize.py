"""The command as a user runs it: files, exit codes, and what is left after a fault."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from support import litert
from support.builder import Graph, save, small_cnn
from support.control_flow import loop_model
from support.processes import COMMAND, IS_WINDOWS, is_running, posix_only, start, stop, wait_for


@pytest.fixture
def model(tmp_path):
    return save(small_cnn(), tmp_path / "my modèle.tflite")


def run(capsys, *arguments):
    code = main([str(argument) for argument in arguments])
    return code, *capsys.readouterr()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_it_writes_beside_the_model_and_reports_the_verification(model, capsys):
    code, out, err = run(capsys, "quantize", model, "--json")
    report, written = json.loads(out), model.with_name("my modèle.dynamic.tflite")
    assert (code, err, report["output"], report["size"]) == (0, "", str(written), written.stat().st_size)
    assert (report["quantized_weights"], report["weights"], report["min_runtime_version"]) == (3, 4, "2.4.0")
    assert report["verification"]["sqnr_db"] == pytest.approx(litert.worst_decibels(model, written), abs=4)


def test_a_dry_run_gives_reasons_and_the_exact_size_and_writes_nothing(model, capsys):
    _, out, _ = run(capsys, "quantize", model, "--dry-run")
    assert "480 elements, below the threshold of 1,024" in out
    assert names(model.parent) == [model.name]
    run(capsys, "quantize", model, "-o", model.with_name("out"), "--no-verify")
    assert f"Would write {model.with_name('out').stat().st_size:,} bytes" in out


def test_flags_override_a_recipe_and_the_result_can_be_saved(model, capsys):
    first, second = model.with_name("a.json"), model.with_name("b.json")
    first.write_text('{"mode": "weight-only", "min_elements": 7}')
    run(
        capsys,
        "quantize",
        model,
        "--dry-run",
        "--recipe",
        first,
        "--min-elements",
        0,
        "--save-recipe",
        second,
    )
    saved = json.loads(second.read_text())
    assert (saved["mode"], saved["min_elements"]) == ("weight-only", 0)


def test_an_output_is_replaced_only_with_force_and_an_input_never(model, capsys):
    before, output, link, data = model.read_bytes(), *(model.with_name(n) for n in ("out", "link", "x.npy"))
    output.write_text("earlier")
    link.hardlink_to(model) if IS_WINDOWS else link.symlink_to(model)
    np.save(data, np.zeros((2, 8, 8, 3)))
    code, _, err = run(capsys, "quantize", model, "-o", output)
    assert (code, "--force" in err, output.read_text()) == (1, True, "earlier")
    for flags in (["-o", model], ["-o", link], ["--save-recipe", model], ["-o", data, "--data", data]):
        code, _, err = run(capsys, "quantize", model, *flags, "--force")
        assert (code, "never replaced" in err) == (1, True)
    assert run(capsys, "quantize", model, "-o", output, "--force", "--no-verify")[0] == 0
    assert (output.read_bytes()[4:8], model.read_bytes()) == (b"TFL3", before)


@pytest.mark.parametrize(
    "flags",
    [
        ["--mode", "int3"],
        ["--min-elements", "-1"],
        ["--target", "abacus"],
        ["--custom-op", "X"],
        ["--data", ""],
        ["--labels", ""],
        ["-o", "absent/"],
    ],
)
def test_wrong_usage_exits_with_2(flags, model):
    with pytest.raises(SystemExit, match="2"):
        main(["quantize", str(model), *flags])


def test_nothing_to_quantize_is_a_warning(model, capsys):
    code, _, err = run(capsys, "quantize", model, "--min-elements", 10**6, "--no-verify")
    assert (code, err.startswith("warning: Nothing to quantize")) == (0, True)


def test_a_model_that_cannot_run_here_is_exported_unverified_and_its_names_stay_text(tmp_path, capsys):
    graph = Graph()
    result = graph.op("CUSTOM", [graph.dense(graph.input((1, 32)), 32, name="\x1b[31mred\n[b]")], (1, 32))
    graph.operators[-1].custom_code = "Mine"
    path = graph.save(tmp_path / "m.tflite", result)
    code, out, _ = run(capsys, "quantize", path)
    assert (code, "Not verified" in out, "Mine" in out) == (0, True, True)
    for arguments in (["inspect", path], ["quantize", path, "--dry-run"]):
        assert r"\x1b[31mred\n[b]" in run(capsys, *arguments)[1]


def test_garbage_is_a_prominent_warning(model, capsys):
    recipe = model.with_name("r.json")
    recipe.write_text('{"tensors": [{"name": "head/weights", "type": "int8", "range": [-1000, 1000]}]}')
    graph = Graph()
    path = graph.save(model.with_name("d.tflite"), graph.dense(graph.input((1, 32)), 32, name="head/weights"))
    code, _, err = run(capsys, "quantize", path, "--recipe", recipe)
    assert (code, "warning: The result may compute the wrong thing" in err) == (0, True)


def test_a_result_that_is_not_finite_fails_and_keeps_the_earlier_output(tmp_path, capsys):
    graph = Graph()
    rows = graph.constant(np.r_[1.0, np.full(1023, 1e-6)].reshape(1024, 1))  # all but one round to zero
    x = graph.op("ABS", [graph.dense(graph.input((1, 1)), weight=rows, bias=None)], (1, 1024))
    path, output = graph.save(tmp_path / "m.tflite", graph.op("LOG", [x], (1, 1024))), tmp_path / "out"
    output.write_text("earlier")
    code, _, err = run(capsys, "quantize", path, "-o", output, "--force")
    assert (code, err.count("error:"), "NaN or infinity where the original is finite" in err) == (1, 1, True)
    assert (names(tmp_path), output.read_text()) == (["m.tflite", "out"], "earlier")


@posix_only("Windows cannot limit the size of a process's files")
def test_a_full_disk_is_one_message_and_leaves_nothing(model):
    import resource

    output = model.with_name("out")
    output.write_text("earlier")

    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    arguments = [*COMMAND, "quantize", model, "-o", output, "--force", "--no-verify"]
    done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=little_room, check=False)
    assert (done.returncode, done.stderr.startswith("error: Cannot write"), done.stderr.count("\n")) == (
        1,
        True,
        1,
    )
    assert (names(model.parent), output.read_text()) == ([model.name, "out"], "earlier")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_folder_that_cannot_be_written_is_one_message(model, capsys):
    code, _, err = run(capsys, "quantize", model, "-o", "/proc/out.tflite")  # read-only even for root
    assert (code, err.startswith("error: Cannot write /proc/out.tflite")) == (1, True)


@pytest.mark.skipif(IS_WINDOWS or os.getuid() == 0, reason="permission bits stop neither root nor Windows")
def test_a_read_only_folder_is_refused_before_anything_is_written(model, capsys):
    (locked := model.with_name("locked")).mkdir(0o555)
    code, _, err = run(capsys, "quantize", model, "--save-recipe", locked / "r.json")
    assert (code, "read-only" in err, names(model.parent)) == (1, True, ["locked", model.name])


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
@pytest.mark.parametrize(
    ("redirection", "code", "said"),
    [
        (">/dev/full", 1, "error: Cannot print the results: No space left on device.\n"),
        (">&- 2>&-", 0, ""),
    ],
)
def test_results_that_have_nowhere_to_go(model, redirection, code, said):
    arguments = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "quantize", model]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (code, said)
    assert model.with_suffix(".dynamic.tflite").exists()


@posix_only("making a link takes a privilege on Windows")
def test_a_link_that_leads_nowhere_gives_way_to_the_output(model, capsys):
    (link := model.with_name("loop")).symlink_to("loop")
    assert run(capsys, "quantize", model, "-o", link, "--no-verify")[0] == 0
    assert link.read_bytes()[4:8] == b"TFL3"


def test_samples_and_labels_are_never_replaced(model, capsys, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if IS_WINDOWS else "HOME", str(model.parent))
    np.save(data := model.with_name("x.npy"), np.zeros((2, 8, 8, 3)))
    (labels := model.with_name("l.csv")).write_text("a,b\n0,1\n1,0")
    for flags in (["-o", labels, "--data", data, "--labels", f"{labels}:b"], ["-o", data, "--data=~/x.npy"]):
        assert "never replaced" in run(capsys, "quantize", model, *flags, "--force")[2]
    with pytest.raises(quant.QuantscopeError, match="never replaced"):
        quant.quantize(model, data, data=data, force=True)
    with pytest.raises(quant.QuantscopeError, match="never replaced"):
        quant.tune(model, labels, data=quant.Data(data, labels=labels), min_sqnr=20, force=True)


def test_python_takes_a_column_by_number_and_a_recipe_only_as_an_object(model):
    np.save(data := model.with_name("x.npy"), np.zeros((2, 8, 8, 3)))
    (labels := model.with_name("l.csv")).write_text("0,0\n0,1")
    compared = quant.compare(model, model, data=quant.Data(data, labels=labels, label_column=2), layers=False)
    assert compared["accuracy"]["original"] is not None
    with pytest.raises(TypeError, match="load_recipe"):
        quant.quantize(model, recipe="recipe.json")


@pytest.mark.filterwarnings("default")
def test_a_library_s_warning_reads_like_ours(model, capsys):
    from PIL import Image

    cut_exif = b"Exif\0\0II*\0\x08\0\0\0\x05\0\x12\x01\x03\0"
    Image.new("RGB", (8, 8)).save(photo := model.with_name("a.jpg"), exif=cut_exif)
    code, _, err = run(capsys, "quantize", model, "--data", photo, "--std", 255, "--dry-run")
    assert (code, err.startswith("warning: Corrupt EXIF data")) == (0, True)


def litert_children(process):
    family = psutil.Process(process.pid).children(recursive=True)
    with suppress(psutil.Error, OSError):  # One that is just starting has no command line yet.
        return [member.pid for member in family if "quantscope.quant.runtime.child" in member.cmdline()]


@pytest.mark.parametrize("how", ["ctrl-c", "kill", *(["SIGBREAK"] if IS_WINDOWS else ["SIGTERM", "SIGHUP"])])
def test_stopping_an_export_leaves_the_earlier_output_and_no_child(how, tmp_path):
    path, output = save(loop_model(step=0), tmp_path / "endless.tflite"), tmp_path / "out.tflite"
    output.write_text("earlier")
    arguments = [*COMMAND, "quantize", path, "-o", output, "--force"]

    with start(arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(names(tmp_path)) == 3)  # the draft is there, and verifying it will never end
        (child,) = wait_for(lambda: litert_children(process))
        stop(process, how)
        assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: not is_running(child))
    assert how == "kill" or process.returncode == 130
    assert output.read_text() == "earlier"
    assert [name for name in names(tmp_path) if how != "kill" or name.endswith(".tflite")] == [
        path.name,
        output.name,
    ]


def test_the_command_line_imports_no_qt(model):
    probe = COMMAND[-1].replace(
        "sys.exit(main())", "main(); print({'PySide6', 'pyqtgraph'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", probe, "quantize", model], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("set()\n")


def test_inspect_counts_macs_and_accounts_for_every_byte(model, capsys):
    report = json.loads(run(capsys, "inspect", model, "--json")[1])
    assert report["macs"] == 64 * 48 * (27 + 25 + 48) + 480
    assert report["bytes_by_kind"]["weights"] == 4 * (48 * (27 + 25 + 48 + 10) + 3 * 48 + 10) + 8
    assert sum(report["bytes_by_kind"].values()) == report["size"] == model.stat().st_size
    assert (report["signatures"][0]["inputs"], report["min_runtime_version"]) == ({"image": 0}, "1.6.0")


@pytest.mark.parametrize("flags", [["--integer-only"], ["--io-type", "int8"]])
def test_integer_flags_without_an_integer_mode_are_refused(flags, model, capsys):
    code, _, err = run(capsys, "quantize", model, *flags)
    assert (code, "--mode int8" in err, names(model.parent)) == (1, True, [model.name])
