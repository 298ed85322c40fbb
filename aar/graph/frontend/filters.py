"""Convolution and pooling of [batch, height, width, channels].

Of height and width, the one that is stored outermost becomes the rows: it is time, where the window's layout is known.
Where the other does not need an operator of `planar.py`, it gets a plain one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Tensor
from aar.graph.frontend.layers import concatenate, filtered, float_conv
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View, apply, require_size, same_format
from aar.graph.ops.gather import ZERO
from aar.graph.ops.planar import Sliding

_BATCH, _HEIGHT, _WIDTH, _CHANNELS = range(4)


def convolve(x: View, conv: ops.Conv, height: Sliding, width: Sliding, like: Tensor | None = None) -> View:
    """`conv` has weights of [filters, height, width, channels / groups]; the groups follow from their size."""
    _require_fit(x, height, width)
    depth, filters = conv.weights.shape[3], len(conv.weights)
    groups = x.shape[_CHANNELS] // depth
    require(
        groups and groups * depth == x.shape[_CHANNELS] and filters % groups == 0, "its weights do not fit its input"
    )
    if x.shape[_BATCH] > 1:
        # The items of a batch, such as a sensor's axes, share the weights just as the columns of a second axis do.
        for axis, sliding in ((_HEIGHT, height), (_WIDTH, width)):
            if x.shape[axis] == 1 and sliding.is_identity:
                return convolve(x.swap(_BATCH, axis), conv, height, width, like).swap(_BATCH, axis)
        return concatenate([convolve(x[i : i + 1], conv, height, width, like) for i in range(x.shape[_BATCH])], _BATCH)
    if groups > 1 and depth > 1:
        parts = [
            convolve(x[..., i * depth : (i + 1) * depth], _some_filters(conv, i, groups), height, width, like)
            for i in range(groups)
        ]
        return concatenate(parts, _CHANNELS)
    (x, height), conv = _unpadded(x, _HEIGHT, height), replace(conv, groups=groups)
    x, width = _unpadded(x, _WIDTH, width)
    if _width_is_time(x):
        turned = replace(conv, weights=conv.weights.swapaxes(_HEIGHT, _WIDTH))
        return _convolve(x.swap(_HEIGHT, _WIDTH), turned, width, height, like).swap(_HEIGHT, _WIDTH)
    return _convolve(x, conv, height, width, like)


def _convolve(x: View, conv: ops.Conv, along: Sliding, across: Sliding, like: Tensor | None) -> View:
    (_, rows, width, _), filters = x.shape, len(conv.weights)
    weights = np.ascontiguousarray(conv.weights.reshape(filters, -1, conv.weights.shape[3]))
    over_time = replace(conv, weights=weights, stride=along.stride, dilation=along.dilation, padding=along.padding)
    planar = ops.Conv2d(**vars(over_time), width=width, across=across)
    if planar.output_width == 1 and (width == 1 or (conv.groups == 1 and width <= across.size)):
        node = filtered(x, rows, planar.folded(), like)
    else:
        node = apply(planar, x.matrix(rows), like=like)
    return View.of(node, (1, node.tensor.rows, planar.output_width, filters))


def pool(x: View, is_max: bool, height: Sliding, width: Sliding) -> View:
    _require_fit(x, height, width)
    for sliding in (height, width):
        require(sliding.dilation == 1, "it must not be dilated")
        require(max(sliding.padding) < sliding.size, "its padding must be less than its size")
    if _width_is_time(x):
        return _pool(x.swap(_HEIGHT, _WIDTH), is_max, width, height).swap(_HEIGHT, _WIDTH)
    return _pool(x, is_max, height, width)


def _pool(x: View, is_max: bool, along: Sliding, across: Sliding) -> View:
    batch, rows, width, channels = x.shape
    plain, planar = (ops.MaxPool, ops.MaxPool2d) if is_max else (ops.AveragePool, ops.AveragePool2d)
    if across.is_identity or width == across.count(width) == 1:
        op = plain(along.size, along.stride, along.padding)
        others = x.in_stored_order(x.others([_HEIGHT]))
        return x.rebuilt([_HEIGHT], others, lambda turned, _: same_format(op, turned.matrix(rows)))
    x = x.transpose(_HEIGHT, _WIDTH, _BATCH, _CHANNELS)
    node = same_format(planar(width, along, across), x.matrix(rows))
    return View.of(node, (node.tensor.rows, -1, batch, channels)).transpose(2, 0, 1, 3)


def _require_fit(x: View, height: Sliding, width: Sliding) -> None:
    require(x.rank == 4, "it may slide along one axis or two")
    for length, sliding in zip(x.shape[_HEIGHT:], (height, width), strict=False):
        valid = min(sliding.size, sliding.stride, sliding.dilation) > 0 and min(sliding.padding) >= 0
        require(valid, "its size, stride, dilation or padding is not valid")
        require_size((length + sum(sliding.padding), x.places.size // length))
        require(sliding.count(length) > 0, "its input is shorter than its filter")


def _width_is_time(x: View) -> bool:
    if 1 in (x.shape[_HEIGHT], x.shape[_WIDTH]):
        return x.shape[_WIDTH] > 1
    return x.stride(_WIDTH) > x.stride(_HEIGHT)


def _unpadded(x: View, axis: int, sliding: Sliding) -> tuple[View, Sliding]:
    """Zeros at the ends of `axis` become the filter's own padding."""
    filled = np.flatnonzero((x.places != ZERO).any(axis=tuple(x.others([axis]))))
    require(len(filled), "it reads nothing but padding")
    first, end = int(filled[0]), int(filled[-1]) + 1
    padding = sliding.padding[0] + first, sliding.padding[1] + x.shape[axis] - end
    return x.moved(lambda places: places.take(range(first, end), axis)), replace(sliding, padding=padding)


