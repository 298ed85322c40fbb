"""Convolutions and dense layers. How an integer one is summed depends on the target's instruction set."""

import numpy as np

from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Node
from aar_export.c.instruction_sets import cheapest, dense_method
from aar_export.c.instruction_sets.method import BLOCK
from aar_export.c.rescale import IntegerConv
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, ROWS, SCRATCH, STATE, Access, In, Rules, Step, call


def with_pooling(node: Node, users: tuple[Node, ...], source: CSource) -> Step | None:
    """One step for a convolution, its ReLU and the max pooling that alone reads it, if `node` is such a one."""
    conv, pool = node.op, users[0].op if len(users) == 1 else None
    if not (type(conv) is ops.Conv and type(pool) is ops.MaxPool) or node.tensor.is_float:
        return None
    layer = IntegerConv(node, conv, pool.size)
    fuses = pool.size == pool.stride in (2, 3) and not any(pool.padding) and layer.is_relu and not _few_rows(layer)
    return _convolution(layer, users[0], source) if fuses else None


def _conv(node: Node, conv: ops.Conv, source: CSource) -> Step:
    if node.tensor.is_float:
        return _float_dense(node, conv, source)
    layer = IntegerConv(node, conv)
    if not _few_rows(layer):
        return _convolution(layer, node, source)
    params, scratch_bytes = dense_params(layer, source)
    return Step(node, call("aar_dense", params, In(0), OUT, ROWS, SCRATCH), scratch_bytes=scratch_bytes)


def _few_rows(layer: IntegerConv) -> bool:
    """One tap on too few rows to fill a block."""
    return layer.conv.is_dense and layer.node.tensor.rows <= BLOCK // 2 + 1


def _convolution(layer: IntegerConv, result: Node, source: CSource) -> Step:
    node, conv, x, pool = layer.node, layer.conv, layer.node.source, layer.pool
    method = cheapest(layer, source.target)
    block_reads = (method.steps - 1) * conv.stride + method.receptive_field
    # The staged input is spent before a partial block is written over it.
    sums_offset = _rounded_up(max(method.staged_bytes, method.steps * node.tensor.row_bytes))
    sums_bytes = 4 * method.sum_words * _rounded_up(node.tensor.channels, method.filter_multiple)
    padded_bytes = _rounded_up(block_reads * x.row_bytes)
    padded_offset = sums_offset + (0 if method.stages_first else sums_bytes)
    source.use("aar_conv", method.stem)
    params = source.struct(
        "aar_conv_params",
        "conv",
        block=source.function(method.function),
        **layer.fields(None if method.rescales else method.finish or layer.block_finish(method.excess), source),
        weights=method.weights,
        input_rows=x.rows,
        row_bytes=x.row_bytes,
        pad_byte=x.zero_point,
        padding=conv.padding[0],
        stride=pool * conv.stride,
        block_reads=block_reads,
        block_writes=method.steps // pool,
        warm_up=method.carries,
        sums_offset=sums_offset,
        padded_offset=padded_offset,
        **method.fields,
    )
    return Step(
        result,
        call("aar_conv", params, In(0), OUT, FIRST, END, SCRATCH, STATE),
        {0: Access(pool * conv.stride, conv.padding[0], (pool - 1) * conv.stride + method.receptive_field)},
        scratch_bytes=max(sums_offset + sums_bytes, padded_offset + padded_bytes),
        state_bytes=4 * node.tensor.channels * method.carries,
        block=method.steps // pool,
        warm_up=int(method.carries),
        fused=() if result is node else (node,),
        method=method.function,
    )


def dense_params(layer: IntegerConv, source: CSource) -> tuple[str, int]:
    """The constants for a call of aar_dense, and its bytes of scratch memory."""
    x, method = layer.node.source, dense_method(layer, source.target)
    source.use("aar_dense", method.stem)
    params = source.struct(
        "aar_dense_params",
        "dense",
        sum=source.function(method.function),
        **layer.fields(method.finish, source),
        weights=method.weights,
        inputs=x.channels,
        input_bytes=x.row_bytes // x.channels,
        sums_offset=method.staged_bytes,
    )
    return params, method.staged_bytes + 4 * _rounded_up(layer.node.tensor.channels, method.filter_multiple)


def _float_dense(node: Node, conv: ops.Conv, source: CSource) -> Step:
    if not conv.is_small_dense:
        raise ModelError(f"layer {node.name} is not quantised, and a device has no float kernel for it")
    low, high = conv.clamp(node)
    source.use("aar_dense")
    params = source.struct(
        "aar_dense_f32_params",
        "dense",
        weights=np.hstack([conv.bias[:, None], conv.weights[:, 0]]),
        inputs=node.source.channels,
        outputs=node.tensor.channels,
        low=float(low),
        high=float(high),
    )
    return Step(node, call("aar_dense_f32", params, In(0), OUT, ROWS), BY_ROW)


def _rounded_up(size: int, multiple: int = 8) -> int:
    return size + -size % multiple


RULES: Rules = {ops.Conv: _conv}
