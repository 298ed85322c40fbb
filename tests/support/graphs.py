"""Graphs with random weights that between them use every operator. None needs torch."""

import numpy as np

from aar.graph import build, ops
from aar.graph.core import Graph
from aar.graph.heads import Largest
from aar.graph.model import Model
from aar.graph.passes.quantise import quantise
from aar.graph.passes.simplify import simplify
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape


def random_windows(count, steps=50, channels=6, seed=0):
    """Gravity in a random direction, under noise from faint to violent."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(count, steps, channels)) * random.uniform(20, 1500, (count, 1, 1))
    return (noise + random.normal(0, 1200, (count, 1, channels))).astype(np.int16)


def extreme_windows(steps, channels, seed=0):
    """Zeros, both rails, and full-scale noise."""
    random = np.random.default_rng(seed)
    size = (steps, channels)
    rails = [np.zeros(size), np.full(size, 32767), np.full(size, -32768), random.choice([-32768, 32767], size)]
    return np.stack([*rails, random.integers(-32768, 32768, size)]).astype(np.int16)


class Layers:
    """Builds float layers with seeded weights."""

    def __init__(self, steps, channels, seed=0):
        self.random = np.random.default_rng(seed)
        self.window = build.window(steps, channels)
        self.x = build.apply(ops.Convert(0, self.normal(channels) * 200, np.full(channels, 1e-3, "f4")), self.window)

    def normal(self, *size):
        return self.random.normal(size=size).astype(np.float32)

    def conv(self, x, filters, taps=1, relu=True, groups=1, **options):
        depth = x.tensor.channels // groups
        options.setdefault("padding", ((taps - 1) // 2, taps // 2))
        weights, bias = self.normal(filters, taps, depth) / np.float32(taps * depth) ** 0.5, self.normal(filters) / 4
        return build.apply(ops.Conv(weights, bias, groups=groups, low=0.0 if relu else None, **options), x)

    def dense(self, x, filters):
        return self.conv(x, filters, relu=False)

    def mean(self, x):
        return build.apply(ops.Mean(np.ones(x.tensor.channels, "f4")), x)

    def attention_pool(self, x):
        return build.apply(ops.AttentionPool(self.normal(x.tensor.channels), np.ones(x.tensor.channels, "f4")), x)

    def layer_norm(self, x):
        channels = x.tensor.channels
        return build.apply(ops.LayerNorm(1 + self.normal(channels) / 4, self.normal(channels) / 4, 1e-5), x)

    def self_attention(self, x, heads):
        width = x.tensor.channels // heads
        parts = [build.apply(ops.Attention(), *(self.dense(x, width) for _ in "qkv")) for _ in range(heads)]
        mixed = self.dense(build.apply(ops.Concat(), *parts), x.tensor.channels)
        return self.layer_norm(build.apply(ops.Add(), x, mixed))


def cnn(net):
    x = build.apply(ops.MaxPool(2, 2), net.conv(net.x, 8, 5))
    return net.dense(net.mean(net.conv(x, 12, 3)), 3)


def channel_attention(net):
    tokens = []
    for channel in range(net.x.tensor.channels):
        x = build.apply(ops.Convert.plain(1, channel), net.x)
        pooled = build.apply(ops.MaxPool(2, 2), net.conv(build.apply(ops.MaxPool(2, 2), net.conv(x, 6, 7)), 8, 5))
        tokens += [net.dense(net.mean(pooled), 2), net.dense(net.attention_pool(net.conv(x, 8, 7)), 2)]
    stacked = build.reshape(build.apply(ops.Concat(), *tokens), net.x.tensor.channels)
    return build.reshape(net.self_attention(stacked, 2), 1)


def transformer(net):
    position = build.apply(ops.Constant(net.normal(net.x.tensor.rows, 12) / 4))
    x = net.self_attention(build.apply(ops.Add(), net.dense(net.x, 12), position), 2)
    hidden = net.dense(build.apply(ops.Activation("gelu"), net.dense(x, 16)), 12)
    x = net.layer_norm(build.apply(ops.Add(), x, hidden))
    return net.dense(net.mean(net.conv(net.conv(x, 10, 7), 6, 3)), 3)


def multi_scale(net):
    branches = [net.mean(net.conv(net.conv(net.x, 10, taps), 8, taps)) for taps in (3, 15)]
    return net.dense(build.apply(ops.Concat(), *branches, build.apply(ops.Pearson(), net.window)), 5)


def experts(net):
    pooled = [net.mean(net.conv(build.apply(ops.AveragePool(n, n), net.x), 8, 3)) for n in (1, 2)]
    gate = build.apply(
        ops.Softmax(), net.dense(build.apply(ops.Activation("relu"), build.apply(ops.Add(), *pooled)), 2)
    )
    weighted = [
        build.apply(ops.Multiply(), build.apply(ops.Activation(f), x), build.apply(ops.Convert.plain(1, i), gate))
        for i, (f, x) in enumerate(zip(("tanh", "sigmoid"), pooled, strict=True))
    ]
    return net.dense(build.apply(ops.UnitNorm(1e-12), build.apply(ops.Add(), *weighted)), 3)


def separable(net):
    x = net.conv(net.conv(net.x, 8, 4, stride=2), 16, 3, groups=8, high=6.0)
    x = build.apply(ops.MaxPool(3, 2), net.conv(net.conv(x, 7), 5, 3, dilation=2))
    x = build.reshape(build.apply(ops.AveragePool(2, 2), x), 1)
    return net.dense(net.conv(x, 9), 3)


def standardised(net):
    x = build.apply(ops.Transpose(), net.layer_norm(build.apply(ops.Transpose(), net.x)))
    return net.dense(net.mean(build.apply(ops.Activation("gelu"), net.conv(x, 6, 3, relu=False))), 3)


EXAMPLES = (cnn, channel_attention, transformer, multi_scale, experts, separable, standardised)


def float_graph(example, steps=50, channels=6, seed=0):
    return simplify(Graph(example(Layers(steps, channels, seed))))


def as_model(graph, head=None):
    window = graph.input.tensor
    shape = WindowShape(10.0, window.rows, (ACCELEROMETER + GYROSCOPE)[: window.channels])
    return Model(shape, ("eating", "other", "rumination"), graph, head)


def quantised_graph(example, steps=50, channels=6, seed=0, output="float32"):
    return quantise(float_graph(example, steps, channels, seed), random_windows(32, steps, channels, seed), output)


def small_model(steps=50, channels=6, seed=0):
    """A quantised CNN of three classes."""
    return as_model(quantised_graph(cnn, steps, channels, seed), Largest())
