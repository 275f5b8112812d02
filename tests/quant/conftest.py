import csv

import numpy as np
import pytest
from PIL import Image

from quantscope.quant.runtime.worker import Worker
from support.shared import shared


@pytest.fixture(scope="module")
def worker():
    with Worker() as running:
        yield running


@pytest.fixture
def imagenet():
    """The test photos as pixels, and their classes among 1,001."""
    with shared("corpus/data/imagenet_test_labels.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    folder = shared("corpus/data/imagenet_test")
    pixels = [np.asarray(Image.open(folder / row["file"]).convert("RGB")) for row in rows]
    return np.stack(pixels), np.array([int(row["class_1001"]) for row in rows])
