"""Rules for the operators that only move values. Each docstring is a row of the manual's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.graph.frontend import layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View, require_size
from aar_export.imported.tflite.layer import FileLayer, Value, format_of, same_format


def reshape(layer: FileLayer) -> Value:
    """Also EXPAND_DIMS and SQUEEZE. The batch is 1."""
    shape: Sequence[int] = layer.operator.output.shape
    if layer.operator.kind == "RESHAPE" and layer.has(1) and not layer.is_int8:
        shape = layer.integers(1)  # TFLite Micro, which an int8 file must match, takes the stated shape instead

    def reshaped(x: Array) -> Array:
        if layer.operator.kind == "EXPAND_DIMS":
            return np.expand_dims(x, layer.integers(1))
        if layer.operator.kind == "SQUEEZE":
            axes = getattr(layer.options, "squeezeDims", None)
            return x.squeeze(tuple(axes) if axes is not None and len(axes) else None)
        fits = -1 in shape or np.prod(shape) == x.size
        require(fits, "its size is not fixed; give the model's Input a batch_size of 1")
        return x.reshape(shape)

    return layer.moved(reshaped)


def transpose(layer: FileLayer) -> Value:
    return layer.moved(lambda x: x.transpose(layer.integers(1)))


def strided_slice(layer: FileLayer) -> Value:
    options = layer.options
    index: list[Any] = []
    for axis, (begin, end, step) in enumerate(zip(*map(layer.integers, (1, 2, 3)), strict=True)):
        bit = 1 << axis
        if options.ellipsisMask & bit:
            index.append(...)
        elif options.newAxisMask & bit:
            index.append(None)
        elif options.shrinkAxisMask & bit:
            index.append(begin)
        else:
            stop = None if options.endMask & bit else end + begin * options.offset
            index.append(slice(None if options.beginMask & bit else begin, stop, step))
    return layer.moved(lambda x: x[tuple(index)])


def slice_(layer: FileLayer) -> Value:
    bounds = zip(layer.integers(1), layer.integers(2), strict=True)
    return layer.moved(lambda x: x[tuple(slice(first, None if size < 0 else first + size) for first, size in bounds)])


def gather(layer: FileLayer) -> Value:
    """With constant indices."""
    require(not layer.options.batchDims, "it must have no batch dimensions")
    require_size((layer.constant(1).size, *np.delete(layer.operand().shape, layer.options.axis)))
    return layer.moved(lambda x: x.take(layer.constant(1), layer.options.axis))


def reverse_v2(layer: FileLayer) -> Value:
    return layer.moved(lambda x: np.flip(x, tuple(layer.integers(1))))


def pad(layer: FileLayer) -> Value:
    """With zeros. Before a convolution it costs nothing."""
    require_size(layer.view().shape + layer.constant(1).sum(axis=1))
    return layer.view().moved(lambda x: np.pad(x, layer.constant(1)))


def split(layer: FileLayer) -> list[Value]:
    (axis,), count = layer.integers(0), len(layer.operator.outputs)
    return [layer.moved(lambda x, i=i: np.split(x, count, axis)[i], 1) for i in range(count)]  # type: ignore[misc]


def split_v(layer: FileLayer) -> list[Value]:
    (axis,), sizes = layer.integers(2), layer.constant(1)
    ends = np.cumsum(np.where(sizes < 0, layer.operand().shape[axis] - sizes[sizes >= 0].sum(), sizes))
    return [layer.moved(lambda x, i=i: np.split(x, ends, axis)[i]) for i in range(len(sizes))]  # type: ignore[misc]


def unpack(layer: FileLayer) -> list[Value]:
    count, axis = len(layer.operator.outputs), layer.options.axis
    return [layer.moved(lambda x, i=i: x.take(i, axis)) for i in range(count)]  # type: ignore[misc]


def concatenation(layer: FileLayer) -> Value:
    """In int8, all inputs have the result's scale and zero point. A constant input is all zeros."""
    require(not layer.options.fusedActivationFunction, "it must have no activation")
    return _joined(layer, [layer.operand(i) for i in range(len(layer.operator.inputs))])


def pack(layer: FileLayer) -> Value:
    """As CONCATENATION."""
    parts = [layer.moved(lambda x: np.expand_dims(x, layer.options.axis), i) for i in range(len(layer.operator.inputs))]
    return _joined(layer, parts)


def _joined(layer: FileLayer, parts: list[Value]) -> Value:
    if not any(isinstance(part, View) for part in parts):
        require_size([sum(np.size(part) for part in parts if not isinstance(part, View))])
        return np.concatenate([part for part in parts if not isinstance(part, View)], layer.options.axis)
    if layer.is_int8:
        alike = all(same_format(format_of(layer.argument(i)), layer.result) for i in range(len(parts)))
        require(alike, "it must not rescale its inputs")
        parts = [part if isinstance(part, View) else part.astype(int) - layer.result.zero_point for part in parts]
    return layers.concatenate(parts, layer.options.axis)


def shape(layer: FileLayer) -> Array:
    """Also FILL and REDUCE_PROD, which work out sizes and constants as the file is read."""
    match layer.operator.kind:
        case "FILL":
            require_size(layer.integers(0))
            return np.full(layer.integers(0), layer.constant(1))
        case "REDUCE_PROD":
            return np.asarray(layer.constant(0).prod(tuple(layer.integers(1)), keepdims=layer.options.keepDims))
    return np.array(layer.operand().shape)


RULES = (
    reshape,
    transpose,
    strided_slice,
    slice_,
    gather,
    reverse_v2,
    pad,
    split,
    split_v,
    unpack,
    concatenation,
    pack,
    shape,
)
