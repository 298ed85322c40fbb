"""Collects ONNX nodes and constants."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from aar.arrays import Array
from aar.graph.core import Node, Op

# The name of a value in the graph, or a constant.
Value: TypeAlias = str | Array | np.generic

# Called with the builder, the node, its operator and the names of its inputs; returns the name of its result.
Rule: TypeAlias = Callable[..., str]
Rules: TypeAlias = dict[type[Op], Rule]


def single(kind: str, **attributes: object) -> Rule:
    """The rule of an operator that ONNX has too."""
    return lambda net, node, op, *inputs: net.op(kind, *inputs, **attributes)


def by_precision(plain: Rule, ordered: Rule | None = None, integer: Rule | None = None) -> Rule:
    """One rule from up to three: for a float model, for float32 in a quantised model, and for integers."""

    def rule(net: "OnnxBuilder", node: Node, *arguments: object) -> str:
        exact = integer if not node.source.is_float else ordered if net.ordered else None
        return (exact or plain)(net, node, *arguments)

    return rule


def element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def int64(*values: int) -> Array:
    return np.array(values, np.int64)


class OnnxBuilder:
    """Every tensor is [batch, rows, channels]. Equal constants, and equal nodes, are stored once."""

    def __init__(self, ordered: bool = True) -> None:
        self.ordered = ordered  # whether float32 arithmetic keeps the reference's order, as `ordered.py` explains
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.layer = ""  # names the nodes that follow
        self._names: dict[object, str] = {}

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        names = [self.name(value) for value in inputs]
        key = repr((kind, names, attributes))
        if key not in self._names:
            self._names[key] = name = f"{self.layer}/{len(self.nodes)}"
            self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return self._names[key]

    def name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self._names:
            self._names[key] = name = f"constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return self._names[key]

    def cast(self, x: Value, dtype: str) -> str:
        return self.op("Cast", x, to=element_type(dtype))

    def reshape(self, x: Value, *shape: int) -> str:
        """`shape` leaves out the batch."""
        return self.op("Reshape", x, int64(0, *shape))

    def transpose(self, x: Value) -> str:
        return self.op("Transpose", x, perm=[0, 2, 1])

    def slice(self, x: Value, axis: int, first: int, count: int) -> str:
        return self.op("Slice", x, int64(first), int64(first + count), int64(axis))

    def pad_rows(self, x: str, padding: tuple[int, int], fill: Array) -> str:
        return self.op("Pad", x, int64(*padding), fill, int64(1)) if any(padding) else x

    def take(self, x: str, places: Array, fill: Array) -> str:
        """Rows by their number; -1 takes a row of `fill`."""
        return self.op("Gather", self.pad_rows(x, (0, int((places < 0).any())), fill), places.astype(np.int32), axis=1)

    def split_rows(self, x: str, rows: int) -> list[str]:
        names = [f"{self.layer}/{len(self.nodes)}.{row}" for row in range(rows)]
        self.nodes.append(helper.make_node("Split", [x], names, axis=1, num_outputs=rows))
        return names

    def reduce(self, kind: str, x: Value, axis: int, keep: bool = True) -> str:
        return self.op(f"Reduce{kind}", x, int64(axis), keepdims=int(keep))

    def windows(self, x: Value, rows: int, size: int, stride: int, dilation: int = 1) -> str:
        """Sliding windows over time: [batch, rows, size, channels]."""
        starts = self.op("Range", np.int64(0), np.int64(rows * stride), np.int64(stride))
        steps = self.op("Add", self.op("Unsqueeze", starts, int64(1)), np.arange(size, dtype=np.int64) * dilation)
        return self.op("Gather", x, steps, axis=1)
