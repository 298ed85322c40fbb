"""What a kernel for convolutions or dense layers states about itself, for one layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aar.arrays import Array
from aar_export.c.rescale import Finish, IntegerConv

BLOCK = 6  # AAR_BLOCK: the time steps that a kernel sums at once


@dataclass(frozen=True)
class Method:
    """A way of summing one block; the header of `stem` describes it."""

    stem: str
    function: str
    weights: Array  # packed as the kernel reads them
    fields: dict[str, int]  # of aar_conv_params
    receptive_field: int  # input rows that one step reads, zero weights included
    staged_bytes: int = 0
    cycles: int = 0  # for a block, counted from the kernel; 0 if it beats every other that accepts the layer
    steps: int = BLOCK
    sum_words: int = BLOCK  # for each filter
    stages_first: bool = True  # it is done with its rows before it makes a sum
    carries: bool = False  # a word for each filter, from one block to the next
    excess: int | Array = 0  # by which its sums come out too high
    rescales: bool = False  # by itself, with the constants among its weights
    finish: Finish | None = None  # for sums in an order of its own
    filter_multiple: int = 1  # it makes sums for the filters rounded up to this


@dataclass(frozen=True)
class DenseMethod:
    """A way of summing one row of a dense layer."""

    stem: str
    function: str
    weights: Array
    finish: Finish
    staged_bytes: int
    filter_multiple: int


class Kernel(NamedTuple):
    """A row of an instruction set's table."""

    accepts: Callable[[IntegerConv], bool]
    lay_out: Callable[[IntegerConv], Method]


def run_fields(layer: IntegerConv) -> dict[str, int]:
    """What a step reads, as runs of neighbouring values: one run, or with dilation one for each tap."""
    conv, x = layer.conv, layer.node.source
    parts = conv.taps if conv.dilation > 1 or conv.groups > 1 else 1
    fields = {"stride_bytes": conv.stride * x.row_bytes, "part_bytes": conv.dilation * x.row_bytes}
    return fields | {"parts": parts, "part_length": conv.weights[0].size // parts}


def interleaved(weights: Array, filters: int, values: int) -> Array:
    """[filters, values], padded and cut into tiles of that many: [tile of filters][tile of values][filter][value]."""
    weights = padded(padded(weights, 0, filters), 1, values)
    return weights.reshape(len(weights) // filters, filters, -1, values).swapaxes(1, 2)


def padded(values: Array, axis: int, multiple: int) -> Array:
    """With zeros after the end of one axis, up to a multiple."""
    widths = [(0, -length % multiple if i == axis else 0) for i, length in enumerate(values.shape)]
    return np.pad(values, widths)
