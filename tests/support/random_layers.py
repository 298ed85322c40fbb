"""Random integer layers, many to a model."""

from dataclasses import replace

import numpy as np

from aar.graph import build, ops
from aar.graph.core import Graph, Node, Tensor
from aar.graph.ops.attention import SCORE_BITS
from tests.support.graphs import as_model, extreme_windows, random_windows


class IntegerLayers:
    """Quantised layers with any constants that the format allows, not only those that calibration gives."""

    def __init__(self, seed, steps=None, channels=None):
        self.random = np.random.default_rng(seed)
        self.window = build.window(steps or int(self.random.integers(1, 90)), channels or self.pick(1, 3, 6))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def source(self, dtype, channels=None, zero_point=None):
        count = channels or self.pick(1, self.window.tensor.channels)
        zero_point = self.pick(-128, 0, 127, 5) if zero_point is None else zero_point
        tensor = Tensor(self.window.tensor.rows, count, dtype, *((64.0, zero_point) if dtype == "int8" else ()))
        return Node(ops.Convert.plain(count), (self.window,), tensor, "source")

    def conv(self, x, dtype=None, filters=None, weights=None, **shape):
        channels = x.tensor.channels
        groups = self.pick(1, 1, 1, channels) if weights is None and not filters else 1
        if weights is None:
            filters = filters or (groups * self.pick(1, 2) if groups > 1 else self.pick(1, 3, 4, 8, 13, 40))
            size = (filters, shape.pop("taps", self.pick(1, 2, 3, 4, 5, 7, 8, 11, 15)), channels // groups)
            weights = self.pick(self.random.integers(-127, 128, size), self.random.choice([-127, 127], size))
            if x.tensor.dtype == "int16":
                weights[:, 500 // size[2] :] = 0  # more could overflow 32 bits, and would be refused
            shape = {"stride": self.pick(1, 1, 1, 2, 3), "dilation": self.pick(1, 1, 1, 2)} | shape
        conv = ops.Conv(weights.astype(np.int8), self.random.integers(-9000, 9000, len(weights), np.int32), **shape)
        pads = [((conv.receptive_field - 1) // 2, conv.receptive_field // 2), (conv.receptive_field - 1, 0), (0, 0)]
        conv = replace(conv, groups=groups, padding=self.pick(*pads[: 2 + (conv.receptive_field <= x.tensor.rows)]))
        dtype = dtype or self.pick("int8", "int8", "int16")
        zero_point, low, high = self.pick((-128, -128, 127), (-128, -128, 127), (3, -128, 127), (-20, -20, 90))
        zero_point, low, high = (zero_point, low, high) if dtype == "int8" else (0, self.pick(0, -32768), 32767)
        # Outputs that fill their range; some multipliers are powers of two, so that ties are common.
        typical = 70 * np.sqrt(weights[0].size) * (60 if x.tensor.dtype == "int8" else 9000) / (high - low) * 3
        factor = self.random.uniform(0.3, 3, len(weights)) / typical
        factor[::2] = np.exp2(np.round(np.log2(factor[::2])))
        conv = replace(conv, weight_scale=(factor / x.tensor.scale).astype(np.float32), low=low, high=high)
        return Node(conv, (x,), Tensor(conv.rows(x.tensor.rows), len(weights), dtype, 1.0, zero_point), "conv")

    def pool(self, x):
        size = min(x.tensor.rows, self.pick(2, 2, 3, 4))
        pool = self.pick(ops.MaxPool, ops.MaxPool, ops.AveragePool)(size, self.pick(size, size, 1, 5))
        return Node(pool, (x,), replace(x.tensor, rows=pool.rows(x.tensor.rows)), "pool")

    def summary(self, x):
        gain = np.ones(x.tensor.channels, np.float32)
        limit = min(32767, 2**30 // (len(gain) * -np.iinfo(x.tensor.dtype).min) - 1)
        score = self.random.integers(-limit, limit, len(gain)).astype(np.int16)
        sharpness = self.pick(0.1, 3.0, 300.0) / (limit * np.iinfo(x.tensor.dtype).max * x.tensor.scale)
        op = self.pick(ops.Mean(gain), ops.AttentionPool(score, gain, sharpness))
        return Node(op, (x,), Tensor(1, len(gain)), "summary")

    def chain(self):
        x = self.source(self.pick("int8", "int16"))
        for _ in range(self.pick(1, 2, 3)):
            x = self.conv(x)
            x = self.pool(x) if self.pick(True, False) else x
        return self.pick(self.summary, flat)(x)

    def attention(self):
        channels, x = self.pick(1, 3, 4, 6, 8, 10), self.source("int16")
        limit, scale = int(np.sqrt((2**30 - 1) / channels)), float(np.float32(np.sqrt(np.log(2) / 2**SCORE_BITS)))
        parts = [self.conv(x, "int16", channels, taps=1, stride=1) for _ in "qkv"]
        for i, part in enumerate(parts[:2]):
            quiet = part.op.weight_scale * np.float32(scale * self.pick(0.02, 1.0))
            op = replace(part.op, low=-limit, high=limit, weight_scale=quiet)
            parts[i] = replace(part, op=op, tensor=replace(part.tensor, scale=scale))
        return flat(Node(ops.Attention(), tuple(parts), parts[2].tensor, "attention"))


def flat(x):
    return build.reshape(build.as_float(x), 1)


def side_by_side(net, outputs):
    """One model, and so one compilation, for many cases."""
    steps, channels = net.window.tensor.rows, net.window.tensor.channels
    windows = np.concatenate([random_windows(3, steps, channels) * np.int16(4), extreme_windows(steps, channels)])
    return as_model(Graph(build.apply(ops.Concat(), *outputs))), windows
