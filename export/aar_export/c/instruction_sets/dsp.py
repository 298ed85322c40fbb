"""Convolution kernels for the DSP extension of a Cortex-M4, M7 or M33, with their cycles on an M4."""

from dataclasses import replace
from functools import partial

import numpy as np

from aar.arrays import Array
from aar.graph.core import Tensor
from aar_export.c.instruction_sets.generic import depthwise
from aar_export.c.instruction_sets.method import BLOCK, DenseMethod, Kernel, Method, interleaved, padded, run_fields
from aar_export.c.rescale import IntegerConv

_LANE = 21  # bits


def _packed(layer: IntegerConv, pairs: int, order: list[int] | None = None) -> Method:
    weights = padded(layer.conv.weights, 1, 2 * pairs).astype(np.int64)
    filters, taps, channels = weights.shape
    strands = weights.reshape(filters, -1, pairs, 2, channels).transpose(0, 1, 4, 2, 3).reshape(filters, -1, pairs, 2)
    count = strands.shape[1]
    group = _largest_group(np.abs(strands).sum(axis=(2, 3)))
    words = (strands[..., 1] + (strands[..., 0] << _LANE)).astype(np.int32)[..., order or slice(None)]
    groups = [words[:, first : first + group].ravel() for first in range(0, count, group)]
    return Method(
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


def _karatsuba(layer: IntegerConv) -> Method:
    packed, (filters, _, channels) = _packed(layer, 4, order=[0, 2, 1, 3]), layer.conv.weights.shape
    count, group = packed.fields["parts"] * channels, packed.fields["group"]
    return replace(
        packed,
        stem="aar_conv_karatsuba",
        function="aar_conv_karatsuba",
        staged_bytes=48 * group,
        cycles=filters * (48 * count + 200 * -(-count // group) + 30) + 75 * count,
        steps=2 * BLOCK,
        sum_words=2 * BLOCK,
        stages_first=False,
    )


def _largest_group(magnitudes: Array) -> int:
    """The most strands in a row that keep every lane of every filter within range, whatever the input."""
    count: int = magnitudes.shape[1]
    sizes = (-(-count // groups) for groups in range(1, count + 1))
    limit = (1 << _LANE - 1) // 128
    return next(n for n in sizes if np.add.reduceat(magnitudes, range(0, count, n), axis=1).max() < limit)


def _paired(layer: IntegerConv) -> Method:
    conv, x = layer.conv, layer.node.source
    fields = run_fields(layer)
    parts = fields["parts"]
    weights = padded(conv.weights.reshape(len(conv.weights), parts, -1), 2, 4)
    length = weights.shape[2]
    return Method(
        "aar_conv_paired",
        f"aar_conv_paired_s{x.dtype[3:]}",
        in_pair_order(weights, x),
        fields | {"part_length": length // 4},
        receptive_field=(parts - 1) * conv.dilation + -(-length // x.channels),
        staged_bytes=2 * BLOCK * parts * length,
        cycles=len(weights) * (32 * (quads := parts * length // 4) + 30) + 35 * quads,
    )


def _crossed(layer: IntegerConv) -> Method:
    weights = padded(layer.conv.weights.reshape(len(layer.conv.weights), -1), 0, 4).astype(np.int64)
    quads, values = len(weights) // 4, weights.shape[1]
    group = _largest_group(np.abs(weights[::2]) + np.abs(weights[1::2]))
    words = (weights[::2] + (weights[1::2] << _LANE)).astype(np.int32).reshape(quads, 2, values).swapaxes(1, 2)
    groups = [words[:, first : first + group].ravel() for first in range(0, values, group)]
    return Method(
        "aar_conv_crossed",
        "aar_conv_crossed",
        np.concatenate(groups),
        run_fields(layer) | {"group": group},
        receptive_field=layer.conv.receptive_field,
        staged_bytes=8 * values,
        cycles=quads * (19 * values + 190 * len(groups) - 70) + 22 * values + 140 * len(groups),
        stages_first=False,
        excess=np.resize([len(groups) << _LANE - 1, 0], len(layer.conv.weights)),
        filter_multiple=4,
    )


def _crosses(layer: IntegerConv) -> bool:
    """Each weight takes two bytes, which a large layer cannot spare."""
    return layer.conv.groups == 1 and layer.node.source.dtype == "int8" and layer.conv.weights.size <= 1 << 15


def _sliding(layer: IntegerConv) -> Method:
    """Any number of taps but 5 is so many fours and threes."""
    conv, x = layer.conv, layer.node.source
    taps = 6 if conv.taps == 5 else conv.taps
    weights, threes = padded(padded(conv.weights, 1, taps), 2, 2), -taps % 4
    filters, fours, pairs = len(weights), (taps - 3 * threes) // 4, weights.shape[2] // 2

    def strands(part: Array, length: int) -> Array:
        """[filters, strands, taps, two channels]"""
        return part.reshape(filters, -1, length, pairs, 2).swapaxes(2, 3).reshape(filters, -1, length, 2)

    long, short = strands(weights[:, : 4 * fours], 4), strands(weights[:, 4 * fours :], 3)
    short = np.concatenate([short[:, :, :2], np.stack([short[:, :, 2], short[:, :, 2] >> 7], axis=2)], axis=2)
    return Method(
        "aar_conv_sliding",
        "aar_conv_sliding",
        np.concatenate([long, short], axis=1).reshape(-1, 2, 2).swapaxes(1, 2),
        {"parts": fours, "part_length": threes},
        receptive_field=taps + x.channels % 2,
        staged_bytes=4 * pairs * (9 * fours + 8 * threes),
        cycles=filters * (pairs * (45 * fours + 35 * threes) + 40) + 40 * pairs * (fours + threes),
    )


def _single(layer: IntegerConv) -> Method:
    taps = 2 * padded(layer.conv.weights[:, :, 0], 1, 7).astype("<i2")
    bias, multiplier, rounding, shift = layer.table(quick=True).T
    pairs = np.ascontiguousarray(np.insert(taps, 6, shift, axis=1)).view("<i4").T
    function = "aar_conv_single" + "_pool2" * (layer.pool == 2)
    weights = np.stack([*pairs[:2], bias, *pairs[2:], multiplier, rounding], axis=1)
    return Method("aar_conv_single", function, weights, {}, 8, stages_first=False, rescales=True)


def dense(layer: IntegerConv) -> DenseMethod:
    weights = padded(layer.conv.weights[:, 0], 1, 4)
    words = interleaved(weights, 6, 2).reshape(-1, 2, 2).swapaxes(1, 2) ^ np.array([-128, 0], np.int8)
    return DenseMethod("aar_dense_paired", "aar_dense_paired", words, layer.row_finish(), 2 * weights.shape[1], 6)


def in_pair_order(weights: Array, x: Tensor) -> Array:
    """SXTB16 hands out bytes 0 and 2, then 1 and 3. It does so to int8 input too, but int16 input comes in order."""
    return weights.reshape(-1, 4)[:, [0, 2, 1, 3]] if x.dtype == "int16" else weights


def _slides(dtype: str, layer: IntegerConv) -> bool:
    conv = layer.conv
    return conv.groups == conv.stride == conv.dilation == 1 and conv.taps > 2 and layer.node.source.dtype == dtype


def _is_single(layer: IntegerConv) -> bool:
    conv, x = layer.conv, layer.node.source
    short = conv.stride == conv.dilation == x.channels == 1 and conv.taps <= 7
    return short and x.dtype == "int16" and layer.pool <= 2 and layer.is_relu


KERNELS = (
    Kernel(lambda layer: layer.conv.groups > 1, depthwise),
    Kernel(_is_single, _single),
    Kernel(lambda layer: layer.conv.groups == 1, _paired),
    Kernel(_crosses, _crossed),
    Kernel(partial(_slides, "int16"), _sliding),
    Kernel(partial(_slides, "int8"), partial(_packed, pairs=2)),
    Kernel(partial(_slides, "int8"), partial(_packed, pairs=3)),
    Kernel(partial(_slides, "int8"), _karatsuba),
)
