"""Copies of values in another order."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.gather import ZERO
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import CHANNELS, as_float, pad, reshape


def _gather(net: TfliteBuilder, node: Node, op: ops.Gather, x: Value) -> Value:
    """TFLite Micro's GATHER takes no int16."""
    places, size = op.places(node.source).ravel(), node.source.size
    flat = reshape(net, as_float(net, x) if x.dtype == "int16" else x, image(1, size))
    flat = pad(net, flat, {CHANNELS: (0, int((places == ZERO).any()))})
    indices = (places % (size + 1)).astype(np.int32)
    y = net.op("GATHER", flat, indices, shape=image(1, len(places)), options=schema.GatherOptionsT(CHANNELS))
    y = reshape(net, y, image(node.tensor.rows, node.tensor.channels))
    return net.op("CAST", y, like=x) if x.dtype == "int16" else y


RULES: Rules = {ops.Gather: _gather}
