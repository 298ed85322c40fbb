"""Leaky ReLU and ELU."""

from aar.graph import ops
from aar.graph.core import Node
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, OUT, In, Rows, Rules, Step, call


def _leaky_relu(node: Node, op: ops.LeakyRelu, source: CSource) -> Step:
    source.use("aar_rectifiers")
    slopes = source.array("slopes", op.slopes), len(op.slopes)
    return Step(node, call("aar_leaky_relu", In(0), OUT, Rows(node.tensor.channels), *slopes), BY_ROW)


def _elu(node: Node, op: ops.Elu, source: CSource) -> Step:
    source.use("aar_rectifiers")
    return Step(node, call("aar_elu", In(0), OUT, Rows(node.tensor.channels), float(op.alpha)), BY_ROW)


RULES: Rules = {ops.Elu: _elu, ops.LeakyRelu: _leaky_relu}
