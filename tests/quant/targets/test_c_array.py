import shutil
import subprocess

import numpy as np
import pytest

from quantscope.quant.base.progress import Cancelled, Progress
from quantscope.quant.cli.main import main
from quantscope.quant.targets.c_array import array_name, write_c_array
from quantscope.schema.dtypes import DType
from quantscope.schema.files import lay_out
from support.builder import Graph, per_tensor, save, small_cnn

PROGRAM = """
#include <stdint.h>
#include <stdio.h>
#include "%s"
int main(void) {
  const unsigned char *volatile start = %s;
  fwrite(start, 1, sizeof %s, stdout);
  return (uintptr_t)start %% 16;
}
"""


def compiled_bytes(source, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    program, name = source.with_name("main.c"), array_name(source)
    program.write_text(PROGRAM % (source.with_suffix(".h").name, name, name))
    built = source.with_name("program")
    subprocess.run([compiler, "-Wall", "-Werror", "-trigraphs", program, source, "-o", built], check=True)
    return subprocess.run([built], check=True, capture_output=True).stdout


def quantize(model, *flags):
    return main(["quantize", str(model), "--target", "micro", "--no-verify", *map(str, flags)])


@pytest.mark.parametrize(("name", "compiler"), [("int.c", "gcc"), ("3 my-modèle.cc", "g++")])
def test_the_compiled_array_is_the_model(tmp_path, capsys, name, compiler):
    assert quantize(save(small_cnn(), tmp_path / "net.tflite"), "--c-array", tmp_path / name) == 0
    assert compiled_bytes(tmp_path / name, compiler) == (tmp_path / "net.dynamic.tflite").read_bytes()
    shown = capsys.readouterr().out
    assert "resolver.AddDequantize();" in shown and "Arena: about" in shown


def test_names_from_the_model_stay_text(tmp_path):
    graph = Graph()
    result = graph.op("CUSTOM", [graph.dense(graph.input((1, 300)), 301)], (1, 301))
    graph.operators[-1].custom_code = '*/ "\n#error broken out ??/\udcff\\'
    result.name = graph.operators[-1].custom_code
    model = graph.model(result)
    write_c_array(model, lay_out(model), tmp_path / "net.c")
    assert compiled_bytes(tmp_path / "net.c", "gcc") == save(model, tmp_path / "net.tflite").read_bytes()


def test_the_header_gives_what_it_takes_to_call_an_integer_model(tmp_path):
    graph = Graph()
    x = graph.input((1, 3), DType.UINT8, quantization=per_tensor(1 / 255, 7))
    y = graph.op("QUANTIZE", [x], graph.tensor((1, 3), DType.INT8, quantization=per_tensor(1e-5, -128)))
    write_c_array(model := graph.model(y), lay_out(model), tmp_path / "net.c")
    lines = (
        line.split("//")[0].split(None, 2) for line in (tmp_path / "net.h").read_text("utf-8").splitlines()
    )
    found = {words[1].removeprefix("NET_TFLITE_"): words[2].strip() for words in lines if len(words) == 3}
    assert (found["INPUT_0_TYPE"], found["INPUT_0_SHAPE"]) == ("kTfLiteUInt8", "{1, 3}")
    assert np.float32(found["INPUT_0_SCALE"].removesuffix("f")) == np.float32(1 / 255)
    assert (found["OUTPUT_0_SCALE"], found["OUTPUT_0_ZERO_POINT"]) == ("1e-05f", "(-128)")


@pytest.mark.parametrize("existing", ["net.cc", "net.h"])
def test_an_existing_file_needs_force(tmp_path, capsys, existing):
    model = save(small_cnn(), tmp_path / "net.tflite")
    (tmp_path / existing).write_text("mine")
    assert quantize(model, "--c-array", tmp_path / "net.cc") == 1
    assert "--force" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"net.tflite", existing}
    assert quantize(model, "--c-array", tmp_path / "net.cc", "--force") == 0
    assert "net_tflite" in (tmp_path / existing).read_text()


@pytest.mark.parametrize(
    ("model", "array", "output", "words"),
    [
        ("net.h", "net.c", "out", "never replaced"),
        ("net.tflite", "net.h", "out", "End its name in"),
        ("net.tflite", 'a"b.c', "out", "plainer name"),
        ("net.tflite", "net.c", "net.h", "one file"),
    ],
)
def test_unfit_names_are_refused_before_anything_is_written(tmp_path, capsys, model, array, output, words):
    path = save(small_cnn(), tmp_path / model)
    assert quantize(path, "--c-array", tmp_path / array, "-o", tmp_path / output, "--force") == 1
    assert words in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def test_cancelling_leaves_nothing(tmp_path):
    model = small_cnn()
    with pytest.raises(Cancelled):
        write_c_array(
            model, lay_out(model), tmp_path / "net.c", progress=Progress(lambda *_: None, lambda: True)
        )
    assert not list(tmp_path.iterdir())
