"""The command and the Python that repeat an export."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from quantscope import quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT
from quantscope.quant.cli.main import main
from quantscope.quant.cli.reproduce import CommandTooLong, Invocation
from quantscope.quant.cli.shells import SHELLS
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import EvidenceRequest
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.pipeline.quantize import deliver
from quantscope.quant.recipe.opening import open_recipe
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support import litert
from support.builder import Graph
from support.quantizing import save_samples

AWKWARD = 'it\'s "a" $HOME `x` %PATH% !x! ^&|<>;\\ \u2019\u201cé'
WORDS = [
    AWKWARD,
    "",
    "a b\\",
    "C:\\My Models\\a.tflite",
    "C:\\100%\\a",
    "-1.5",
    "1,2",
    "=a",
    "~",
    "@a",
    "0x10",
]
ECHO = [sys.executable, "-I", "-S", "-c", "import json,sys;print(json.dumps(sys.argv[1:]))"]


def as_windows_reads(line):
    """cmd.exe's carets and quotes, and then the C runtime's backslashes and quotes."""
    passed, is_quoted, characters = "", False, iter(line)
    for character in characters:
        assert character != "%" and (is_quoted or character not in "&|<>")
        is_quoted ^= character == '"'
        passed += next(characters) if character == "^" and not is_quoted else character
    words = re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', passed)
    return [bare or re.sub(r'(\\+)("|$)', lambda m: m[1][: len(m[1]) // 2] + m[2], q) for q, bare in words]


def plain(recipe=None, data=None, evaluation=None):
    return Invocation(Path("m"), None, Path("o"), recipe or quant.Recipe(), data, evaluation, INFERRED)


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_a_posix_shell_passes_every_word_on_as_it_is():
    words = [*WORDS, "two\nlines"] + ["caf\udce9"] * (sys.platform == "linux")
    line = SHELLS["posix"].join([*ECHO, *words])
    assert json.loads(subprocess.check_output(["sh", "-c", line.encode().decode()])) == words


@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
def test_powershell_passes_every_word_on_as_it_is():
    line = "& " + SHELLS["powershell"].join([*ECHO, *WORDS])
    assert json.loads(subprocess.check_output(["pwsh", "-NoProfile", "-Command", line])) == WORDS


def test_cmd_passes_every_word_on_as_it_is():
    if sys.platform == "win32":
        # Wine's cmd.exe takes the carets out before it looks for variables, and Windows's does so after.
        words = [word.replace("%PATH%", "%PATH") for word in WORDS] if "WINEPREFIX" in os.environ else WORDS
        assert json.loads(subprocess.check_output(SHELLS["cmd"].join([*ECHO, *words]), shell=True)) == words
    assert as_windows_reads(SHELLS["cmd"].join(WORDS)) == WORDS


@pytest.mark.parametrize("shell", ["cmd", "powershell"])
def test_on_windows_the_rules_need_no_quote_that_the_shells_disagree_on(shell):
    recipe = quant.Recipe(tensors=[quant.TensorRule(name=AWKWARD + "\\", type="float32")])
    line = plain(recipe).command(shell)
    assert line.count('"') == 2 and not set(line) & set("$`%!^&|<>")
    assert open_recipe(as_windows_reads(line)[-1]).recipe == recipe


def test_both_write_the_bytes_of_the_export(tmp_path, capsys):
    graph, folder = Graph(), tmp_path / "it's 100% $é"
    folder.mkdir()
    hidden = graph.dense(graph.input((1, 32)), 32, name=AWKWARD)
    path = graph.save(folder / "m.tflite", graph.dense(hidden, 4))
    first, second = (
        save_samples(folder / f"{n}=.npz", litert.random_inputs(path, 16, seed=n)) for n in (1, 2)
    )
    data = DataRequest((DataPath(first, "serving_default"),), mean=(-0.1,), std=(1 / 3,), limit=12)
    evaluation = replace(data, paths=(DataPath(second),), limit=None)
    request = EvidenceRequest(data, evaluation, TaskRequest(((None, "values"),)))
    rule = quant.TensorRule(name=AWKWARD, range=(-0.1, 1 / 7), reason="by hand")
    recipe = quant.Recipe(mode="int8", io_type="int8", hybrid_scheme="previous", tensors=[rule])
    statistics, output = Statistics(read_model(path)), folder / "out.tflite"
    evidence = request.open(statistics, SILENT)
    preview = make_preview(statistics, recipe, SILENT, evidence.calibration, evidence.task)
    deliver(preview, evidence, Destination(path=folder / "window.tflite", verify=False))
    for_both = replace(evidence, evaluation=evidence.calibration.source)
    assert Invocation.of(preview, for_both, output).evaluation is None
    invocation, exported = (
        Invocation.of(preview, evidence, output),
        (folder / "window.tflite").read_bytes(),
    )
    assert main(shlex.split(invocation.command("posix"))[1:]) == 0
    assert output.read_bytes() == exported and "on 16 samples" in capsys.readouterr().out
    output.unlink()
    exec(invocation.python(), {})
    assert output.read_bytes() == exported


def test_an_option_that_the_mode_ignores_is_not_given_as_a_flag_that_is_refused():
    line = plain(quant.Recipe(io_type="int8", min_elements=0, strip_names=True)).command("posix")
    assert line == (
        "quantscope quantize m -o o --mode dynamic --min-elements 0 --strip-names "
        """--recipe '{"version":1,"io_type":"int8"}'"""
    )


def test_samples_that_are_scaled_differently_are_left_out_and_it_says_so():
    data = DataRequest((DataPath(Path("a")),), std=(255,))
    invocation = plain(data=data, evaluation=DataRequest((DataPath(Path("b")),), std=(127.5,)))
    assert "--eval" not in invocation.command("posix") and "evaluation" in invocation.command_remark
    assert "std=(127.5,)" in invocation.python()


def test_too_many_rules_go_in_a_file():
    invocation = plain(quant.Recipe(operators=[quant.OperatorRule(n, "int4") for n in range(400)]))
    with pytest.raises(CommandTooLong):
        invocation.command("cmd")
    assert as_windows_reads(invocation.command("cmd", Path("r.json")))[-1] == str(Path("r.json").absolute())
