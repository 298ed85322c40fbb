"""Kernels for any core: the Cortex-M0+, RISC-V and the PC."""

import numpy as np

from aar_export.c.instruction_sets.method import BLOCK, DenseMethod, Kernel, Method, interleaved, padded, run_fields
from aar_export.c.rescale import IntegerConv

_MAX_STAGED_BYTES = 1536


def _plain(layer: IntegerConv) -> Method:
    conv, dtype = layer.conv, layer.node.source.dtype
    lanes = dtype == "int8" and conv.weights.min() > -128
    weights, value_bytes = conv.weights.reshape(len(conv.weights), -1), BLOCK * (2 if lanes else 4)
    values = weights.shape[1]
    groups = -(-values * value_bytes // _MAX_STAGED_BYTES)
    group = 8 * -(-values // (8 * groups))
    parts = [weights[:, first : first + group].ravel() for first in range(0, values, group)]
    return Method(
        "aar_conv_plain",
        "aar_conv_plain_lanes" if lanes else f"aar_conv_plain_s{dtype[3:]}",
        np.concatenate([*parts, np.zeros(8, np.int8)]),
        run_fields(layer) | {"group": group},
        conv.receptive_field,
        staged_bytes=value_bytes * group,
        stages_first=False,
    )


def depthwise(layer: IntegerConv) -> Method:
    conv, x = layer.conv, layer.node.source
    fields = run_fields(layer) | {"group": len(conv.weights) // x.channels}
    function = f"aar_conv_depthwise_s{x.dtype[3:]}"
    return Method("aar_conv_depthwise", function, conv.weights, fields, conv.receptive_field, stages_first=False)


def dense(layer: IntegerConv) -> DenseMethod:
    weights = padded(layer.conv.weights[:, 0], 1, 8)
    unsigned = interleaved(weights, 4, 1).view(np.uint8) ^ 128
    return DenseMethod("aar_dense_plain", "aar_dense_plain", unsigned, layer.row_finish(), 4 * weights.shape[1], 4)


KERNELS = (
    Kernel(lambda layer: layer.conv.groups == 1, _plain),
    Kernel(lambda layer: layer.conv.groups > 1, depthwise),
)
