"""Layers on tensors of any rank. With `like`, the model is quantised already and the result takes that format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node, Op, Tensor
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View, apply, require_size, same_format
from aar.graph.ops.gather import ZERO

Operand: TypeAlias = View | Array | float


def as_view(x: Operand) -> View:
    return x if isinstance(x, View) else View.constant(x)


def each(x: View, op: Op, like: Tensor | None = None) -> View:
    """A function of each value."""
    x = x.compact()
    return View(apply(op, x.node, like=like), x.places)


def over(x: View, axis: int, op: Op, like: Tensor | None = None) -> View:
    """An operator on each row, with `axis` as the channels."""
    return x.along(axis, lambda turned, rows: apply(op, turned.matrix(rows), like=like))


def filtered(x: View, rows: int, conv: ops.Conv, like: Tensor | None = None) -> Node:
    """`conv` on `x` cut into `rows`. If the channels are stored in another order, the weights take that order."""
    require(x.places.size == rows * conv.weights.shape[2] * conv.groups, "its weights do not fit its input")
    if conv.groups > 1:
        return apply(conv, x.matrix(rows), like=like)
    node, order = x.shuffled_matrix(rows)
    return apply(replace(conv, weights=np.ascontiguousarray(conv.weights[:, :, order])), node, like=like)


def float_conv(weights: Array, bias: Array | None = None) -> ops.Conv:
    bias = np.zeros(len(weights)) if bias is None else np.broadcast_to(np.ravel(bias), len(weights))
    return ops.Conv(np.asarray(weights, np.float32), np.array(bias, np.float32))


def dense(x: View, layer: ops.Conv, like: Tensor | None = None) -> View:
    """On the last axis. The layer's weights are [outputs, inputs]."""
    require(layer.weights.ndim == 2, "its weights must be a matrix")
    conv = replace(layer, weights=layer.weights[:, None])
    return x.along(-1, lambda turned, rows: filtered(turned, rows, conv, like))


def recurrent(x: View, kind: type[ops.Gru | ops.Lstm], entry: ops.Conv, feedback: ops.Conv, backwards: bool) -> View:
    """From [steps, channels] to each step's hidden state. Weights are [gates * width, inputs], in torch's order."""
    width = feedback.weights.shape[1]
    require(len(entry.weights) == len(feedback.weights) == kind.gates * width, "its weights do not fit each other")
    order = slice(None, None, -1 if backwards else 1)
    gates = dense(x[order], entry).matrix(x.shape[0])
    hidden = apply(kind(replace(feedback, weights=np.ascontiguousarray(feedback.weights[:, None]))), gates)
    return View.of(hidden, (x.shape[0], width))[order]


def summary(x: View, axes: Sequence[int], layer: Callable[[Node], Node]) -> View:
    """`layer` makes one row of all the rows that `axes` make. Those axes stay, with length 1."""
    chosen = x.in_stored_order(x.others(x.others(axes)))
    return x.rebuilt(chosen, x.in_stored_order(x.others(axes)), lambda turned, rows: layer(turned.matrix(rows)))


def mean(x: View, axes: Sequence[int], total: bool = False) -> View:
    def layer(node: Node) -> Node:
        return apply(ops.Mean(np.full(node.tensor.channels, node.tensor.rows if total else 1, np.float32)), node)

    return summary(x, axes, layer)


def largest(x: View, axes: Sequence[int]) -> View:
    return summary(x, axes, lambda node: same_format(ops.MaxPool(node.tensor.rows, node.tensor.rows), node))


