"""Float operators that work on each row alone."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, OUT, ROWS, In, Rules, Step, broadcast, call


def _combine(node: Node, op: ops.Add | ops.Multiply, source: CSource) -> Step:
    accesses, *steps = broadcast(node)
    source.use("aar_rowwise")
    function = f"aar_{type(op).__name__.lower()}"
    return Step(node, call(function, In(0), In(1), OUT, ROWS, node.tensor.channels, *steps), accesses)


def _step(node: Node, source: CSource, function: str, *constants: str | float) -> Step:
    source.use("aar_rowwise")
    return Step(node, call(function, In(0), OUT, ROWS, node.tensor.channels, *constants), BY_ROW)


def _activation(node: Node, op: ops.Activation, source: CSource) -> Step:
    return _step(node, source, f"aar_{op.function}", *([float(op.ceiling or np.inf)] if op.function == "relu" else []))


def _layer_norm(node: Node, op: ops.LayerNorm, source: CSource) -> Step:
    gain_bias = source.array("norm", np.stack([op.gain, op.bias], axis=1))
    return _step(node, source, "aar_layer_norm", gain_bias, float(op.epsilon))


RULES: Rules = {
    ops.Activation: _activation,
    ops.Add: _combine,
    ops.LayerNorm: _layer_norm,
    ops.Multiply: _combine,
    ops.Softmax: lambda node, _, source: _step(node, source, "aar_softmax"),
    ops.UnitNorm: lambda node, op, source: _step(node, source, "aar_unit_norm", float(op.epsilon)),
}
