"""Rules for the operators that slide over time. Each docstring is a row of the manual's table."""

from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar_export.imported.layer import FileLayer, reshaped


def conv_2d(layer: FileLayer) -> Node:
    """Over time alone, with no groups. Any stride and padding; any dilation, also as SPACE_TO_BATCH_ND."""
    x, padding = _unpadded(layer)
    weights, axis = layer.constant(1), _time_axis(layer)
    layer.require(weights.ndim == 4 and weights.shape[3 - axis] == 1, "the filter must span time alone")
    groups = 1
    if layer.operator.kind == "DEPTHWISE_CONV_2D":
        weights, groups = weights.reshape(-1, weights.shape[3]).T[:, :, None], x.tensor.channels
    weights = weights.reshape(len(weights), -1, weights.shape[-1])
    layer.require(weights.shape[2] * groups == x.tensor.channels, "grouped convolution is not supported")
    stride, spacing = (getattr(layer.operator.options, name) for name in _AXIS_OPTIONS[axis][:2])
    layer.require(stride > 0 and spacing > 0, "its stride or dilation is not valid")
    conv = replace(_weighted(layer, weights), stride=stride, dilation=spacing, groups=groups)
    own = _padding(layer, layer.argument().shape[axis], conv.receptive_field, stride)
    conv = replace(conv, padding=(padding[0] + own[0], padding[1] + own[1]))
    return layer.node(conv, x, rows=conv.rows(x.tensor.rows))


def depthwise_conv_2d(layer: FileLayer) -> Node:
    """As CONV_2D, with any depth multiplier."""
    return conv_2d(layer)


def fully_connected(layer: FileLayer) -> Node:
    """Weights with one scale, or one for each output."""
    weights, x = layer.constant(1), layer.input()
    layer.require(weights.ndim == 2 and x.tensor.size % weights.shape[1] == 0, "its weights do not fit its input")
    dense = replace(_weighted(layer, weights[:, None]), float32_product=len(layer.argument(1).scales) == 1)
    return layer.node(dense, reshaped(x, x.tensor.size // weights.shape[1]))


def max_pool_2d(layer: FileLayer) -> Node:
    """Over time alone; same or valid padding."""
    x, axis, options = layer.input(), _time_axis(layer), layer.operator.options
    stride, _, size = (getattr(options, name, 1) for name in _AXIS_OPTIONS[axis])
    layer.require(stride > 0 and size > 0, "its size or stride is not valid")
    kind = ops.MaxPool if layer.operator.kind == "MAX_POOL_2D" else ops.AveragePool
    pool = kind(size, stride, _padding(layer, x.tensor.rows, size, stride))
    pooled = layer.node(pool, x, rows=pool.rows(x.tensor.rows))
    if (limits := layer.clamp()) == (-128, 127):
        return pooled
    return layer.node(ops.Lookup(np.clip(np.arange(-128, 128), *limits).astype(np.int8)), pooled)


def average_pool_2d(layer: FileLayer) -> Node:
    """As MAX_POOL_2D."""
    return max_pool_2d(layer)


_AXIS_OPTIONS = {1: ("strideH", "dilationHFactor", "filterHeight"), 2: ("strideW", "dilationWFactor", "filterWidth")}


def _time_axis(layer: FileLayer) -> int:
    shape = layer.argument().shape
    layer.require(len(shape) == 4 and 1 in shape[1:3], f"its input {list(shape)} is an image, not a series")
    tall_filter = layer.operator.kind.endswith("CONV_2D") and layer.argument(1).shape[1:2] > (1,)
    return 1 if shape[1] > 1 or (shape[2] == 1 and tall_filter) else 2


def _unpadded(layer: FileLayer) -> tuple[Node, tuple[int, int]]:
    """A convolution's input from before any PAD, and the padding that those add."""
    left = right = 0
    while pad := layer.before("PAD"):
        layer, amounts = pad, pad.constant(1)
        along_time = not amounts[0].any() and not amounts[-1].any() and amounts.any(axis=1).sum() <= 1
        pad.require(along_time and amounts.min() >= 0, "it may pad time alone")
        left, right = left + int(amounts[:, 0].sum()), right + int(amounts[:, 1].sum())
    return layer.input(), (left, right)


def _padding(layer: FileLayer, rows: int, receptive_field: int, stride: int) -> tuple[int, int]:
    same = layer.operator.options.padding == 0
    total = max(0, (rows - 1) // stride * stride + receptive_field - rows) if same else 0
    return total // 2, total - total // 2


def _weighted(layer: FileLayer, weights: Array) -> ops.Conv:
    stored, filters = layer.argument(1), len(weights)
    symmetric = weights.dtype == np.int8 and not stored.zero_points.any() and len(stored.scales) in (1, filters)
    layer.require(symmetric, "its weights must be int8 with zero point 0")
    biased = len(layer.operator.inputs) > 2 and layer.operator.inputs[2] is not None
    bias = layer.constant(2) if biased else np.zeros(filters, np.int32)
    layer.require(bias.dtype == np.int32 and bias.shape == (filters,), "it needs an int32 bias for each filter")
    low, high = layer.clamp()
    return ops.Conv(np.ascontiguousarray(weights), bias, np.resize(stored.scales, filters), low=low, high=high)
