"""A tensor of any rank, as a table of places in a node.

Reshaping, transposing, slicing and padding change only the table, by NumPy's own functions, and cost a device nothing.
Values are moved only when an operator needs them in another order than they have.

    node  | a b |      x.T[:, 1:]  is the table  | 2 4 |  which stands for  | c e |
          | c d |                                | 3 5 |                    | d f |
          | e f |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from aar.arrays import Array
from aar.graph import build, ops
from aar.graph.core import Input, Node, Op, Tensor
from aar.graph.frontend.obstacles import require
from aar.graph.ops.gather import ZERO

MAX_VALUES = 1 << 22


def require_size(shape: Sequence[int]) -> None:
    require(0 <= prod(map(int, shape)) <= MAX_VALUES, f"a tensor may have at most {MAX_VALUES:,} values")


def apply(op: Op, *inputs: Node, like: Tensor | None = None) -> Node:
    """`op` on `inputs`: in float32, or if the model is quantised already, with the format of `like`."""
    if like is None:
        node = build.apply(op, *inputs)
    else:
        rows, channels = op.output_shape(*(source.tensor for source in inputs))
        require(rows > 0, "its input is shorter than its filter")
        node = Node(op, inputs, replace(like, rows=rows, channels=channels), type(op).__name__.lower())
    require_size((node.tensor.size,))
    return node


def same_format(op: Op, *inputs: Node) -> Node:
    """For an operator that only selects values. Int8 stays as it is, and the raw window becomes float32."""
    return apply(op, *inputs, like=inputs[0].tensor if inputs[0].tensor.dtype == "int8" else None)


def reshaped(node: Node, rows: int) -> Node:
    if isinstance(node.op, ops.Reshape):
        node = node.inputs[0]
    if node.tensor.dtype != "int8" or node.tensor.rows == rows:
        return build.reshape(node, rows)
    return Node(ops.Reshape(), (node,), replace(node.tensor, rows=rows, channels=node.tensor.size // rows), node.name)


def _arranged(node: Node, places: Array) -> Node:
    """The node that holds the values at `places`, [rows, channels], made by the cheapest operator."""
    source, (rows, channels) = node.tensor, places.shape
    stored = np.arange(source.size).reshape(source.rows, -1)
    if isinstance(node.op, ops.Constant):
        values = np.append(node.op.values, np.array(source.zero_point, source.dtype))[places]
        return Node(ops.Constant(values), (), replace(source, rows=rows, channels=channels), node.name)
    if np.array_equal(places.ravel(), stored.ravel()):
        return reshaped(node, rows)
    if source.dtype != "int8":
        first = int(places[0, 0])
        if np.array_equal(places, stored[:, first : first + channels]):
            return apply(ops.Convert.plain(channels, first), node)
        if np.array_equal(places, stored.T):
            return apply(ops.Transpose(), node)
    gather = ops.Gather.of(places)
    if not np.array_equal(gather.places(source), places):
        gather = ops.Gather.of(places.reshape(1, -1))
    return reshaped(same_format(gather, node), rows)


@dataclass(frozen=True, eq=False)
class View:
    node: Node
    places: Array  # of each value in the flat node, or ZERO; it has the tensor's shape

    def __post_init__(self) -> None:
        require(self.places.size, "a tensor must not be empty")
        require_size(self.shape)

    @classmethod
    def of(cls, node: Node, shape: Sequence[int]) -> "View":
        return cls(node, np.arange(node.tensor.size).reshape(shape))

    @classmethod
    def constant(cls, values: Array | float, like: Tensor | None = None) -> "View":
        values = np.asarray(values, like.dtype if like else np.float32)
        return cls.of(apply(ops.Constant(values.reshape(1, -1)), like=like or Tensor(1, 1)), values.shape)

    @classmethod
    def unknown(cls, shape: Sequence[int], like: Tensor | None = None) -> "View":
        """Stands in for the result of a layer that is refused."""
        return cls.of(Node(Input(), (), replace(like or Tensor(1, 1), rows=1, channels=prod(shape)), "unknown"), shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def rank(self) -> int:
        return self.places.ndim

    @property
    def is_constant(self) -> bool:
        return isinstance(self.node.op, ops.Constant)

    def moved(self, function: Callable[[Array], Array]) -> "View":
        """`function` may only move, drop or repeat values, and add zeros: it is given the places, counted from 1."""
        return View(self.node, np.asarray(function(self.places + 1)) - 1)

    def __getitem__(self, index: object) -> "View":
        return self.moved(lambda places: places[index])  # type: ignore[call-overload]

    def reshape(self, *shape: int) -> "View":
        return View(self.node, self.places.reshape(shape))

    def transpose(self, *axes: int) -> "View":
        return View(self.node, self.places.transpose(axes))

    def swap(self, a: int, b: int) -> "View":
        return View(self.node, self.places.swapaxes(a, b))

    def padded(self, axis: int, before: int, after: int) -> "View":
        require_size((before + self.shape[axis] + after, self.places.size // self.shape[axis]))
        amounts = [(before, after) if one == axis else (0, 0) for one in range(self.rank)]
        return self.moved(lambda places: np.pad(places, amounts))

    def stride(self, axis: int) -> float:
        """How far apart neighbours along `axis` are stored. Infinite if there are none."""
        at: list[int | slice] = list(map(int, np.unravel_index(self.places.argmax(), self.shape)))
        at[axis] = slice(None)
        line = self.places[tuple(at)]
        line = line[line != ZERO]
        return float(np.median(np.abs(np.diff(line)))) if len(line) > 1 else np.inf

    def in_stored_order(self, axes: Sequence[int]) -> list[int]:
        return sorted(axes, key=lambda axis: -self.stride(axis))

    def others(self, axes: Sequence[int]) -> list[int]:
        return [axis for axis in range(self.rank) if axis not in {one % self.rank for one in axes}]

    def matrix(self, rows: int) -> Node:
        """The values in this order, cut into `rows`."""
        return _arranged(self.node, self.places.reshape(rows, -1))

    def shuffled_matrix(self, rows: int) -> tuple[Node, Array]:
        """As `matrix`, with the channels in whichever order saves a copy, and for each the channel that it is here."""
        places = self.places.reshape(rows, -1)
        order = np.argsort(places.max(axis=0), kind="stable")
        return _arranged(self.node, places[:, order]), order

    def rebuilt(
        self, row_axes: Sequence[int], channel_axes: Sequence[int], layer: Callable[["View", int], Node]
    ) -> "View":
        """Apply `layer` to this tensor, turned to the given order of axes, and the number of rows that they make.

        If the result has other rows or channels, the last of the axes that make them takes up the change.
        """
        order = [axis % self.rank for axis in (*row_axes, *channel_axes)]
        turned = self.transpose(*order)
        rows, channels = turned.shape[: len(row_axes)], turned.shape[len(row_axes) :]
        node = layer(turned, prod(rows))
        shape = (*_resized(rows, node.tensor.rows), *_resized(channels, node.tensor.channels))
        return View.of(node, shape).transpose(*np.argsort(order))

    def along(self, axis: int, layer: Callable[["View", int], Node]) -> "View":
        """`rebuilt`, with `axis` as the channels."""
        return self.rebuilt(self.in_stored_order(self.others([axis])), [axis], layer)

    def row_axes(self) -> list[int]:
        """Those that run over the node's rows."""
        strides = {axis: self.stride(axis) for axis in self.in_stored_order(range(self.rank))}
        return [axis for axis, stride in strides.items() if stride and stride % self.node.tensor.channels == 0]

    def stored(self, row_axes: Sequence[int]) -> "View":
        """The same tensor, in a node that holds each of its values once, and has these axes as its rows."""
        return self.rebuilt(row_axes, self.in_stored_order(self.others(row_axes)), View.matrix)

    def compact(self) -> "View":
        """The same tensor, in a node that holds each of its values once."""
        whole = np.array_equal(np.sort(self.places, axis=None), np.arange(self.node.tensor.size))
        return self if whole else self.stored(self.row_axes())


def _resized(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    if size == prod(shape):
        return shape
    return (1,) * len(shape) if size == 1 else (*shape[:-1], size // prod(shape[:-1]))
