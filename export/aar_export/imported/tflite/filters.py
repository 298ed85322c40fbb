"""Rules for the operators that have weights or a sliding window. Each docstring is a row of the manual's table."""

from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.frontend import filters, layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View
from aar.graph.ops.planar import Sliding
from aar_export.imported.tflite.layer import FileLayer

_SAME = 0


def conv_2d(layer: FileLayer) -> View:
    """Over one axis or two, with any groups, stride, padding and dilation, also as SPACE_TO_BATCH_ND."""
    x, weights = layer.view(), layer.constant(1)
    require(weights.ndim == 4, "its weights must have four dimensions")
    weights = weights.transpose(3, 1, 2, 0) if layer.operator.kind == "DEPTHWISE_CONV_2D" else weights
    dilations = layer.options.dilationHFactor, layer.options.dilationWFactor
    axes = _slidings(layer, x, weights.shape[1:3], dilations)
    return layer.activated(filters.convolve(x, _weighted(layer, weights), *axes, layer.like))


def depthwise_conv_2d(layer: FileLayer) -> View:
    """As CONV_2D, with any depth multiplier."""
    return conv_2d(layer)


def fully_connected(layer: FileLayer) -> View:
    """Weights with one scale, or one for each output."""
    x, weights = layer.view(), layer.constant(1)
    require(weights.ndim == 2 and x.places.size % weights.shape[1] == 0, "its weights do not fit its input")
    require(not getattr(layer.options, "weightsFormat", 0), "its weights must not be shuffled")
    dense = replace(_weighted(layer, weights), float32_product=layer.is_int8 and len(layer.argument(1).scales) == 1)
    keeps = getattr(layer.options, "keepNumDims", False)
    y = layers.dense(x if x.shape[-1] == weights.shape[1] else x.reshape(-1, weights.shape[1]), dense, layer.like)
    return layer.activated(y if keeps else y.reshape(-1, len(weights)))


def max_pool_2d(layer: FileLayer) -> View:
    """Over one axis or two."""
    x = layer.view()
    axes = _slidings(layer, x, (layer.options.filterHeight, layer.options.filterWidth), (1, 1))
    y = filters.pool(x, layer.operator.kind == "MAX_POOL_2D", *axes)
    return layer.lookup(y, np.clip(np.arange(-128, 128), *layer.clamp())) if layer.is_int8 else layer.activated(y)


def average_pool_2d(layer: FileLayer) -> View:
    """As MAX_POOL_2D."""
    return max_pool_2d(layer)


def _slidings(layer: FileLayer, x: View, sizes: tuple[int, ...], dilations: tuple[int, int]) -> tuple[Sliding, Sliding]:
    require(x.rank == 4, "its input must have four dimensions")
    strides = layer.options.strideH, layer.options.strideW
    height, width = (Sliding(sizes[i], strides[i], dilations[i]) for i in (0, 1))
    return (height.same(x.shape[1]), width.same(x.shape[2])) if layer.options.padding == _SAME else (height, width)


def _weighted(layer: FileLayer, weights: Array) -> ops.Conv:
    if not layer.is_int8:
        return layers.float_conv(weights, layer.constant(2) if layer.has(2) else None)
    low, high = layer.clamp()
    return replace(integer_weights(layer, weights, 1, 2), low=low, high=high)


def integer_weights(layer: FileLayer, weights: Array, weights_at: int, bias_at: int | None) -> ops.Conv:
    """`weights` are those of input `weights_at`, with the filters first."""
    stored, count = layer.argument(weights_at), len(weights)
    symmetric = weights.dtype == np.int8 and not stored.zero_points.any() and len(stored.scales) in (1, count)
    require(symmetric, "its weights must be int8 with zero point 0")
    bias = layer.constant(bias_at) if bias_at and layer.has(bias_at) else np.zeros(count, np.int32)
    require(bias.dtype == np.int32 and bias.shape == (count,), "it needs an int32 bias for each filter")
    return ops.Conv(weights, bias, np.resize(stored.scales, count))


RULES = conv_2d, depthwise_conv_2d, fully_connected, max_pool_2d, average_pool_2d