def _some_filters(conv: ops.Conv, group: int, groups: int) -> ops.Conv:
    weights, bias = (np.split(values, groups)[group] for values in (conv.weights, conv.bias))
    scale = None if conv.weight_scale is None else np.split(conv.weight_scale, groups)[group]
    return replace(conv, weights=weights, bias=bias, weight_scale=scale)


def convolve_channels_first(x: View, weights: Array, bias: Array | None, *axes: Sliding) -> View:
    """As torch and ONNX lay it out: [batch, channels, then one axis or two], and the weights likewise."""
    _require_axes(x, axes)
    conv = float_conv(np.moveaxis(weights if len(axes) == 2 else weights[..., None], 1, -1), bias)
    return _channels_first(convolve(_channels_last(x), conv, *_both(axes)), x.rank)


def pool_channels_first(x: View, is_max: bool, axes: Sequence[Sliding], counts_padding: bool, ceil_mode: bool) -> View:
    """With `ceil_mode` there is a last window wherever one starts before the input ends."""
    _require_axes(x, axes)
    slidings = []
    for axis, sliding in enumerate(axes, 2):
        require(sliding.stride > 0, "its stride is not valid")
        (before, after), length = sliding.padding, x.shape[axis]
        overhang = -(length + before + after - sliding.size) % sliding.stride * ceil_mode
        overhang *= length + after + overhang - sliding.size < length
        if counts_padding and not is_max:
            x, before, after = x.padded(axis, before, after), 0, 0
        slidings.append(replace(sliding, padding=(before, after + overhang)))
    return _channels_first(pool(_channels_last(x), is_max, *_both(slidings)), x.rank)


def _require_axes(x: View, axes: Sequence[Sliding]) -> None:
    require(len(axes) in (1, 2) and x.rank == 2 + len(axes), "it must have a batch, and slide along one axis or two")


def _both(axes: Sequence[Sliding]) -> tuple[Sliding, Sliding]:
    return axes[0], axes[1] if len(axes) == 2 else Sliding()


def _channels_last(x: View) -> View:
    return (x if x.rank == 4 else x[..., None]).transpose(0, 2, 3, 1)


def _channels_first(x: View, rank: int) -> View:
    x = x.transpose(0, 3, 1, 2)
    return x if rank == 4 else x[..., 0]
