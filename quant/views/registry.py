"""The viewer of each metric."""

from typing import Any

from quantscope.quant.metrics.boxes import Boxes
from quantscope.quant.metrics.classes import Classes
from quantscope.quant.metrics.embedding import Embedding
from quantscope.quant.metrics.mask import Mask
from quantscope.quant.metrics.metric import Metric
from quantscope.quant.metrics.scores import IdSets, Scores
from quantscope.quant.metrics.signal import Signal
from quantscope.quant.metrics.tokens import Tokens
from quantscope.quant.metrics.values import Values
from quantscope.quant.views.boxes import BoxesViewer
from quantscope.quant.views.classes import ClassesViewer, IdSetsViewer, ScoresViewer
from quantscope.quant.views.embeddings import EmbeddingViewer
from quantscope.quant.views.masks import MaskViewer
from quantscope.quant.views.signals import SignalViewer
from quantscope.quant.views.tokens import TokensViewer
from quantscope.quant.views.values import ValuesViewer
from quantscope.quant.views.viewer import Viewer
from quantscope.schema.model import Model

_VIEWERS: dict[type[Metric], type[Viewer[Any]]] = {
    Boxes: BoxesViewer,
    Classes: ClassesViewer,
    Embedding: EmbeddingViewer,
    IdSets: IdSetsViewer,
    Mask: MaskViewer,
    Scores: ScoresViewer,
    Signal: SignalViewer,
    Tokens: TokensViewer,
    Values: ValuesViewer,
}


def viewer_of(metric: Metric, model: Model, names: tuple[str, ...]) -> Viewer[Any]:
    return _VIEWERS[type(metric)](metric, model, names)
