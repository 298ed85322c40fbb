"""Leaky ReLU and ELU."""

import numpy as np

from aar.arithmetic import LOG2_E
from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx.builder import OnnxBuilder, Rules
from aar_export.onnx.ordered import ONE, exp2


def _elu(net: OnnxBuilder, node: Node, op: ops.Elu, x: str) -> str:
    if not net.ordered:
        return net.op("Elu", x, alpha=float(op.alpha))
    negative = net.op("Mul", net.op("Sub", exp2(net, net.op("Mul", x, LOG2_E)), ONE), np.float32(op.alpha))
    return net.op("Where", net.op("Greater", x, np.float32(0)), x, negative)


RULES: Rules = {ops.Elu: _elu, ops.LeakyRelu: lambda net, node, op, x: net.op("PRelu", x, op.slopes)}
