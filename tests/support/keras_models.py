"""Keras networks, quantised by TensorFlow's own converter. Run it as a script to write them into a folder.

TensorFlow and torch cannot safely share a process, so tests and benchmarks start this one apart.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.keras import Input, Model, layers, ops, utils


class RandomNetwork:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        utils.set_random_seed(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def options(self, x, keep_length=False):
        size = self.pick(1, 2, 3, 5, 7)
        stride, dilation = self.pick((1, 1), (1, 1), (1, 2), (1, 3), *[(2, 1), (3, 1)] * (not keep_length))
        valid = not keep_length and x.shape[1] > size * dilation + 4
        return {
            "kernel_size": size,
            "strides": stride,
            "dilation_rate": dilation,
            "padding": self.pick("same", "valid" if valid else "same"),
            "activation": self.pick("relu", "relu", "relu6", None),
            "bias_initializer": "random_normal",
        }

    def conv(self, x):
        return layers.Conv1D(self.pick(3, 8, 12, 17), **self.options(x))(x)

    def causal(self, x):
        return layers.Conv1D(6, **self.options(x, keep_length=True) | {"padding": "causal"})(x)

    def depthwise(self, x):
        return layers.DepthwiseConv1D(depth_multiplier=self.pick(1, 1, 2), **self.options(x))(x)

    def separable(self, x):
        return layers.SeparableConv1D(self.pick(5, 16), **self.options(x))(x)

    def pool(self, x):
        pool = self.pick(layers.MaxPooling1D, layers.AveragePooling1D)
        return pool(self.pick(2, 3), self.pick(None, 2), self.pick("same", "valid" if x.shape[1] > 4 else "same"))(x)

    def residual(self, x):
        added = layers.Add()([x, layers.Conv1D(x.shape[2], **self.options(x, keep_length=True))(x)])
        return self.pick(layers.ReLU(), layers.ReLU(6.0), layers.Identity())(added)

    def branches(self, x):
        return layers.Concatenate()([x, *(layers.Conv1D(n, **self.options(x, keep_length=True))(x) for n in (4, 7))])

    def norm(self, x):
        shifted = {f"{name}_initializer": "random_normal" for name in ("beta", "moving_mean")}
        return layers.BatchNormalization(gamma_initializer="he_normal", **shifted)(x)

    def rectifier(self, x):
        return layers.ReLU(self.pick(None, 6.0))(self.pool(x))

    def as_image(self, x):
        image = layers.Reshape((x.shape[1], 1, x.shape[2]))(x)
        y = layers.Conv2D(6, (3, 1), padding="same", dilation_rate=(self.pick(1, 2), 1))(image)
        return layers.Reshape((x.shape[1], 6))(y)

    def build(self):
        steps, channels = int(self.random.integers(20, 130)), self.pick(1, 3, 6)
        flat = self.pick(True, False, False)  # as Edge Impulse takes its input
        window = Input((steps * channels,) if flat else (steps, channels), batch_size=self.pick(None, 1))
        x = self.conv(layers.Reshape((steps, channels))(window) if flat else window)
        blocks = (self.conv, self.causal, self.depthwise, self.separable, self.pool, self.residual, self.branches)
        for _ in range(self.pick(3, 4, 5)):
            x = self.pick(*blocks, self.norm, self.rectifier, self.as_image)(x)
        x = self.pick(layers.Flatten, layers.GlobalAveragePooling1D, layers.GlobalMaxPooling1D)()(x)
        x = layers.Dense(self.pick(7, 16), "relu", bias_initializer="random_normal")(x)
        return Model(window, layers.Dense(self.pick(2, 5), self.pick("softmax", "softmax", "sigmoid", None))(x))


class RandomSeries(RandomNetwork):
    """As temporal convolutional networks are built: residual blocks and rearrangements, then the last step."""

    def leaky(self, x):
        return layers.LeakyReLU(self.pick(0.1, 0.3))(layers.Conv1D(8, 3, padding="causal", dilation_rate=2)(x))

    def gated(self, x):
        a, b = ops.split(layers.Conv1D(12, 2, padding="causal")(x), 2, axis=2)
        return layers.Multiply()([ops.tanh(a), ops.sigmoid(b)])

    def sliced(self, x):
        return x[:, self.pick(slice(2, None), slice(None, -1), slice(None, None, 2), slice(None, None, -1)), 1:]

    def turned(self, x):
        return layers.Permute((2, 1))(layers.Conv1D(9, 1, activation="relu")(layers.Permute((2, 1))(self.conv(x))))

    def grouped(self, x):
        return layers.Conv1D(6, 3, padding="same", groups=2, activation="relu")(layers.Conv1D(8, 1)(x))

    def padded(self, x):
        return layers.MaxPooling1D()(layers.ZeroPadding1D((2, 1))(x))

    def build(self):
        window = Input((int(self.random.integers(24, 60)), 3), batch_size=1)
        x = layers.Conv1D(8, 3, activation="relu")(window)
        blocks = (self.leaky, self.gated, self.sliced, self.turned, self.grouped, self.padded, self.residual)
        for block in self.random.choice(blocks, 4, replace=False):
            x = block(x)
        x = x[:, -1] if self.pick(True, False) else layers.Flatten()(ops.stack([x[:, 0], x[:, -1]], self.pick(1, 2)))
        return Model(window, layers.Dense(4, bias_initializer="random_normal")(x))


class RandomImage(RandomNetwork):
    """Over time and a second axis."""

    def options(self, x):
        size = self.pick((3, 3), (3, 3), (5, 1), (1, 1), (1, 3), (4, 2), (2, 5))
        strides, dilation = self.pick((1, 1), (1, 1), (1, 1), (2, 1), (1, 2))
        valid = all(length > taps * dilation + 1 for length, taps in zip(x.shape[1:3], size, strict=True))
        return {
            "kernel_size": size,
            "strides": strides,
            "dilation_rate": dilation,
            "padding": self.pick("same", "valid" if valid else "same"),
            "activation": self.pick("relu", "relu", "relu6", None),
            "bias_initializer": "random_normal",
        }

    def conv(self, x):
        return layers.Conv2D(self.pick(4, 7, 8, 12), **self.options(x))(x)

    def depthwise(self, x):
        return layers.DepthwiseConv2D(depth_multiplier=self.pick(1, 1, 1, 2), **self.options(x))(x)

    def grouped(self, x):
        return layers.Conv2D(8, (3, 2), padding="same", groups=2)(layers.Conv2D(6, 1, activation="relu")(x))

    def pool(self, x):
        pool = self.pick(layers.MaxPooling2D, layers.AveragePooling2D)
        return pool(self.pick((2, 2), (3, 1), (3, 3), (1, 2)), self.pick(None, 1), "same")(x)

    def build(self):
        shape = int(self.random.integers(12, 40)), self.pick(3, 6, 10), self.pick(1, 1, 2)
        window = Input(shape, batch_size=self.pick(None, 1))
        x = self.conv(window)
        for _ in range(3):
            x = self.pick(self.conv, self.depthwise, self.depthwise, self.grouped, self.pool, self.norm)(x)
        x = self.pick(layers.Flatten, layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)()(x)
        return Model(window, layers.Dense(4, self.pick("softmax", None), bias_initializer="random_normal")(x))


def fused_lstm(seed, int8):
    """Two layers, marked as Keras 2 marked them, so that the converter writes UNIDIRECTIONAL_SEQUENCE_LSTM."""
    random = np.random.default_rng(seed)

    def layer(x, width, name):
        @tf.function(experimental_attributes={"api_implements": f"lstm_{name}", "time_major": False})
        def lstm(x, hidden, cell, *weights):
            y = (x @ weights[0])[..., :width] + sum(map(tf.reduce_sum, (hidden, cell, *weights[1:])))
            return y[:, -1], y, y[:, -1], y[:, -1], tf.constant(0.0)

        sizes = (x.shape[2], 4 * width), (width, 4 * width), 4 * width
        weights = (tf.constant(random.normal(0, 0.4, size), tf.float32) for size in sizes)
        return lstm(x, tf.zeros((1, width)), tf.zeros((1, width)), *weights)[1]

    function = tf.function(lambda x: layer(layer(x, 9, 1), 4, 2)[:, -1]).get_concrete_function(
        tf.TensorSpec((1, 30, 3))
    )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    return in_int8(converter, (30, 3)) if int8 else converter.convert()


def recurrent():
    """DeepConvLSTM in small, with the layers that only a Keras file can bring."""
    utils.set_random_seed(0)
    x = window = Input((24, 3))
    x = layers.Normalization(mean=[0, 1, 2], variance=[1, 4, 2])(x)
    x = layers.TimeDistributed(layers.Conv1D(6, 3, activation="elu"))(layers.Reshape((4, 6, 3))(x))
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True))(layers.Reshape((16, 6))(x))
    x = layers.GRU(7, bias_initializer="random_normal")(layers.Dropout(0.5)(layers.BatchNormalization()(x)))
    return Model(window, layers.Dense(3, "softmax")(x))


def convert(model, float_ends=False, per_channel_dense=True):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter._experimental_disable_per_channel_quantization_for_dense_layers = not per_channel_dense
    return in_int8(converter, model.input_shape[1:], tf.float32 if float_ends else tf.int8)


def in_int8(converter, shape, ends=tf.int8):
    random = np.random.default_rng(0)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [random.normal(0.3, 2, (1, *shape)).astype(np.float32)] for _ in range(16)
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = ends
    return converter.convert()


def typical():
    """Three networks as tutorials write them, on 128 x 6 windows. They end in logits: BakeNN imports no softmax."""

    def stack(*parts):
        x = window = Input((128, 6), batch_size=1)
        for part in (*parts, layers.Dense(4)):
            x = part(x)
        model = Model(window, x)
        # The converter drops a bias of zeros, which no trained network has.
        model.set_weights([w + random.normal(0, 0.05, w.shape) * (w.ndim == 1) for w in model.get_weights()])
        return model

    def blocks(second):
        first = [layers.Conv1D(16, 5, padding="same", activation="relu"), layers.MaxPooling1D()]
        rest = [second(32, 5, padding="same", activation="relu"), layers.MaxPooling1D()]
        return (
            *first,
            *rest,
            second(32, 3, padding="same", activation="relu"),
            layers.MaxPooling1D(),
            layers.Flatten(),
        )

    random = np.random.default_rng(0)
    utils.set_random_seed(0)
    return {
        "cnn": stack(*blocks(layers.Conv1D)),
        "separable": stack(*blocks(layers.SeparableConv1D)),
        "mlp": stack(layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(32, "relu")),
    }


def awkward():
    """Networks that the converter or TFLite Micro treats in a way of its own."""
    utils.set_random_seed(0)
    window = Input((32, 3))
    x = layers.Conv1D(8, 5)(window)
    return {
        "lone-relu6": Model(window, layers.Flatten()(layers.Add()([layers.ReLU(6.0)(x), x]))),
        "dense-over-time": Model(window, layers.Dense(4)(x)),
    }


def content_of(name):
    """A random network is named for its family, its seed and any other type than int8, as in image-3-float."""
    family, seed, kind = [*name.split("-"), "", ""][:3]
    if family == "lstm":
        return fused_lstm(int(seed), not kind)
    if family not in FAMILIES:
        return convert((awkward() | typical())[name], per_channel_dense=False)
    model = FAMILIES[family](int(seed)).build()
    if not kind:
        return convert(model, int(seed) % 2 == 1, int(seed) % 3 > 0)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if kind == "uint8":
        return in_int8(converter, model.input_shape[1:], tf.uint8)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] * (kind != "float")
    converter.target_spec.supported_types = [tf.float16] * (kind == "float16")
    return converter.convert()


FAMILIES = {"plain": RandomNetwork, "series": RandomSeries, "image": RandomImage}

if __name__ == "__main__":
    folder, wanted = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for name in wanted:
        if name.startswith("recurrent."):
            recurrent().save(folder / name)
        else:
            (folder / f"{name}.tflite").write_bytes(content_of(name))
