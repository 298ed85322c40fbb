"""How each ONNX operator becomes graph nodes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import TypeAlias

import numpy as np
from onnx import TensorProto

from aar.graph import ops
from aar.graph.frontend import filters, layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View
from aar.graph.ops.planar import Sliding
from aar_export.imported.onnx.layer import OnnxLayer, Value

Rule: TypeAlias = Callable[[OnnxLayer], Value | Sequence[Value]]


def _moved(layer: OnnxLayer) -> list[Value]:
    """An operator that only moves values is run on their places. See `View.moved`."""
    x, others = layer.view(), {name: layer.constant(i) for i, name in enumerate(layer.node.input) if i and name}
    if layer.node.op_type == "Pad":
        require(not np.any(layer.optional(2, layer.attribute("value"))), "it must pad with zeros")
    results = layer.evaluate({layer.node.input[0]: (x.places + 1).astype(np.float32), **others})
    return [View(x.node, places.astype(np.int64) - 1) for places in results]


def _shape(layer: OnnxLayer) -> Value:
    return np.array(layer.view().shape[layer.attribute("start", 0) : layer.attribute("end")], np.int64)


def _slidings(layer: OnnxLayer, sizes: Sequence[int]) -> list[Sliding]:
    count, slidings = len(sizes), []
    strides, dilations = (layer.attribute(name, [1] * count) for name in ("strides", "dilations"))
    pads, mode = layer.attribute("pads", [0] * 2 * count), layer.attribute("auto_pad", "NOTSET")
    for axis, (size, length) in enumerate(zip(sizes, layer.view().shape[2:], strict=True)):
        sliding = Sliding(size, strides[axis], dilations[axis], (pads[axis], pads[axis + count]))
        sliding = sliding.same(length) if mode.startswith("SAME") else sliding
        slidings.append(replace(sliding, padding=sliding.padding[::-1]) if mode == "SAME_LOWER" else sliding)
    return slidings


def _conv(layer: OnnxLayer) -> View:
    weights = layer.constant(1)
    return filters.convolve_channels_first(
        layer.view(), weights, layer.optional(2), *_slidings(layer, weights.shape[2:])
    )


def _pool(layer: OnnxLayer) -> View:
    axes = _slidings(layer, layer.attribute("kernel_shape"))
    counts_padding, ceil_mode = (bool(layer.attribute(name)) for name in ("count_include_pad", "ceil_mode"))
    return filters.pool_channels_first(layer.view(), layer.node.op_type == "MaxPool", axes, counts_padding, ceil_mode)


def _global_pool(summary: Callable[..., View], layer: OnnxLayer) -> View:
    return summary(layer.view(), range(2, layer.view().rank))


def _reduce(summary: Callable[..., View], layer: OnnxLayer) -> View:
    x = layer.view()
    axes = tuple(int(axis) % x.rank for axis in layer.optional(1, layer.attribute("axes", range(x.rank))))
    y = summary(x, axes)
    return y if layer.attribute("keepdims", 1) else y.moved(lambda places: places.squeeze(axes))


def _gemm(layer: OnnxLayer) -> View:
    x, weights = layer.view().swap(0, layer.attribute("transA", 0)), layer.constant(1)
    weights = (weights if layer.attribute("transB") else weights.T) * layer.attribute("alpha", 1)
    y = layers.dense(x, layers.float_conv(weights))
    return layers.add(y, layer.constant(2) * layer.attribute("beta", 1)) if layer.has(2) else y


def _batch_norm(layer: OnnxLayer) -> View:
    require(not layer.attribute("training_mode"), "the model must be exported for evaluation")
    gain, bias, mean, variance = map(layer.constant, (1, 2, 3, 4))
    return layers.batch_norm(layer.view(), 1, mean, variance, gain, bias, epsilon=layer.attribute("epsilon", 1e-5))


def _layer_norm(layer: OnnxLayer) -> View:
    x = layer.view()
    require(layer.attribute("axis", -1) in (-1, x.rank - 1), "it must normalise the last dimension alone")
    return layers.layer_norm(x, layer.constant(1), layer.optional(2), layer.attribute("epsilon", 1e-5))


def _softmax(layer: OnnxLayer) -> View:
    """Before opset 13 it took all axes from `axis` on together."""
    x = layer.view()
    if layer.opset >= 13:
        return layers.over(x, layer.attribute("axis", -1), ops.Softmax())
    return layers.over(x.reshape(-1, prod(x.shape[layer.attribute("axis", 1) :])), 1, ops.Softmax()).reshape(*x.shape)


def _log_softmax(layer: OnnxLayer) -> View:
    """It shifts all scores alike, which changes no label."""
    x = layer.view()
    require(layer.is_last and x.places.size == x.shape[-1], "it may only be the last operator, on a row of scores")
    return x


def _clip(layer: OnnxLayer) -> View:
    low, high = layer.optional(1, layer.attribute("min", -np.inf)), layer.optional(2, layer.attribute("max", np.inf))
    return layers.clip(layer.view(), np.asarray(low).item(), np.asarray(high).item())


def _selu(layer: OnnxLayer) -> View:
    y = layers.each(layer.view(), ops.Elu(layer.attribute("alpha", 1.6732632)))
    return layers.multiply(y, layer.attribute("gamma", 1.050701))


def _cast(layer: OnnxLayer) -> View:
    require(
        layer.attribute("to") in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE), "it must give floats"
    )
    return layer.view()


def _quantize(layer: OnnxLayer) -> View:
    """Its rounding is left to our own. Where its range starts at zero it may stand for a ReLU, or a ReLU6, as well."""
    scale, zero_point = layer.constant(1), layer.optional(2, np.zeros((), np.uint8))
    limits = np.iinfo(zero_point.dtype)
    if scale.size > 1 or zero_point.item() > limits.min:
        return layer.view()
    return layers.clip(layer.view(), 0, scale.item() * (limits.max - limits.min))


def _recurrent(kind: type[ops.Gru | ops.Lstm], order: list[int], layer: OnnxLayer) -> list[Value]:
    """`order` gives the place of each of torch's gates among ONNX's. The LSTM's third output, its cell, is not kept."""
    direction, layout = layer.attribute("direction", "forward"), layer.attribute("layout", 0)
    x, (entry, feedback) = layer.view().swap(0, layout), map(layer.constant, (1, 2))
    usual = [b"sigmoid", *[b"tanh"] * kind.states] * len(entry)
    require([name.lower() for name in layer.attribute("activations", usual)] == usual, "it must use sigmoid and tanh")
    require(not (layer.has(7) or layer.attribute("clip") or layer.attribute("input_forget")), "no peepholes or clip")
    require(kind is ops.Lstm or layer.attribute("linear_before_reset"), "it must have linear_before_reset")
    require(
        x.shape[1] == 1 and np.all(layer.optional(4, x.shape[0]) == x.shape[0]), "it must run over the whole window"
    )
    require(not any(np.any(layer.optional(at)) for at in (5, 6)), "its state must start from zeros")
    biases = layer.optional(3, np.zeros((len(entry), 2 * entry.shape[1]))).reshape(len(entry), 2, -1)
    rows = np.arange(entry.shape[1]).reshape(kind.gates, -1)[order].ravel()
    steps, finals = [], []
    for i, backwards in enumerate({"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]):
        convs = (layers.float_conv(weights[i, rows], biases[i, j, rows]) for j, weights in enumerate((entry, feedback)))
        hidden = layers.recurrent(x[:, 0], kind, next(convs), next(convs), backwards)
        steps.append(hidden[:, None, None])
        finals.append(hidden[0 if backwards else -1][None, None])
    every, last = layers.concatenate(steps, 1), layers.concatenate(finals, 0)
    return [every.transpose(2, 0, 1, 3), last.swap(0, 1)] if layout else [every, last]


def _binary(function: Callable[[layers.Operand, layers.Operand], View]) -> Rule:
    return lambda layer: function(layer.operand(0), layer.operand(1))


def _function(op: ops.Activation) -> Rule:
    return lambda layer: layers.each(layer.view(), op)


MOVES = ("Expand", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze")

RULES: dict[str, Rule] = {
    **dict.fromkeys(MOVES, _moved),
    **dict.fromkeys(("DequantizeLinear", "Dropout", "Identity"), OnnxLayer.view),
    "Add": _binary(layers.add),
    "AveragePool": _pool,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": _clip,
    "Concat": lambda layer: layers.concatenate(
        [*map(layer.operand, range(len(layer.node.input)))], layer.attribute("axis")
    ),
    "Conv": _conv,
    "Div": _binary(layers.divide),
    "Elu": lambda layer: layers.each(layer.view(), ops.Elu(layer.attribute("alpha", 1.0))),
    "GRU": partial(_recurrent, ops.Gru, [1, 0, 2]),
    "Gelu": _function(ops.Activation("gelu")),
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_global_pool, layers.mean),
    "GlobalMaxPool": partial(_global_pool, layers.largest),
    "HardSigmoid": lambda layer: layers.hard_sigmoid(
        layer.view(), layer.attribute("alpha", 0.2), layer.attribute("beta", 0.5)
    ),
    "HardSwish": lambda layer: layers.multiply(layer.view(), layers.hard_sigmoid(layer.view())),
    "LSTM": partial(_recurrent, ops.Lstm, [0, 2, 3, 1]),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda layer: layers.leaky_relu(layer.view(), layer.attribute("alpha", 0.01)),
    "LogSoftmax": _log_softmax,
    "MatMul": lambda layer: layers.dense(layer.view(), layers.float_conv(layer.constant(1).T)),
    "MaxPool": _pool,
    "Mul": _binary(layers.multiply),
    "Neg": lambda layer: layers.multiply(layer.view(), -1.0),
    "PRelu": lambda layer: layers.leaky_relu(layer.view(), layer.constant(1)),
    "QuantizeLinear": _quantize,
    "ReduceMax": partial(_reduce, layers.largest),
    "ReduceMean": partial(_reduce, layers.mean),
    "ReduceSum": partial(_reduce, partial(layers.mean, total=True)),
    "Relu": _function(ops.Activation("relu")),
    "Selu": _selu,
    "Shape": _shape,
    "Sigmoid": _function(ops.Activation("sigmoid")),
    "Softmax": _softmax,
    "Sub": _binary(layers.subtract),
    "Tanh": _function(ops.Activation("tanh")),
}

# On constants alone, these are worked out as the file is read. None takes longer than its result is large.
ON_CONSTANTS = {
    *MOVES,
    *("Abs", "Add", "Cast", "CastLike", "Ceil", "Concat", "Constant", "ConstantOfShape", "DequantizeLinear", "Div"),
    *("Equal", "Floor", "Identity", "Max", "Min", "Mod", "Mul", "Neg", "Pow", "QuantizeLinear", "Range", "Reciprocal"),
    *("ReduceL2", "ReduceProd", "ReduceSum", "Shape", "Sqrt", "Sub", "Where"),
}
