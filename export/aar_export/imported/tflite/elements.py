"""Rules for functions, arithmetic and reductions. Each docstring is a row of the manual's table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aar.arithmetic import fixed_point as split
from aar.arithmetic import requantise
from aar.arrays import Array
from aar.graph import fixed_point, ops
from aar.graph.frontend import layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View, apply
from aar_export.imported.tflite.layer import FileLayer, Value

_EVERY_INT8 = np.arange(-128, 128)


def quantize(layer: FileLayer) -> Value:
    """From float32, int8 or uint8, to int8 or uint8."""
    if not layer.is_int8:
        return layer.operand()
    x = layer.view()
    if x.node.tensor.is_float:
        return layers.each(x, ops.Quantise(), layer.result)
    return layer.lookup(x, _rescaled(layer, x.node.tensor.scale / layer.result.scale))


def dequantize(layer: FileLayer) -> Value:
    """To float32."""
    if not layer.is_int8:
        return layer.operand()
    x = layer.view().compact()
    return layers.each(x, ops.Convert.plain(x.node.tensor.channels))


def relu(layer: FileLayer) -> View:
    """Also RELU6. Alone, or fused into another operator."""
    x, kind = layer.view(), layer.operator.kind
    if not layer.is_int8:
        return layer.activated(x, kind)
    return layer.lookup(x, np.clip(_rescaled(layer, _float32_ratio(layer)), *layer.clamp(kind)))


def leaky_relu(layer: FileLayer) -> View:
    """With a slope of 0 or more."""
    x, slope = layer.view(), layer.options.alpha
    require(slope >= 0, "its slope must not be negative")
    if not layer.is_int8:
        return layers.leaky_relu(x, slope)
    negative, positive = (_rescaled(layer, _float32_ratio(layer, factor)) for factor in (slope, 1))
    return layer.lookup(x, np.where(_centred(layer) < 0, negative, positive))


def logistic(layer: FileLayer) -> View:
    """In int8, the output has scale 1/256 and zero point -128."""
    if not layer.is_int8:
        return layers.each(layer.view(), ops.Activation("sigmoid"))
    _require_output(layer, 256, -128)

    def function(x: Array) -> Array:
        upper = fixed_point.reciprocal_of_one_plus(fixed_point.exp_of_negative(-np.abs(x), 4))
        return fixed_point.halve(np.select([x > 0, x < 0], [upper, fixed_point.ONE - upper], 1 << 30), 23) - 128

    return _saturating(layer, function)


def tanh(layer: FileLayer) -> View:
    """In int8, the output has scale 1/128 and zero point 0."""
    if not layer.is_int8:
        return layers.each(layer.view(), ops.Activation("tanh"))
    _require_output(layer, 128, 0)

    def function(x: Array) -> Array:
        """2 / (1 + e^-2x) - 1. Reading x with one more whole bit doubles it."""
        size = 2 * fixed_point.reciprocal_of_one_plus(fixed_point.exp_of_negative(-np.abs(x), 5)) - 2**31
        return fixed_point.halve(np.sign(x) * size, 24)

    return _saturating(layer, function)


def softmax(layer: FileLayer) -> View:
    """In int8, over at most 500 values, to scale 1/256 and zero point -128."""
    x, beta = layer.view(), layer.options.beta
    if not layer.is_int8:
        return layers.over(x if beta == 1 else layers.multiply(x, beta), -1, ops.Softmax())
    _require_output(layer, 256, -128)
    require(x.shape[-1] <= 500, "it may have at most 500 classes")
    require(beta * x.node.tensor.scale * 2**26 > 1, "its input's scale is too small")
    return layers.over(x, -1, ops.IntegerSoftmax(beta), layer.result)


def mean(layer: FileLayer) -> View:
    """Over any axes."""
    if not layer.is_int8:
        return _reduced(layer, layers.mean)
    return _reduced(layer, layers.summary, lambda node: apply(ops.IntegerMean(), node, like=layer.result))


def reduce_max(layer: FileLayer) -> View:
    """Over any axes."""
    return _reduced(layer, layers.largest)


def add(layer: FileLayer) -> Value:
    """With any broadcasting."""
    if not layer.is_int8:
        return _float(layer, layers.add, np.add)
    return _int8(layer, ops.IntegerAdd(*layer.clamp()), *layers.larger_first(layer.view(0), layer.view(1)))


def sub(layer: FileLayer) -> Value:
    """As ADD."""
    if not layer.is_int8:
        return _float(layer, layers.subtract, np.subtract)
    return _int8(layer, ops.IntegerAdd(*layer.clamp(), sign=-1), layer.view(0), layer.view(1))


def mul(layer: FileLayer) -> Value:
    """As ADD."""
    if not layer.is_int8:
        return _float(layer, layers.multiply, np.multiply)
    return _int8(layer, ops.IntegerMultiply(*layer.clamp()), *layers.larger_first(layer.view(0), layer.view(1)))


def _float(layer: FileLayer, on_views: Callable[..., View], on_arrays: Callable[..., Array]) -> Value:
    a, b = layer.operand(0), layer.operand(1)
    return layer.activated(on_views(a, b)) if isinstance(a, View) or isinstance(b, View) else on_arrays(a, b)


def _int8(layer: FileLayer, op: ops.IntegerAdd | ops.IntegerMultiply, a: View, b: View) -> View:
    a, other = layers.aligned(a, b)
    return View(apply(op, a.node, other, like=layer.result), a.places)


def _reduced(layer: FileLayer, summary: Callable[..., View], *arguments: Any) -> View:
    x = layer.view()
    axes = tuple({axis % x.rank for axis in layer.integers(1)})
    y = summary(x, axes, *arguments)
    return y if layer.options.keepDims else y.moved(lambda places: places.squeeze(axes))


def _centred(layer: FileLayer) -> Array:
    return _EVERY_INT8 - layer.view().node.tensor.zero_point


def _float32_ratio(layer: FileLayer, factor: float = 1.0) -> float:
    return float(np.float32(layer.view().node.tensor.scale) * np.float32(factor) / np.float32(layer.result.scale))


def _rescaled(layer: FileLayer, ratio: float) -> Array:
    return requantise(_centred(layer), *split(np.array(ratio))) + layer.result.zero_point


def _saturating(layer: FileLayer, function: Callable[[Array], Array]) -> View:
    """`function` takes numbers of 4 whole bits in 32. Beyond their range the output is at an end of its own."""
    multiplier, shift = split(np.array(layer.view().node.tensor.scale * 2**27))
    x, radius = _centred(layer), (15 << 27) >> max(int(shift), 0)
    within = function(requantise(np.clip(x, -radius, radius), multiplier, shift))
    return layer.lookup(layer.view(), np.select([x <= -radius, x >= radius], [-128, 127], within))


def _require_output(layer: FileLayer, steps: int, zero_point: int) -> None:
    fits = (layer.result.scale, layer.result.zero_point) == (1 / steps, zero_point)
    require(fits, f"its output must have scale 1/{steps} and zero point {zero_point}")


def _limit(layer: FileLayer) -> float:
    require(layer.constant(1).size == 1, "its limit must be one number")
    return float(layer.constant(1).item())


def _matmul(layer: FileLayer) -> View:
    weights = layer.constant(1)
    require(weights.size == np.prod(weights.shape[-2:]) and not layer.options.adjX, "it must multiply by one matrix")
    weights = weights.reshape(weights.shape[-2:])
    return layers.dense(layer.view(), layers.float_conv(weights if layer.options.adjY else weights.T))


RULES = mean, reduce_max, add, sub, mul, relu, leaky_relu, logistic, tanh, softmax, quantize, dequantize

FLOAT_RULES: dict[str, Callable[[FileLayer], Value]] = {
    "BATCH_MATMUL": _matmul,
    "DIV": lambda layer: _float(layer, layers.divide, np.divide),
    "ELU": lambda layer: layers.each(layer.view(), ops.Elu(1.0)),
    "GELU": lambda layer: layers.each(layer.view(), ops.Activation("gelu")),
    "HARD_SWISH": lambda layer: layers.multiply(layer.view(), layers.hard_sigmoid(layer.view())),
    "L2_NORMALIZATION": lambda layer: layers.over(layer.view(), -1, ops.UnitNorm(1e-6)),
    "MAXIMUM": lambda layer: layers.clip(layer.view(), _limit(layer)),
    "MINIMUM": lambda layer: layers.clip(layer.view(), -np.inf, _limit(layer)),
    "NEG": lambda layer: layers.multiply(layer.view(), -1.0),
    "PRELU": lambda layer: layers.leaky_relu(layer.view(), layer.constant(1)),
    "RELU_N1_TO_1": relu,
    "RELU_0_TO_1": lambda layer: layers.clip(layer.view(), 0, 1),
    "SUM": lambda layer: _reduced(layer, layers.mean, True),
}
