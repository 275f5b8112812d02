"""A comparison's layers as Model Explorer's node data, to be laid over the original's graph."""

import json
from pathlib import Path
from typing import Any

from quantscope.quant.comparison.comparison import Comparison
from quantscope.schema.output import write_text

_LIMIT_DB = 200  # JSON has no infinity, which is the figure of an exact layer.
# Inclusive upper bounds. A layer above the last keeps its usual colour.
_BANDS = (
    (10, "#b3261e", "white"),
    (20, "#e08a00", "black"),
    (30, "#f7dc8f", "black"),
    (40, "#cfe5f5", "black"),
)


def node_data(comparison: Comparison) -> dict[str, Any]:
    """Nodes go by their outputs' names. Of layers that share a name, the worst stands."""
    results: dict[str, float] = {}
    for layer in comparison.layers:
        if layer.own_sqnr_db is not None:
            value = round(max(-_LIMIT_DB, min(_LIMIT_DB, layer.own_sqnr_db)), 2)
            results[layer.name] = min(value, results.get(layer.name, value))
    return {
        "name": "Own signal to noise (dB)",
        "results": {name: {"value": value} for name, value in results.items()},
        "thresholds": [{"value": most, "bgColor": fill, "textColor": ink} for most, fill, ink in _BANDS],
        "hideAggregatedStats": ["sum", "avg"],  # They mean nothing for decibels.
    }


def write_node_data(comparison: Comparison, path: Path, *, replace: bool) -> None:
    write_text(path, json.dumps(node_data(comparison), indent=2, allow_nan=False) + "\n", replace=replace)
