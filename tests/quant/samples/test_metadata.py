import numpy as np
import pytest
from PIL import Image

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.preview import preview
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.files import read_model
from quantscope.schema.model import MODEL_METADATA, Metadata
from quantscope.schema.sources import InMemory, read_all
from quantscope.schema.tflite.model_metadata import read_model_metadata
from support.shared import corpus_model


@pytest.mark.parametrize(
    ("name", "bounds"), [("mobilenet_v1_025_224", (-1, 1)), ("mobilenet_v1_025_224_uint8", (-1, 127 / 128))]
)
def test_metadata_scales_pixels_and_names_classes(tmp_path, name, bounds):
    model = read_model(corpus_model(name))
    for label in ("goldfish", "Great_White_Shark"):
        (tmp_path / label).mkdir()
        Image.new("RGB", (5, 5), (0, 0, 255)).save(tmp_path / label / "a.png")
    samples = open_samples(model, DataRequest((DataPath(tmp_path),)))
    assert sorted(sample.label for sample in samples) == [2, 3]
    assert samples.parts[0].scalings[0].mean == ((128,) if "uint8" in name else (127.5,))
    shown = preview(model, samples)[1]
    assert (shown.label, shown.inputs[0].bounds) == ("goldfish", bounds)
    assert shown.inputs[0].picture[0, 0].tolist() == [0, 0, 255]
    (values,) = next(iter(synthetic_samples(model))).inputs
    assert (np.min(values), np.max(values)) == pytest.approx(bounds, abs=0.01)


def test_metadata_reads_as_text_and_a_damaged_one_as_none():
    model = read_model(corpus_model("mobilenet_v1_025_224"))
    assert "Normalisation: mean 127.5; std 127.5" in read_model_metadata(model).as_text()
    model.metadata = [
        Metadata(MODEL_METADATA, InMemory(read_all(model.metadata_named(MODEL_METADATA))[:200]))
    ]
    assert read_model_metadata(model) is None
