"""Runs frozen graphs in TensorFlow.

Takes a list of {graph, feeds, fetches, result, transform}. `feeds` is an .npz of samples by tensor name, and
`result` becomes one of the fetched tensors. `transform` first applies TensorFlow's quantize_weights.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.util import _pywrap_transform_graph as transforms


def run(graph, feeds, fetches, result, transform):
    content = Path(graph).read_bytes()
    if transform:
        content = transforms.TransformGraphWithStringInputs(content, b"", b"", b"quantize_weights")
    samples = dict(np.load(feeds))
    rows = [dict(zip(samples, row, strict=True)) for row in zip(*samples.values(), strict=True)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(content), name="")
        outputs = [session.run(fetches, row) for row in rows or [{}]]
    np.savez(result, *(np.stack(column) for column in zip(*outputs, strict=True)))


for job in json.load(sys.stdin):
    run(**job)
