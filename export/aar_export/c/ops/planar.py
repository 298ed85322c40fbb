"""Convolution and pooling over time and a second axis, mostly by the kernels that slide along one.

Those kernels can take positions for rows. A filter that is one column wide is then dilated by the width:

    positions  0 1 2 | 3 4 5 | 6 7 8      taps at 1, 4 and 7 are column 1 of three rows

A wider filter first has the columns that it reads copied side by side, as more channels ("im2col").
"""

from dataclasses import replace
from math import gcd

import numpy as np

from aar.graph import ops
from aar.graph.core import Graph, Input, Node, Op, Tensor
from aar.graph.ops.gather import NOWHERE, ZERO
from aar.graph.ops.planar import Pool2d, Sliding
from aar.hardware.targets import Target
from aar_export.c import cmsis
from aar_export.c.description import Kernels
from aar_export.c.instruction_sets.method import BLOCK, padded
from aar_export.c.ops import conv
from aar_export.c.rescale import IntegerConv
from aar_export.c.source import CSource, suffix
from aar_export.c.steps import END, FIRST, OUT, SCRATCH, Access, In, Rules, Step, call


def decomposed(graph: Graph, kernels: Kernels, target: Target) -> Graph:
    """`graph`, with each operator over two axes in a form that a rule below, or CMSIS-NN, takes."""

    def rule(old: Node, inputs: tuple[Node, ...]) -> Node:
        node = replace(old, inputs=inputs)
        if kernels == "cmsis-nn" and cmsis.has_kernel(node):
            return node
        if isinstance(node.op, ops.Conv2d) and not _is_short_depthwise(node, node.op, target):
            return _decomposed_conv(node, node.op)
        if isinstance(op := node.op, ops.MaxPool2d) and not op.along.is_identity:
            over_time = _node(ops.MaxPool(op.along.size, op.along.stride, op.along.padding), node)
            return replace(node, op=replace(op, along=Sliding()), inputs=(over_time,))
        return node

    return graph.rewrite(rule)


def _node(op: Op, user: Node) -> Node:
    """`op` between `user` and its input."""
    rows, channels = op.output_shape(user.source)
    return Node(op, user.inputs, replace(user.source, rows=rows, channels=channels), user.name)


def _decomposed_conv(node: Node, op: ops.Conv2d) -> Node:
    filters, width = len(op.weights), op.output_width
    if op.groups == 1 and op.width <= op.across.size:
        return replace(node, op=op.folded())  # it multiplies no more zeros than padding would have it do
    if op.across.is_identity and op.stride == 1:
        return node
    if op.groups == 1 and op.stride == 1:
        columns = _unfolding(node, op, Sliding())
        narrow = replace(op, weights=op.weights.reshape(filters, op.taps, -1), width=width, across=Sliding())
    else:
        # The rows of one stride are joined too, or else all those that the filter reads.
        joined = op.stride if op.groups == op.dilation == 1 and op.taps % op.stride == 0 else op.taps
        taps, depth = op.taps // joined, joined * op.across.size if op.groups == 1 else 1
        columns = _unfolding(node, op, replace(op.along, size=joined))
        columns, weights = (
            replace(columns, rows=node.tensor.rows + taps - 1),
            op.weights.reshape(filters, -1, depth * op.weights.shape[2]),
        )
        size = weights.shape[1] // taps
        narrow = replace(
            op, weights=weights, stride=1, dilation=1, padding=(0, 0), width=width * size, across=Sliding(size, size)
        )
    return replace(node, op=narrow.folded() if narrow.width == 1 else narrow, inputs=(_node(columns, node),))


def _unfolding(node: Node, op: ops.Conv2d, along: Sliding) -> ops.Gather:
    """Each row becomes [output columns, taps of `along`, taps across, channels]."""
    x, depth = node.source, node.source.channels // op.width
    row = (along.dilation * np.arange(along.size) - along.padding[0])[:, None, None]
    column = op.across.steps(op.width)[:, None, :, None]
    columns = np.where(column == ZERO, NOWHERE, row * x.channels + column * depth + np.arange(depth))
    return ops.Gather(along.count(x.rows), along.stride * x.channels, columns.ravel().astype(np.int32))


