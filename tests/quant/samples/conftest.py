import pytest

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.dtypes import DType
from support.builder import Graph


@pytest.fixture
def load():
    """Opens a path for a model of three classes whose input has `shape`."""

    def load(path, shape, dtype=DType.FLOAT32, quantization=None, **request):
        graph = Graph()
        x = graph.input([abs(n) for n in shape], dtype, shape_signature=shape, quantization=quantization)
        model = graph.model(graph.softmax(graph.dense(graph.reshape(x, 1, x.size), 3)))
        return open_samples(model, DataRequest((DataPath(path),), **request))

    return load
