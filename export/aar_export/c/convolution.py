"""Chooses how an integer convolution is summed, and lays its weights out for that kernel."""

from dataclasses import dataclass, replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node, Tensor
from aar_export.c.rescale import Requantisation
from aar_export.c.source import CSource
from aar_export.c.steps import Access, Step

BLOCK = 6
_LANE = 21


@dataclass(frozen=True)
class _Method:
    """A way of summing one block; the header of `stem` describes it."""

    stem: str
    function: str
    weights: Array
    fields: dict[str, int]
    receptive_field: int  # input rows that one step reads, zero weights included
    staged_bytes: int = 0
    cycles: int = 0  # for a block on a Cortex-M4, counted from the kernel; only where there is a choice
    steps: int = BLOCK
    sum_words: int = BLOCK  # for each filter
    stages_first: bool = True  # it is done with its rows before it makes a sum
    carries: bool = False  # a word for each filter, from one block to the next
    excess: int = 0
    rescales: bool = False  # by itself, with the constants among its weights


def convolution(node: Node, conv: ops.Conv, pool: Node | None, source: CSource) -> Step:
    """`node`, fused with the max pooling `pool` if there is one."""
    rescale, x, filters = Requantisation(node, conv), node.source, node.tensor.channels
    size = pool.op.size if pool and isinstance(pool.op, ops.MaxPool) else 1
    method = _choose(rescale, size)
    block_reads = (method.steps - 1) * conv.stride + method.receptive_field
    # The staged input is spent before a partial block is written over it.
    sums_offset = _aligned(max(method.staged_bytes, method.steps * node.tensor.row_bytes))
    sums_bytes, padded_bytes = 4 * method.sum_words * filters, _aligned(block_reads * x.row_bytes)
    padded_offset = sums_offset + (0 if method.stages_first else sums_bytes)
    source.use("aar_conv", method.stem)
    params = source.struct(
        "aar_conv_params",
        "conv",
        block=method.function,
        finish=None if method.rescales else rescale.kernel(size),
        rescale=rescale.fields(None if method.rescales else rescale.table(rescale.is_quick, method.excess), source),
        weights=method.weights,
        input_rows=x.rows,
        row_bytes=x.row_bytes,
        pad_byte=x.zero_point,
        padding=conv.padding[0],
        advance=size * conv.stride,
        block_reads=block_reads,
        block_writes=method.steps // size,
        warm_up=method.carries,
        sums_offset=sums_offset,
        padded_offset=padded_offset,
        **method.fields,
    )
    return Step(
        pool or node,
        node.inputs,
        f"aar_conv({params}, {{0}}, {{out}}, {{first}}, {{end}}, {{scratch}}, {{state}});",
        {0: Access(size * conv.stride, conv.padding[0], (size - 1) * conv.stride + method.receptive_field)},
        scratch_bytes=max(sums_offset + sums_bytes, padded_offset + padded_bytes),
        state_bytes=4 * filters * method.carries,
        block=method.steps // size,
        warm_up=int(method.carries),
        fused=(node,) if pool else (),
        method=method.function,
    )


