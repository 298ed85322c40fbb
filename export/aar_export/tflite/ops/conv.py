"""Convolutions. A dense layer is one too: older FULLY_CONNECTED kernels read only the first of its weight scales."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Node, Tensor
from aar.graph.ops import Conv
from aar_export.tflite.builder import Format, Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import bound


def _conv(net: TfliteBuilder, node: Node, op: Conv, x: Value) -> Value:
    """TFLite's convolutions give their input's type, so an int8 side meets an int16 one through int16 of its scale."""
    result = node.tensor
    mixed = x.dtype != result.dtype
    if mixed and x.dtype == "int8":
        x = net.op("QUANTIZE", x, like=_widened(x))
    low, high = op.clamp(node)
    relu = low == result.zero_point
    y = _convolve(net, op, x, _widened(result) if mixed else result, result.rows, relu)
    if y.dtype != result.dtype:
        y = net.op("QUANTIZE", y, like=result)
    limits = np.finfo(np.float32) if result.is_float else np.iinfo(result.dtype)
    if low > limits.min and not relu:
        y = bound(net, y, "MAXIMUM", low)
    return bound(net, y, "MINIMUM", high) if high < limits.max else y


def _widened(like: Format) -> Tensor:
    return Tensor(1, 1, "int16", like.scale)


def _convolve(net: TfliteBuilder, op: Conv, x: Value, result: Tensor, rows: int, relu: bool) -> Value:
    x, padding = _pad(net, op, x, rows)
    activation = schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE
    layout = {"padding": padding, "strideW": op.stride, "strideH": 1, "dilationWFactor": op.dilation}
    filters = len(op.weights)
    # The int16 depthwise kernel has only 64-bit sums, which it rounds by another rule.
    if op.groups > 1 and x.dtype != "int16":
        kind, weights = "DEPTHWISE_CONV_2D", net.constant(op.weights.T[None], op.weight_scale, axis=3)
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=filters // op.groups, **layout)
    else:
        kind, weights = "CONV_2D", net.constant(_ungrouped(op)[:, None], op.weight_scale)
        options = schema.Conv2DOptionsT(**layout)
        if x.dtype == "int16":
            options.quantizedBiasType = schema.TensorType.INT32
    options.fusedActivationFunction = activation
    bias = net.constant(op.bias, None if op.weight_scale is None else op.weight_scale * np.float32(x.scale))
    return net.op(kind, x, weights, bias, shape=image(rows, filters), like=result, options=options)


def _pad(net: TfliteBuilder, op: Conv, x: Value, rows: int) -> tuple[Value, int]:
    """The input and the kind of padding; a padded copy only where neither kind fits."""
    if not any(op.padding):
        return x, schema.Padding.VALID
    overhang = max((rows - 1) * op.stride + op.receptive_field - x.rows, 0)
    if rows == -(-x.rows // op.stride) and op.padding[0] == overhang // 2:
        return x, schema.Padding.SAME
    amounts = np.array([(0, 0), (0, 0), op.padding, (0, 0)], np.int32)
    return net.op("PAD", x, amounts, shape=image(x.rows + sum(op.padding), x.channels)), schema.Padding.VALID


def _ungrouped(op: Conv) -> Array:
    """The weights over all input channels, with zeros outside each filter's own."""
    if op.groups == 1:
        return op.weights
    own = np.eye(op.groups, dtype=op.weights.dtype).repeat(len(op.weights) // op.groups, axis=0)
    spread: Array = op.weights * own[:, None]
    return spread


RULES: Rules = {Conv: _conv}
