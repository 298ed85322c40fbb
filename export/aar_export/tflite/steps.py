"""The TFLite Micro operators that layers are made of, with their options and the shapes of their results."""

from collections.abc import Callable, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Tensor
from aar.graph.ops.planar import Sliding
from aar_export.tflite.builder import FLOAT, Format, Operand, Shape, TfliteBuilder, Value, image, int32

HEIGHT, ROWS, CHANNELS = 1, 2, 3

# TFLite Micro's CONCATENATION takes no more.
MAX_JOINED = 10


def arithmetic(net: TfliteBuilder, kind: str, x: Value, y: Operand) -> Value:
    """ADD, SUB, MUL or DIV of float32."""
    options = getattr(schema, f"{kind.title()}OptionsT")()
    return net.op(kind, x, y, shape=np.broadcast_shapes(x.shape, y.shape), options=options)


def reshape(net: TfliteBuilder, x: Value, shape: Shape) -> Value:
    return net.op("RESHAPE", x, int32(*shape), shape=shape)


def transpose(net: TfliteBuilder, x: Value) -> Value:
    if 1 in (x.rows, x.channels):
        return reshape(net, x, image(x.channels, x.rows))
    return net.op("TRANSPOSE", x, int32(0, 1, CHANNELS, ROWS), shape=image(x.channels, x.rows))


def cut(net: TfliteBuilder, x: Value, axis: int, first: int, count: int) -> Value:
    """Up to `count` rows or channels, from `first` on."""
    shape = _resized(x.shape, axis, min(count, x.shape[axis] - first))
    if shape == x.shape:
        return x
    return net.op("SLICE", x, int32(*_resized((0, 0, 0, 0), axis, first)), int32(*shape), shape=shape)


def join(net: TfliteBuilder, parts: Sequence[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > MAX_JOINED:
        groups = [join(net, parts[i : i + MAX_JOINED], axis) for i in range(0, len(parts), MAX_JOINED)]
        return join(net, groups, axis)
    shape = _resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return net.op("CONCATENATION", *parts, shape=shape, options=schema.ConcatenationOptionsT(axis))


def pad(net: TfliteBuilder, x: Value, amounts: dict[int, tuple[int, int]], fill: float | None = None) -> Value:
    """By axis, with real zero or else with the float `fill`."""
    table = np.array([amounts.get(axis, (0, 0)) for axis in range(len(x.shape))], np.int32)
    if not table.any():
        return x
    shape = tuple(map(int, x.shape + table.sum(axis=1)))
    return (
        net.op("PAD", x, table, shape=shape)
        if fill is None
        else net.op("PADV2", x, table, np.float32(fill), shape=shape)
    )


def own_padding(x: Value, height: Sliding, width: Sliding) -> int | None:
    """The kind of padding by which a convolution or a pooling would pad `x` like this, if there is one."""
    if not any(height.padding + width.padding):
        return int(schema.Padding.VALID)
    axes = zip((height, width), x.shape[HEIGHT:], strict=False)
    same = all(np.array_equal(axis.steps(length), axis.same(length).steps(length)) for axis, length in axes)
    return int(schema.Padding.SAME) if same else None


def slid(x: Value, height: Sliding, width: Sliding, channels: int) -> Shape:
    return 1, height.count(x.shape[HEIGHT]), width.count(x.shape[ROWS]), channels


def total(net: TfliteBuilder, x: Value, axis: int) -> Value:
    return net.op("SUM", x, int32(axis), shape=_resized(x.shape, axis, 1), options=schema.ReducerOptionsT(True))


def dot_rows(net: TfliteBuilder, x: Value, y: Value) -> Value:
    """x @ y.T. For any other order, TFLite Micro keeps a transposed copy in the arena for good."""
    return net.op("BATCH_MATMUL", x, y, shape=image(x.rows, y.rows), options=schema.BatchMatMulOptionsT(adjY=True))


def softmax(net: TfliteBuilder, x: Value, factor: float = 1.0) -> Value:
    """Of `factor` times each float32 row."""
    return net.op("SOFTMAX", x, options=schema.SoftmaxOptionsT(factor))


def as_float(net: TfliteBuilder, x: Value) -> Value:
    """The stored values, with no scale or zero point applied."""
    return x if x.dtype == "float32" else net.op("CAST", x, like=FLOAT)


def round_to(net: TfliteBuilder, x: Value, result: Tensor) -> Value:
    """The reference's rounding, half to even. QUANTIZE would round half away from zero."""
    x = net.op("ROUND", x)
    if result.zero_point:
        x = arithmetic(net, "ADD", x, np.float32(result.zero_point))
    limits = np.iinfo(result.dtype)
    return net.op("CAST", bound(net, bound(net, x, "MAXIMUM", limits.min), "MINIMUM", limits.max), like=result)


def bound(net: TfliteBuilder, x: Value, kind: str, limit: float) -> Value:
    """MAXIMUM or MINIMUM with a stored value."""
    return net.op(kind, x, stored_constant(net, np.array(limit, x.dtype), x))


def stored_constant(net: TfliteBuilder, values: Array, like: Format) -> Value:
    scales = None if like.dtype == "float32" else np.array([like.scale], np.float32)
    return net.constant(values, scales, like.zero_point)


def in_blocks(net: TfliteBuilder, x: Value, rows: int, layer: Callable[[Value], Value]) -> Value:
    rows = max(rows, 1)
    return join(net, [layer(cut(net, x, ROWS, first, rows)) for first in range(0, x.rows, rows)], ROWS)


def squared_lengths(net: TfliteBuilder, x: Value) -> Value:
    return total(net, arithmetic(net, "MUL", x, x), CHANNELS)


def unit_rows(net: TfliteBuilder, x: Value, epsilon: float) -> Value:
    return arithmetic(net, "DIV", x, bound(net, net.op("SQRT", squared_lengths(net, x)), "MAXIMUM", epsilon))


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])
