"""Convolutions. A dense layer is one too: older FULLY_CONNECTED kernels read only the first of its weight scales."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Node, Tensor
from aar.graph.ops import Conv
from aar.graph.ops.planar import Sliding
from aar_export.tflite.builder import Format, Rules, TfliteBuilder, Value
from aar_export.tflite.steps import HEIGHT, ROWS, bound, own_padding, pad, slid


def _conv(net: TfliteBuilder, node: Node, op: Conv, x: Value) -> Value:
    return convolution(net, node, op, x, Sliding(), Sliding(op.taps, op.stride, op.dilation, op.padding))


def convolution(net: TfliteBuilder, node: Node, op: Conv, x: Value, height: Sliding, width: Sliding) -> Value:
    """TFLite's convolutions give their input's type, so an int8 side meets an int16 one through int16 of its scale."""
    result = node.tensor
    mixed = x.dtype != result.dtype
    if mixed and x.dtype == "int8":
        x = net.op("QUANTIZE", x, like=_widened(x))
    low, high = op.clamp(node)
    relu = low == result.zero_point
    y = _convolve(net, op, x, _widened(result) if mixed else result, height, width, relu)
    if y.dtype != result.dtype:
        y = net.op("QUANTIZE", y, like=result)
    limits = np.finfo(np.float32) if result.is_float else np.iinfo(result.dtype)
    if low > limits.min and not relu:
        y = bound(net, y, "MAXIMUM", low)
    return bound(net, y, "MINIMUM", high) if high < limits.max else y


def _widened(like: Format) -> Tensor:
    return Tensor(1, 1, "int16", like.scale)


def _convolve(
    net: TfliteBuilder, op: Conv, x: Value, result: Tensor, height: Sliding, width: Sliding, relu: bool
) -> Value:
    filters, padding = len(op.weights), own_padding(x, height, width)
    shape, filter_shape = slid(x, height, width, filters), (height.size, width.size, -1)
    if padding is None:
        x, padding = pad(net, x, {HEIGHT: height.padding, ROWS: width.padding}), schema.Padding.VALID
    activation = schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE
    layout = {"padding": padding, "strideW": width.stride, "strideH": height.stride}
    layout |= {"dilationWFactor": width.dilation, "dilationHFactor": height.dilation}
    # The int16 depthwise kernel has only 64-bit sums, which it rounds by another rule.
    if op.groups > 1 and x.dtype != "int16":
        kind, weights = (
            "DEPTHWISE_CONV_2D",
            net.constant(op.weights.T.reshape(1, *filter_shape), op.weight_scale, axis=3),
        )
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=filters // op.groups, **layout)
    else:
        kind, weights = "CONV_2D", net.constant(_ungrouped(op).reshape(filters, *filter_shape), op.weight_scale)
        options = schema.Conv2DOptionsT(**layout)
        if x.dtype == "int16":
            options.quantizedBiasType = schema.TensorType.INT32
    options.fusedActivationFunction = activation
    bias = net.constant(op.bias, None if op.weight_scale is None else op.weight_scale * np.float32(x.scale))
    return net.op(kind, x, weights, bias, shape=shape, like=result, options=options)


def _ungrouped(op: Conv) -> Array:
    """The weights over all input channels, with zeros outside each filter's own."""
    if op.groups == 1:
        return op.weights
    own = np.eye(op.groups, dtype=op.weights.dtype).repeat(len(op.weights) // op.groups, axis=0)
    spread: Array = op.weights * own[:, None]
    return spread


RULES: Rules = {Conv: _conv}
