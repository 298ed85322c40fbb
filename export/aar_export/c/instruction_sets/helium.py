"""Kernels for Helium, the vector extension of the Cortex-M55."""

import numpy as np

from aar.graph.core import Tensor
from aar_export.c.instruction_sets.generic import depthwise
from aar_export.c.instruction_sets.method import BLOCK, DenseMethod, Kernel, Method, interleaved, padded, run_fields
from aar_export.c.rescale import Finish, IntegerConv
from aar_export.c.source import suffix


def _vector(layer: IntegerConv) -> Method:
    conv, x, fields = layer.conv, layer.node.source, run_fields(layer)
    return Method(
        "aar_conv_vector",
        f"aar_conv_vector_{suffix(x)}",
        interleaved(padded(conv.weights.reshape(len(conv.weights), -1), 0, 4), 2, _lanes(x)),
        fields,
        conv.receptive_field,
        staged_bytes=BLOCK * conv.taps * x.row_bytes * (fields["parts"] > 1),
        stages_first=False,
        finish=_block_finish(layer),
        filter_multiple=4,
    )


def _depthwise(layer: IntegerConv) -> Method:
    conv, x = layer.conv, layer.node.source
    return Method(
        "aar_conv_vector",
        f"aar_conv_vector_depthwise_{suffix(x)}",
        interleaved(conv.weights[:, :, 0], 4, 1),
        run_fields(layer),
        conv.receptive_field + (x.channels % 4 > 0),
        stages_first=False,
        finish=_block_finish(layer),
        filter_multiple=4,
    )


def dense(layer: IntegerConv) -> DenseMethod:
    x, finish = layer.node.source, _finish(layer, f"row_{suffix(layer.node.tensor)}")
    weights = interleaved(layer.conv.weights[:, 0], 4, _lanes(x))
    return DenseMethod("aar_dense_vector", f"aar_dense_vector_{suffix(x)}", weights, finish, 0, 4)


def _lanes(x: Tensor) -> int:
    return 16 if x.dtype == "int8" else 8


def _block_finish(layer: IntegerConv) -> Finish:
    return _finish(layer, layer.relu_kernel if layer.is_relu else suffix(layer.node.tensor))


def _finish(layer: IntegerConv, kind: str) -> Finish:
    bias, multiplier, _, shift = layer.table(quick=False).T
    lanes = np.stack([bias, multiplier, np.maximum(-shift, 0), np.minimum(-shift, 0)], axis=1)
    return Finish("aar_rescale_vector", f"aar_rescale_vector_{kind}", interleaved(lanes, 4, 1))


KERNELS = (
    Kernel(lambda layer: layer.conv.groups == 1, _vector),
    Kernel(lambda layer: 1 < layer.conv.groups == layer.node.tensor.channels, _depthwise),
    Kernel(lambda layer: 1 < layer.conv.groups < layer.node.tensor.channels, depthwise),
)
