"""Rules for recurrent layers. Each docstring is a row of the manual's table."""

from dataclasses import replace

import numpy as np

from aar.graph import ops
from aar.graph.frontend import layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View, apply
from aar.graph.ops.fused_lstm import gate_tensor
from aar_export.imported.tflite.filters import integer_weights
from aar_export.imported.tflite.flatbuffer import ACTIVATIONS
from aar_export.imported.tflite.layer import FileLayer, format_of, same_format

# The fused LSTM's inputs. Each range is of the input, forget, new and output gates.
_ENTRY, _FEEDBACK, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELL = 18, 19
_VARIANTS = (9, 10, 11, 16, 17, 20, 21, 22, 23)  # peepholes, projection and layer norm


def unidirectional_sequence_lstm(layer: FileLayer) -> View:
    """With tanh, and with no peepholes, projection or layer norm. Its state starts from zero in each window."""
    plain = all(map(layer.has, _ENTRY)) and not any(map(layer.has, _VARIANTS))
    require(plain, "it must have four gates, and no peepholes, projection or layer norm")
    require(ACTIVATIONS.get(layer.options.fusedActivationFunction) == "TANH", "its activation must be tanh")
    x = layer.view().swap(0, int(layer.options.timeMajor))
    require(x.rank == 3 and x.shape[0] == 1, "it may run over one sequence of each window")
    if layer.is_int8:
        hidden = _int8_lstm(layer, x[0])
    else:
        entry, feedback, bias = (np.concatenate([*map(layer.constant, at)]) for at in (_ENTRY, _FEEDBACK, _BIASES))
        hidden = layers.recurrent(x[0], ops.Lstm, layers.float_conv(entry, bias), layers.float_conv(feedback), False)
    return hidden[None].swap(0, int(layer.options.timeMajor))


def _int8_lstm(layer: FileLayer, x: View) -> View:
    cell, steps = layer.argument(_CELL), x.shape[0]
    bits = -np.log2(cell.scales[0])
    require(cell.dtype == "int16" and abs(bits - round(bits)) < 1e-3 and 0 <= bits <= 24, "its cell must be int16")
    require(same_format(format_of(layer.argument(_HIDDEN)), layer.result), "its state must have its output's scale")
    clip = int(min(layer.options.cellClip / float(cell.scales[0]), 2**15 - 1))
    limits = (-clip, clip) if layer.options.cellClip > 0 else (-(2**15), 2**15 - 1)
    feedback = _gates(layer, _FEEDBACK, [None] * 4)
    require(len(feedback.weights) == 4 * feedback.weights.shape[1], "its weights do not fit each other")
    lstm = ops.FusedLstm(replace(feedback, weights=feedback.weights[:, None]), round(bits), limits)
    gates = layers.dense(x, _gates(layer, _ENTRY, list(_BIASES)), gate_tensor(1, 1))
    return View.of(apply(lstm, gates.matrix(steps), like=layer.result), (steps, -1))


def _gates(layer: FileLayer, weights_at: range, biases_at: list[int | None]) -> ops.Conv:
    """The four gates' dense layers as one."""
    require(all(len(layer.argument(at).scales) == 1 for at in weights_at), "each gate's weights must have one scale")
    parts = [integer_weights(layer, layer.constant(w), w, b) for w, b in zip(weights_at, biases_at, strict=True)]
    weights, bias, scale = (
        np.concatenate([vars(p)[name] for p in parts]) for name in ("weights", "bias", "weight_scale")
    )
    return ops.Conv(weights, bias, scale, float32_product=True)


def keras_recurrent(layer: FileLayer) -> View:
    """The custom operator that stands for a GRU or an LSTM in a file from `keras.worker`."""
    x, kind = layer.view(), ops.Gru if layer.operator.kind == "KERAS_GRU" else ops.Lstm
    require(x.shape[0] == 1, "it may run over one sequence of each window")
    entry, feedback = (layers.float_conv(layer.constant(at), layer.constant(at + 2)) for at in (1, 2))
    return layers.recurrent(x[0], kind, entry, feedback, False)[None]


RULES = (unidirectional_sequence_lstm,)
