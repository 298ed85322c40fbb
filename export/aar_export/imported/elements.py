"""Rules for the other operators. Each docstring is a row of the manual's table."""

from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph import fixed_point, ops
from aar.graph.arithmetic import fixed_point as split
from aar.graph.arithmetic import requantise
from aar.graph.core import Node
from aar_export.imported.layer import FileLayer, reshaped

_EVERY_INT8 = np.arange(-128, 128)


def reshape(layer: FileLayer) -> Node:
    """Also EXPAND_DIMS and SQUEEZE. The batch is 1, so operators that only work out a shape are dropped."""
    x = layer.node_of(layer.argument())
    layer.require(x.tensor.size == layer.result.size, "its size is not fixed; give the model's Input a batch_size of 1")
    return reshaped(x, layer.result.rows)


def quantize(layer: FileLayer) -> Node:
    """From float32 or int8, to int8."""
    layer.require(layer.result.dtype == "int8", "it must give int8")
    x = layer.node_of(layer.argument())
    if x.tensor.is_float:
        return layer.node(ops.Quantise(), x)
    return _lookup(layer, _rescaled(layer, x.tensor.scale / layer.result.scale))


def dequantize(layer: FileLayer) -> Node:
    """From int8 to float32."""
    return layer.node(ops.Convert.plain(layer.result.channels), layer.input())


def relu(layer: FileLayer) -> Node:
    """Alone, or fused into another operator."""
    ratio = np.float32(layer.input().tensor.scale) / np.float32(layer.result.scale)
    return _lookup(layer, np.clip(_rescaled(layer, float(ratio)), *layer.clamp(layer.operator.kind)))


def relu6(layer: FileLayer) -> Node:
    """As RELU."""
    return relu(layer)


def logistic(layer: FileLayer) -> Node:
    """The output has scale 1/256 and zero point -128."""
    _require_probabilities(layer)
    source = layer.input().tensor
    multiplier, shift = split(np.array(source.scale * 2**27))
    x, reach = _EVERY_INT8 - source.zero_point, (15 << 27) >> max(int(shift), 0)
    scaled = requantise(np.clip(x, -reach, reach), multiplier, shift)
    upper = fixed_point.reciprocal_of_one_plus(fixed_point.exp_of_negative(-np.abs(scaled), 4))
    share = np.select([scaled > 0, scaled < 0], [upper, fixed_point.ONE - upper], 1 << 30)
    return _lookup(layer, np.select([x <= -reach, x >= reach], [-128, 127], fixed_point.halve(share, 23) - 128))


def softmax(layer: FileLayer) -> Node:
    """Over at most 500 values; the output has scale 1/256 and zero point -128."""
    _require_probabilities(layer)
    beta = layer.operator.options.beta
    layer.require(layer.result.channels <= 500, "it may have at most 500 classes")
    layer.require(beta * layer.input().tensor.scale * 2**26 > 1, "its input's scale is too small")
    return layer.node(ops.IntegerSoftmax(beta), layer.input())


def mean(layer: FileLayer) -> Node:
    """Over time alone."""
    return layer.node(ops.IntegerMean(), _over_time(layer))


def reduce_max(layer: FileLayer) -> Node:
    """Over time alone."""
    x = _over_time(layer)
    return layer.node(ops.MaxPool(x.tensor.rows, x.tensor.rows), x)


def add(layer: FileLayer) -> Node:
    """One input has the result's size; the other has too, or is a value for each channel or step, or one value."""
    return layer.node(ops.IntegerAdd(*layer.clamp()), *_larger_first(layer))


def sub(layer: FileLayer) -> Node:
    """As ADD, and the first input has the result's size."""
    inputs = _larger_first(layer)
    layer.require(inputs[0] is layer.input(), "its first input must have the result's size")
    return layer.node(ops.IntegerAdd(*layer.clamp(), sign=-1), *inputs)


def mul(layer: FileLayer) -> Node:
    """As ADD."""
    return layer.node(ops.IntegerMultiply(*layer.clamp()), *_larger_first(layer))


def concatenation(layer: FileLayer) -> Node:
    """Along channels or time. All inputs have the result's scale and zero point."""
    parts, result = [layer.input(i) for i in range(len(layer.operator.inputs))], layer.result
    alike = all((x.tensor.scale, x.tensor.zero_point) == (result.scale, result.zero_point) for x in parts)
    layer.require(alike and layer.clamp() == (-128, 127), "it must neither rescale its inputs nor clamp them")
    rows = int(np.prod(layer.operator.output.shape[: layer.operator.options.axis]))
    joined = layer.node(ops.Concat(), *(reshaped(x, rows) for x in parts))
    return reshaped(replace(joined, tensor=replace(result, rows=rows, channels=result.size // rows)), result.rows)


def _lookup(layer: FileLayer, table: Array) -> Node:
    return layer.node(ops.Lookup(np.clip(table, -128, 127).astype(np.int8)), layer.input())


def _rescaled(layer: FileLayer, ratio: float) -> Array:
    return requantise(_EVERY_INT8 - layer.input().tensor.zero_point, *split(np.array(ratio))) + layer.result.zero_point


def _require_probabilities(layer: FileLayer) -> None:
    layer.require((layer.result.scale, layer.result.zero_point) == (1 / 256, -128), "its output must be int8 in 1/256")


def _over_time(layer: FileLayer) -> Node:
    x, last = layer.input(), len(layer.argument().shape) - 1
    keeps_channels = last not in np.ravel(layer.constant(1)) % (last + 1)
    layer.require(keeps_channels and layer.result.size == x.tensor.channels, "it must reduce time, and only time")
    return x


def _larger_first(layer: FileLayer) -> list[Node]:
    a, b = sorted((layer.input(0), layer.input(1)), key=lambda x: -x.tensor.size)
    result = layer.result
    fits = b.tensor.rows in (1, result.rows) and b.tensor.channels in (1, result.channels)
    layer.require(fits and (a.tensor.rows, a.tensor.channels) == (result.rows, result.channels), "its sizes differ")
    return [a, b]
