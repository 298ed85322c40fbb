"""Convolution kernels in plain C."""

from aar_export.c.instruction_sets.method import Kernel, Method
from aar_export.c.rescale import IntegerConv


def _depthwise(layer: IntegerConv) -> Method:
    conv, x = layer.conv, layer.node.source
    fields = {"stride_bytes": conv.stride * x.row_bytes, "part_bytes": conv.dilation * x.row_bytes}
    fields |= {"parts": conv.taps, "group": len(conv.weights) // x.channels}
    function = f"aar_conv_depthwise_s{x.dtype[3:]}"
    return Method("aar_conv_depthwise", function, conv.weights, fields, conv.receptive_field, stages_first=False)


KERNELS = (Kernel(lambda layer: layer.conv.groups > 1, _depthwise),)