def _by_position(tensor: Tensor, width: int) -> Tensor:
    return replace(tensor, rows=tensor.rows * width, channels=tensor.channels // width)


def _conv(node: Node, op: ops.Conv2d, source: CSource) -> Step:
    if _is_short_depthwise(node, op, source.target):
        return _depthwise(node, op, source)
    width = op.output_width
    assert op.stride == 1
    if op.across.is_identity:
        plain = op.along_one_axis(dilation=op.dilation * width, padding=(op.padding[0] * width, op.padding[1] * width))
    else:
        assert (op.taps, op.across.size) == (1, op.across.stride)
        plain = op.along_one_axis(stride=op.across.stride)
    x = Node(Input(), (), _by_position(node.source, op.width), node.name)
    step = conv.RULES[ops.Conv](Node(plain, (x,), _by_position(node.tensor, width), node.name), plain, source)
    assert not step.warm_up
    accesses = {
        index: Access(1, access.padding // op.width, -(-(access.stop(width) + access.padding) // op.width))
        for index, access in step.accesses.items()
    }
    calls = [replace(one, per_row=width) for one in step.calls]
    return replace(step, node=node, calls=calls, accesses=accesses, block=step.block // gcd(step.block, width))


def _centred(node: Node, op: ops.Conv2d) -> IntegerConv:
    """For a kernel that subtracts the input's zero point itself."""
    x = replace(node.inputs[0], tensor=replace(node.source, zero_point=0))
    return IntegerConv(replace(node, inputs=(x,), tensor=_by_position(node.tensor, op.output_width)), op)


def _is_short_depthwise(node: Node, op: ops.Conv2d, target: Target) -> bool:
    layout = op.taps <= 3 and op.across.size <= 5 and op.stride == op.dilation == op.across.dilation == 1
    channels = op.groups == len(op.weights) and op.groups % 4 == 0
    types = target.instruction_set == "dsp" and node.source.dtype == node.tensor.dtype == "int8"
    return layout and max(op.across.padding) < op.across.size and channels and types and _centred(node, op).is_quick


def _depthwise(node: Node, op: ops.Conv2d, source: CSource) -> Step:
    layer, (low, high) = _centred(node, op), op.clamp(node)
    taps = 2 * padded(op.weights.reshape(op.groups, op.taps, -1), 1, 3).astype("<i2")
    pairs = np.ascontiguousarray(taps[:, [0, 1, 1, 2]].swapaxes(1, 2)).view("<i4").reshape(op.groups, -1)
    filters, group = layer.table(quick=True), gcd(op.groups, 32)
    source.use("aar_depthwise_2d")
    params = source.struct(
        "aar_depthwise_2d_params",
        "depthwise",
        weights=np.hstack([filters[:, :1], pairs, filters[:, 1:]]),
        group=group,
        channels=op.groups,
        rows=node.source.rows,
        padding=op.padding[0],
        zero_point=node.source.zero_point,
        width=op.width,
        output_width=op.output_width,
        taps=op.across.size,
        stride=op.across.stride,
        left_padding=op.across.padding[0],
        low=int(low),
        high=int(high),
        is_relu=layer.is_relu,
    )
    calls = call("aar_depthwise_2d", params, In(0), OUT, FIRST, END, SCRATCH)
    return Step(node, calls, {0: Access(1, op.padding[0], 3)}, scratch_bytes=16 * group * op.width, block=BLOCK)


def _pool(node: Node, op: Pool2d, source: CSource) -> Step:
    assert isinstance(op, ops.AveragePool2d) or op.along.is_identity
    along, across = (
        {"length": length, "size": axis.size, "stride": axis.stride, "padding": axis.padding[0]}
        for axis, length in ((op.along, node.source.rows), (op.across, op.width))
    )
    source.use("aar_pool_2d")
    params = source.struct(
        "aar_pool_2d_params",
        "pool",
        along={**along},
        across={**across},
        output_width=op.output_width,
        channels=node.source.channels // op.width,
    )
    function = f"aar_{'max' if isinstance(op, ops.MaxPool2d) else 'average'}_pool_2d_{suffix(node.tensor)}"
    accesses = {0: Access(op.along.stride, op.along.padding[0], op.along.size)}
    calls = call(function, params, In(0), OUT, FIRST, END, SCRATCH)
    return Step(
        node, calls, accesses, scratch_bytes=4 * node.source.channels // op.width * isinstance(op, ops.AveragePool2d)
    )


RULES: Rules = {ops.AveragePool2d: _pool, ops.Conv2d: _conv, ops.MaxPool2d: _pool}
