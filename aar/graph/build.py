"""Makes float32 nodes, working out their shapes."""

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Input, Node, Op, Tensor


def window(steps: int, channels: int) -> Node:
    """The input: int16 counts."""
    return Node(Input(), (), Tensor(steps, channels, "int16"), "window")


def apply(op: Op, *inputs: Node, name: str = "") -> Node:
    """`op` on `inputs`. The raw window becomes float32 first, unless the operator reads counts."""
    if not op.reads_counts:
        inputs = tuple(map(as_float, inputs))
    name = name or type(op).__name__.lower()
    rows, channels = op.output_shape(*(node.tensor for node in inputs))
    if rows < 1 or channels < 1:
        raise ModelError(f"the window is too short for layer {name}, which gets {inputs[0].tensor.rows} steps")
    return Node(op, inputs, Tensor(rows, channels), name)


def as_float(node: Node) -> Node:
    return node if node.tensor.is_float else apply(ops.Convert.plain(node.tensor.channels), node, name=node.name)


def reshape(node: Node, rows: int, name: str = "reshape") -> Node:
    if node.tensor.rows == rows:
        return node
    return Node(ops.Reshape(), (as_float(node),), Tensor(rows, node.tensor.size // rows), name)


def dense(node: Node, weights: Array, bias: Array | None = None, name: str = "dense") -> Node:
    """`weights`, [outputs, inputs], on each row."""
    bias = np.zeros(len(weights)) if bias is None else bias
    return apply(ops.Conv(weights[:, None].astype(np.float32), bias.astype(np.float32)), node, name=name)
