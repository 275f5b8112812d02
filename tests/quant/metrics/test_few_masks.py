import numpy as np
import pytest

from quantscope import quant
from support.echoes import echo


@pytest.mark.parametrize(("count", "grade"), [(14, "unknown"), (40, "good")])
def test_a_mask_of_many_classes_needs_more_samples_to_be_good(tmp_path, count, grade):
    scores = np.eye(4, dtype=np.float32)[np.random.default_rng(0).integers(0, 4, (count, 16, 16))]
    shift = np.zeros((16, 16, 4))
    shift[0, :3, 0] = 1.1  # about 1% of the pixels change
    np.save(tmp_path / "x.npy", scores)
    files = (echo(tmp_path / f"{n}.tflite", (1, 16, 16, 4), by) for n, by in enumerate((0, shift)))
    report = quant.compare(*files, data=tmp_path / "x.npy", task="mask", layers=False)
    assert 0.97 < report["task"]["value"] < 0.995 and report["verdict"]["grade"] == grade
