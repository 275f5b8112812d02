"""The terminal, Python and the window share these functions, and so their checks and warnings."""

import json
import pkgutil

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from quantscope.quant.pipeline.compare import compare_models
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.tune import tune_model
from quantscope.quant.recipe.recipe import NeedsSamples
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.tuning.goal import Goal
from support import litert
from support.builder import Graph, save, small_cnn
from support.quantizing import Subject, save_samples


@pytest.fixture
def cnn(tmp_path):
    return save(small_cnn(), tmp_path / "m.tflite")


def test_samples_without_a_label_count_for_no_class(cnn, tmp_path):
    labelled, bare = (litert.random_inputs(cnn, 24, seed) for seed in (1, 2))
    truth = litert.run(cnn, labelled)[0].reshape(24, -1).argmax(axis=1)
    assert truth.all()  # or class 0 would be right by luck
    paths = [save_samples(tmp_path / "a.npz", labelled, y=truth), save_samples(tmp_path / "b.npz", bare)]
    report = quant.tune(cnn, data=quant.Data(paths), max_size="1MB", recipe=quant.Recipe())
    assert {point["accuracy"]["original"] for point in report["points"]} == {1}


@pytest.mark.parametrize("size", ["1MB", "1kB"])
def test_python_and_the_terminal_warn_alike_of_the_data(size, cnn, tmp_path, capsys):
    samples = litert.random_inputs(cnn, 16)
    samples[3][0][0, 0, 0, 0] = np.nan
    data = save_samples(tmp_path / "a.npz", samples)
    report = quant.tune(cnn, data=data, max_size=size, recipe=quant.Recipe())
    main(
        ["tune", str(cnn), "--data", str(data), "--max-size", size, "--mode", "dynamic", "--json", "--force"]
    )
    printed = capsys.readouterr()
    assert "Calibration leaves out 1 sample with NaN." in report["warnings"]
    assert json.loads(printed.out)["warnings"] == report["warnings"]
    assert printed.err.splitlines() == [f"warning: {warning}" for warning in report["warnings"]]


def test_a_name_does_not_bring_advice_about_the_threshold(tmp_path):
    graph = Graph()
    result = graph.op("CUSTOM", [graph.input((1, 64)), graph.weight(64, 64)], (1, 64))
    graph.operators[-1].custom_code = "soft_threshold"
    dense = graph.dense(result, weight=graph.operators[-1].inputs[1])
    (warning, *_) = Subject(graph.save(tmp_path / "m.tflite", dense)).quantize().preview.warnings
    assert "the custom operator soft_threshold reads it" in warning
    assert "--min-elements" not in warning


def test_overlap_with_calibration_is_known_by_content(cnn, tmp_path, worker):
    subject = Subject.calibrated(cnn)
    mixed = save_samples(tmp_path / "copy.npz", subject.samples[:5] + litert.random_inputs(cnn, 7, seed=9))
    samples = open_samples(subject.model, DataRequest((DataPath(mixed),)))
    result, evidence = subject.quantize().preview.result.model, Evidence(subject.calibration, samples)
    compared = compare_models(subject.statistics, result, worker, evidence, layers=False)
    tuned = tune_model(subject.statistics, evidence, Goal(10**6), quant.Recipe(), picks_mode=False)
    warning = "Left out, since they also calibrated the file: 5 samples."
    assert (compared.samples, warning in compared.warnings) == (7, True)
    assert (tuned.final.samples, warning in tuned.warnings) == (7, True)


@pytest.mark.parametrize("options", [{"mode": "int8"}, {"rounding": "compensated"}])
def test_what_samples_would_mend_is_a_kind_of_error(options, cnn):
    with pytest.raises(NeedsSamples):
        quant.quantize(cnn, recipe=quant.Recipe(**options))


def test_no_folder_hides_a_public_name():
    # Importing a subpackage binds its name in the package, over any function of that name.
    assert not {module.name for module in pkgutil.iter_modules(quant.__path__)} & set(quant.__all__)
