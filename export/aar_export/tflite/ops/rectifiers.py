"""Leaky ReLU and ELU."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar_export.tflite.builder import Rules, TfliteBuilder, Value


def _elu(net: TfliteBuilder, node: Node, op: ops.Elu, x: Value) -> Value:
    y = net.op("ELU", x)
    return y if op.alpha == 1 else net.op("PRELU", y, np.full(1, op.alpha, np.float32))


RULES: Rules = {ops.Elu: _elu, ops.LeakyRelu: lambda net, node, op, x: net.op("PRELU", x, op.slopes)}
