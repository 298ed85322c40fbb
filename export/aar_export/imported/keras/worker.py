"""All that needs TensorFlow. Only the process that `reader.py` starts imports this."""

import functools
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import keras
import numpy as np
import tensorflow as tf

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.frontend.obstacles import Obstacles
from aar_export.imported.original import MAX_BYTES
from aar_export.imported.translation import VERDICT

_HOLDS_CODE = (
    "it is not one of Keras's plain layers, and no code from a model is ever run; convert the model to .tflite"
)
_CONTAINERS = ("Model", "Functional", "Sequential", "__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__")
_DATA = ("__numpy__", "__tensor__", "TensorShape", "DTypePolicy", "FloatDTypePolicy", "Policy")
_PLAIN_PARTS = tuple(f"keras.src.{part}." for part in ("layers", "ops", "initializers", "regularizers", "constraints"))
# Layers that hold code, or read other files.
_OTHER_LAYERS = ("keras.src.layers.core.lambda_layer", "keras.src.layers.preprocessing.")


def convert(path: Path) -> tuple[bytes, list[tuple[str, str]]]:
    """A float .tflite file with a batch of 1, and the place and reason of each layer that it misrepresents."""
    model = _load(path)
    refused: list[tuple[str, str]] = []

    def recurrent(layer: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
        plain = (layer.activation.__name__, layer.recurrent_activation.__name__) == ("tanh", "sigmoid")
        if not plain or not getattr(layer, "reset_after", True) or layer.stateful or mask is not None:
            refused.append(
                (f"layer {layer.name}", "it must use tanh and sigmoid, and reset_after, with no mask or state")
            )
        return _as_one_operator(layer, sequences, len(initial_state))

    def unseeded(layer: Any, sequences: Any, initial_state: Any = None, **options: Any) -> Any:
        if initial_state is not None and any(state is not None for state in initial_state):
            refused.append((f"layer {layer.name}", "its state must start from zeros"))
        return keras.layers.RNN.call(layer, sequences, initial_state, **options)

    owner = tf.Module()
    owner.kept = [variable.value for variable in model.variables]
    with (
        mock.patch.multiple(keras.layers.GRU, inner_loop=recurrent, call=unseeded),
        mock.patch.multiple(keras.layers.LSTM, inner_loop=recurrent, call=unseeded),
        mock.patch.object(keras.layers.TimeDistributed, "call", _steps_as_batch),
    ):
        try:
            traced = tf.function(lambda x: model(x, training=False), autograph=False)
            function = traced.get_concrete_function(tf.TensorSpec((1, *model.inputs[0].shape[1:])))
            converter = tf.lite.TFLiteConverter.from_concrete_functions([function], owner)
            converter.allow_custom_ops = True
            return converter.convert(), list(dict.fromkeys(refused))
        except Exception as error:
            raise ModelError(f"TensorFlow cannot convert it: {_first_line(error)}") from None


def predict(path: Path, inputs: Array) -> Array:
    model = _load(path)
    outputs = model.predict(inputs.reshape(-1, *model.inputs[0].shape[1:]), batch_size=256, verbose=0)
    return np.reshape(keras.tree.flatten(outputs)[0], (len(inputs), -1))


def _as_one_operator(layer: Any, sequences: Any, states: int) -> tuple[Any, Any, list[Any]]:
    """The converter would write a loop. A function that is marked as fusable becomes a custom operator instead."""
    kind, units = type(layer).__name__, layer.units
    with tf.init_scope():
        entry, feedback, *stated = layer.get_weights()
    biases = np.zeros((2, entry.shape[1]), np.float32)
    if stated:
        biases[: stated[0].ndim] = stated[0]
    order = np.arange(entry.shape[1])
    if kind == "GRU":  # Keras has the update gate before the reset gate
        order = order.reshape(3, units)[[1, 0, 2]].ravel()

    @tf.function(experimental_implements=f'name: "KERAS_{kind}" attr {{key: "tfl_fusable_op" value {{b: true}}}}')  # type: ignore[untyped-decorator]
    def operator(x: Any, *weights: Any) -> Any:
        """Only the shape of this result matters, and that it depends on every argument."""
        return tf.matmul(x, weights[0][:units], transpose_b=True) + sum(map(tf.reduce_sum, weights[1:]))

    arrays = (tf.constant(values[order], tf.float32) for values in (entry.T, feedback.T, *biases))
    hidden = operator(sequences[:, ::-1] if layer.go_backwards else sequences, *arrays)
    last = hidden[:, -1]
    # An LSTM's cell is not kept. Whatever reads it gets an operator that is refused by its name.
    return last, hidden, [last, tf.raw_ops.Lgamma(x=last, name="lstm_cell_state")][:states]


def _steps_as_batch(layer: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
    """Keras itself calls the inner layer once for each step."""
    y = layer.layer(tf.reshape(inputs, (-1, *inputs.shape[2:])))
    return tf.reshape(y, (*inputs.shape[:2], *y.shape[1:]))


@functools.cache
def _load(path: Path) -> Any:
    try:
        obstacles = Obstacles()
        for place in _places_with_code(_description(path)):
            obstacles.add(place, _HOLDS_CODE)
        obstacles.refuse(VERDICT)
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        ends = len(model.inputs), len(model.outputs)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"Keras cannot load it: {_first_line(error)}") from None
    if ends != (1, 1):
        raise ModelError(f"the model has {ends[0]} inputs and {ends[1]} outputs; it needs one of each")
    if None in model.inputs[0].shape[1:]:
        raise ModelError(f"its input is {model.inputs[0].shape}; give the model's Input a fixed number of steps")
    return model


def _description(path: Path) -> Any:
    """The model's layers, as JSON. Our copy of a file from Keras 2 loses the options that Keras 3 has dropped."""
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise ModelError(f"it unpacks to more than {4 * MAX_BYTES >> 20} MB")
            archive.getinfo("model.weights.h5")  # the other form of weights can hold pickles
            description = json.loads(archive.read("config.json"))
        return {key: value for key, value in description.items() if key != "compile_config"}
    with h5py.File(path, "r+") as file:
        if "model_config" not in file.attrs:
            raise ModelError("it holds weights alone; save the whole model, with model.save")
        description = json.loads(file.attrs["model_config"], object_hook=_without_dropped_options)
        file.attrs["model_config"] = json.dumps(description)
    return description


def _without_dropped_options(item: dict[str, Any]) -> dict[str, Any]:
    kind, config = item.get("class_name", ""), item.get("config")
    if isinstance(config, dict):
        if config.get("time_major") is False:
            del config["time_major"]
        if kind.startswith(("Depthwise", "Separable")):
            for name in ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"):
                config.pop(name, None)
    return item


def _places_with_code(description: Any) -> Iterator[str]:
    pending = [(description, "the model")]
    while pending:
        item, place = pending.pop()
        if isinstance(item, dict) and "class_name" in item:
            if isinstance(item.get("config"), dict) and "name" in item["config"]:
                place = f"layer {str(item['config']['name'])[:60]} ({str(item['class_name'])[:60]})"
            if not _is_plain(item):
                yield place
                continue
        children = item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        pending += [(child, place) for child in reversed(list(children))]


def _is_plain(item: dict[str, Any]) -> bool:
    """Whether it names one of Keras's own classes that only computes."""
    name, module = str(item["class_name"]), item.get("module") or "keras"
    if name == "function":
        return isinstance(item["config"], str) and hasattr(keras.activations, item["config"])
    if module.partition(".")[0] != "keras":
        return False
    if name in (*_CONTAINERS, *_DATA, "Normalization", "Rescaling"):
        return True
    homes = (
        keras.layers,
        keras.initializers,
        keras.regularizers,
        keras.constraints,
        keras.src.ops.numpy,
        keras.src.ops.nn,
    )
    found = [getattr(home, name) for home in homes if isinstance(getattr(home, name, None), type)]
    return any(
        kind.__module__.startswith(_PLAIN_PARTS) and not kind.__module__.startswith(_OTHER_LAYERS) for kind in found
    )


def _first_line(error: Exception) -> str:
    cause = str(error).rpartition("Exception encountered: ")[2]
    return next(iter(cause.strip().splitlines()), type(error).__name__)[:300]
