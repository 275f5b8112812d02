import pytest

from quantscope.quant.measure.worker import Worker


@pytest.fixture(scope="module")
def worker():
    with Worker() as running:
        yield running