def dense(node: Node, conv: ops.Conv, source: CSource) -> Step:
    """One tap on too few rows to fill a block."""
    rescale = Requantisation(node, conv)
    weights = _padded(_padded(conv.weights[:, 0], 0, 6), 1, 4)
    source.use("aar_dense")
    params = source.struct(
        "aar_dense_params",
        "dense",
        rescale=rescale.fields(rescale.table(quick=False), source),
        weights=_in_pair_order(weights.reshape(len(weights) // 6, 6, -1, 4).transpose(0, 2, 1, 3), node.source),
        inputs=node.source.channels,
        input_bytes=node.source.row_bytes // node.source.channels,
    )
    code = f"aar_dense({params}, {{0}}, {{out}}, {{rows}}, {{scratch}});"
    return Step(node, node.inputs, code, scratch_bytes=2 * weights.shape[1] + 4 * len(weights))


def _choose(rescale: Requantisation, pool: int) -> _Method:
    conv, x = rescale.conv, rescale.node.source
    plain = conv.stride == conv.dilation == 1
    if conv.groups > 1:
        return _depthwise(conv, x)
    if plain and x.dtype == "int16" and x.channels == 1 and conv.taps <= 8 and pool <= 2 and rescale.is_relu:
        return _single(rescale, pool)
    methods = [_paired(conv, x)]
    if plain and conv.taps > 2:
        methods += [_sliding(conv, x)] if x.dtype == "int16" else [_packed(conv, 2), _packed(conv, 3), _karatsuba(conv)]
    rows = rescale.node.tensor.rows
    return min(methods, key=lambda method: method.cycles * -(-(rows + method.carries * pool) // method.steps))


def _packed(conv: ops.Conv, pairs: int, order: list[int] | None = None) -> _Method:
    weights = _padded(conv.weights, 1, 2 * pairs).astype(np.int64)
    filters, taps, channels = weights.shape
    strands = weights.reshape(filters, -1, pairs, 2, channels).transpose(0, 1, 4, 2, 3).reshape(filters, -1, pairs, 2)
    count = strands.shape[1]
    group = _largest_group(np.abs(strands).sum(axis=(2, 3)))
    words = (strands[..., 1] + (strands[..., 0] << _LANE)).astype(np.int32)[..., order or slice(None)]
    groups = [words[:, first : first + group].ravel() for first in range(0, count, group)]
    return _Method(
        "aar_conv_packed",
        f"aar_conv_packed{pairs}",
        np.concatenate(groups),
        {"parts": count // channels, "group": group},
        receptive_field=taps,
        staged_bytes=4 * (pairs + 2) * count,
        cycles=filters * ((6 * pairs + 3) * count + 65 * len(groups)) + 7 * (pairs + 2) * count,
        carries=True,
        excess=len(groups) << _LANE - 1,
    )


def _karatsuba(conv: ops.Conv) -> _Method:
    packed, (filters, _, channels) = _packed(conv, 4, order=[0, 2, 1, 3]), conv.weights.shape
    count, group = packed.fields["parts"] * channels, packed.fields["group"]
    return replace(
        packed,
        stem="aar_conv_karatsuba",
        function="aar_conv_karatsuba",
        staged_bytes=48 * group,
        cycles=filters * (48 * count + 165 * -(-count // group) + 85) + 75 * count,
        steps=2 * BLOCK,
        sum_words=24,
        stages_first=False,
    )


def _largest_group(magnitudes: Array) -> int:
    """The most strands in a row that keep every lane of every filter within range, whatever the input."""
    count: int = magnitudes.shape[1]
    sizes = (-(-count // groups) for groups in range(1, count + 1))
    limit = (1 << _LANE - 1) // 128
    return next(n for n in sizes if np.add.reduceat(magnitudes, range(0, count, n), axis=1).max() < limit)


def _paired(conv: ops.Conv, x: Tensor) -> _Method:
    parts = 1 if conv.dilation == 1 else conv.taps
    weights = _padded(conv.weights.reshape(len(conv.weights), parts, -1), 2, 4)
    length = weights.shape[2]
    fields = {"stride_bytes": conv.stride * x.row_bytes, "part_bytes": conv.dilation * x.row_bytes}
    return _Method(
        "aar_conv_paired",
        f"aar_conv_paired_s{x.dtype[3:]}",
        _in_pair_order(weights, x),
        fields | {"parts": parts, "part_length": length // 4},
        receptive_field=(parts - 1) * conv.dilation + -(-length // x.channels),
        staged_bytes=2 * BLOCK * parts * length,
        cycles=len(weights) * (32 * (quads := parts * length // 4) + 30) + 35 * quads,
    )


def _sliding(conv: ops.Conv, x: Tensor) -> _Method:
    """Any number of taps but 5 is so many fours and threes."""
    taps = 6 if conv.taps == 5 else conv.taps
    weights, threes = _padded(_padded(conv.weights, 1, taps), 2, 2), -taps % 4
    filters, fours, pairs = len(weights), (taps - 3 * threes) // 4, weights.shape[2] // 2

    def strands(part: Array, length: int) -> Array:
        """[filters, strands, taps, two channels]"""
        return part.reshape(filters, -1, length, pairs, 2).swapaxes(2, 3).reshape(filters, -1, length, 2)

    long, short = strands(weights[:, : 4 * fours], 4), strands(weights[:, 4 * fours :], 3)
    short = np.concatenate([short[:, :, :2], np.stack([short[:, :, 2], short[:, :, 2] >> 7], axis=2)], axis=2)
    return _Method(
        "aar_conv_sliding",
        "aar_conv_sliding",
        np.concatenate([long, short], axis=1).reshape(-1, 2, 2).swapaxes(1, 2),
        {"parts": fours, "part_length": threes},
        receptive_field=taps + x.channels % 2,
        staged_bytes=4 * pairs * (9 * fours + 8 * threes),
        cycles=filters * (pairs * (45 * fours + 35 * threes) + 40) + 40 * pairs * (fours + threes),
    )


def _single(rescale: Requantisation, pool: int) -> _Method:
    taps = (2 * _padded(rescale.conv.weights[:, :, 0], 1, 8).astype("<i2")).view("<i4")
    table = rescale.table(quick=True)
    function = "aar_conv_single" + "_pool2" * (pool == 2)
    weights = np.hstack([table[:, :1], taps, table[:, 1:]])
    return _Method("aar_conv_single", function, weights, {}, 8, stages_first=False, rescales=True)


def _depthwise(conv: ops.Conv, x: Tensor) -> _Method:
    fields = {"stride_bytes": conv.stride * x.row_bytes, "part_bytes": conv.dilation * x.row_bytes}
    fields |= {"parts": conv.taps, "group": len(conv.weights) // x.channels}
    function = f"aar_conv_depthwise_s{x.dtype[3:]}"
    return _Method("aar_conv_depthwise", function, conv.weights, fields, conv.receptive_field, stages_first=False)


def _in_pair_order(weights: Array, x: Tensor) -> Array:
    """SXTB16 hands out bytes 0 and 2, then 1 and 3. It does so to int8 input too, but int16 input comes in order."""
    return weights.reshape(-1, 4)[:, [0, 2, 1, 3]] if x.dtype == "int16" else weights


def _padded(values: Array, axis: int, multiple: int) -> Array:
    widths = [(0, -length % multiple if i == axis else 0) for i, length in enumerate(values.shape)]
    return np.pad(values, widths)


def _aligned(size: int) -> int:
    return -(-size // 8) * 8