def aligned(a: View, b: View) -> tuple[View, Node]:
    """`a` with the shape of both, and `b` stored in its order: with its rows or one, and its channels or one."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    require_size(shape)
    a = a.moved(lambda places: np.broadcast_to(places, shape)).compact()
    long_axes = [axis for axis in a.in_stored_order(range(a.rank)) if shape[axis] > 1]
    if a.node.tensor.rows == 1 and len(long_axes) > 1:
        a = a.stored(long_axes[:1])  # so that a value for each channel is stored once, and not for each step
    places = np.empty((a.node.tensor.rows, a.node.tensor.channels), np.int64)
    places.flat[a.places] = np.broadcast_to(b.places, shape)
    places = places[:1] if (places == places[:1]).all() else places
    places = places[:, :1] if (places == places[:, :1]).all() else places
    return a, View(b.node, places).matrix(len(places))


def larger_first(a: View, b: View) -> tuple[View, View]:
    return (b, a) if a.is_constant or (not b.is_constant and b.places.size > a.places.size) else (a, b)


def _combined(op: ops.Add | ops.Multiply, a: Operand, b: Operand) -> View:
    x, other = aligned(*larger_first(as_view(a), as_view(b)))
    if isinstance(other.op, ops.Constant) and other.tensor.rows == 1:
        values, zeros = other.op.values[0], np.zeros(x.node.tensor.channels, np.float32)
        offset, gain = (zeros - values, zeros + 1) if isinstance(op, ops.Add) else (zeros, zeros + values)
        return each(x, ops.Convert(0, offset, gain))
    return View(apply(op, x.node, other), x.places)


def add(a: Operand, b: Operand) -> View:
    return _combined(ops.Add(), a, b)


def multiply(a: Operand, b: Operand) -> View:
    return _combined(ops.Multiply(), a, b)


def subtract(a: Operand, b: Operand) -> View:
    return add(a, multiply(b, -1.0) if isinstance(b, View) else -b)


def divide(a: Operand, b: Operand) -> View:
    require(not isinstance(b, View) and np.all(b), "the divisor must be a constant other than zero")
    assert not isinstance(b, View)
    return multiply(a, 1 / b)


def batch_norm(
    x: View, axis: int, mean: Array, variance: Array, gain: Array | None, bias: Array | None, *, epsilon: float
) -> View:
    shape = (-1, *[1] * (x.rank - 1 - axis))
    x = multiply(subtract(x, mean.reshape(shape)), 1 / np.sqrt(variance + epsilon).reshape(shape))
    x = x if gain is None else multiply(x, gain.reshape(shape))
    return x if bias is None else add(x, bias.reshape(shape))


def layer_norm(x: View, gain: Array | None, bias: Array | None, epsilon: float) -> View:
    """Over the last axis."""
    ones = np.ones(x.shape[-1], np.float32)
    return over(
        x, -1, ops.LayerNorm(ones * (1 if gain is None else gain), ones * (0 if bias is None else bias), epsilon)
    )


def clip(x: View, low: float, high: float = np.inf) -> View:
    require(low < high and np.isfinite([low, high]).any(), "its limits must be in order, and one must be finite")
    if low == -np.inf:
        return multiply(clip(multiply(x, -1.0), -high), -1.0)
    relu = ops.Activation("relu", float(high - low) if high < np.inf else None)
    return add(each(add(x, -low), relu), low) if low else each(x, relu)


def hard_sigmoid(x: View, slope: float = 1 / 6, centre: float = 0.5) -> View:
    return clip(add(multiply(x, slope), centre), 0, 1)


def leaky_relu(x: View, slopes: Array | float) -> View:
    x, constant = aligned(x, View.constant(slopes))
    require(constant.tensor.rows == 1, "its slopes may differ by channel, and not by step")
    assert isinstance(constant.op, ops.Constant)
    return each(x, ops.LeakyRelu(constant.op.values[0]))


def concatenate(parts: Sequence[Operand], axis: int) -> View:
    """Parts that are constants must be zeros."""
    views = [part for part in parts if isinstance(part, View)]
    require(not any(np.any(part) for part in parts if not isinstance(part, View)), "a constant part must be all zeros")
    if len({view.node for view in views}) > 1:
        views = _in_one_node(views, axis)
    tables = iter(view.places for view in views)
    places = [next(tables) if isinstance(part, View) else np.full(np.shape(part), ZERO) for part in parts]
    return View(views[0].node, np.concatenate(places, axis))


def _in_one_node(views: list[View], axis: int) -> list[View]:
    """Joined row by row, unless it is the rows that are to be joined."""
    row_axes = views[0].row_axes()
    row_axes = [] if axis % views[0].rank in row_axes else row_axes
    require(len({tuple(np.delete(view.shape, axis)) for view in views}) == 1, "its parts do not fit each other")
    views = [view.stored(row_axes) for view in views]
    joined = same_format(ops.Concat(), *(view.node for view in views))
    moved, first = [], 0
    for view in views:
        row, channel = np.divmod(view.places, view.node.tensor.channels)
        moved.append(View(joined, row * joined.tensor.channels + first + channel))
        first += view.node.tensor.channels
    return moved
