"""Quantizes built models the way a user's call does, and reads the result back with LiteRT's bindings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.output import write_pieces
from support import bindings, litert

PLAIN = {"weight_range": "minmax", "activation_range": "minmax", "rounding": "nearest"}


def save_samples(path, samples, **more):
    """`samples` as `litert.random_inputs` gives them."""
    np.savez(path, *(np.stack(column) for column in zip(*samples, strict=True)), **more)
    return path


class Subject:
    """A model file, opened once, with or without calibration samples."""

    def __init__(self, path, folder=None, samples=None):
        self.path, self.folder, self.samples = Path(path), folder or Path(path).parent, samples
        self.model = read_model(self.path)
        self.statistics = Statistics(self.model)
        self.calibration, self._count = None, 0
        if samples is not None:
            data = DataPath(save_samples(self.folder / f"{self.path.stem}.npz", samples))
            self.calibration = Calibration(self.statistics, open_samples(self.model, DataRequest((data,))))

    @classmethod
    def calibrated(cls, path, folder=None, count=32):
        return cls(path, folder, litert.random_inputs(path, count, seed=1))

    def tensor(self, name):
        return next(tensor for tensor in self.model.tensors() if tensor.name == name)

    def quantize(self, recipe=None, **options):
        """Ranges are min-max and rounding is to nearest unless the options say otherwise."""
        preview = make_preview(
            self.statistics, recipe or Recipe(**PLAIN | options), calibration=self.calibration
        )
        self._count += 1
        path = self.folder / f"{self.path.stem}.{self._count}.tflite"
        write_pieces(preview.pieces, path, flush=False)
        assert path.stat().st_size == preview.size
        return Result(self, preview, path)


@dataclass
class Stored:
    dtype: DType
    values: np.ndarray | None
    scale: np.ndarray | None
    zero_point: np.ndarray | None
    axis: int


@dataclass
class Result:
    subject: Subject
    preview: Preview
    path: Path

    @property
    def operators(self):
        return bindings.operator_versions(self.path)

    @property
    def kinds(self):
        return [kind for kind, _ in self.operators]

    @property
    def warnings(self):
        return " ".join(self.preview.warnings)

    def decibels(self, samples=None):
        return litert.worst_decibels(self.subject.path, self.path, samples or self.subject.samples)

    def reason(self, name):
        return self.preview.plan.of_tensor(self.subject.tensor(name)).reason

    def stored(self, name):
        model = bindings.unpack(self.path)
        tensor = next(t for graph in model.subgraphs for t in graph.tensors if t.name == name.encode())
        dtype, data, parameters = DType(tensor.type), model.buffers[tensor.buffer].data, tensor.quantization
        if data is not None and dtype.bits >= 8:
            data = data.view(dtype.numpy).reshape(tensor.shape)
        if parameters is None:
            return Stored(dtype, data, None, None, 0)
        return Stored(dtype, data, parameters.scale, parameters.zeroPoint, parameters.quantizedDimension)

    def metadata(self, name):
        return dict(bindings.content(self.path)["model"]["metadata"] or ()).get(name.encode())


def round_away(values):
    """TFLite's rounding, written differently from the product's."""
    values = np.asarray(values, np.float64)
    return np.sign(values) * np.floor(np.abs(values) + 0.5)
