"""Random shapes and weights, and inputs on the rails, through every integer kernel."""

from dataclasses import replace

import numpy as np
import pytest

from aar.errors import ModelError, ToolError
from aar.graph import build, ops
from aar.graph.core import Graph, Node, Tensor
from aar.graph.ops.attention import SCORE_BITS
from aar_export.c.kernel_files import code_bytes
from aar_export.c.library import Options, generate, write_library
from aar_export.c.source import CSource
from tests.support.c_library import assert_same_bytes, run_on_board, run_on_pc
from tests.support.graphs import as_model, extreme_windows, random_windows

RUNS = pytest.mark.parametrize("run", [run_on_pc, run_on_board])
M0, M4, M55 = "cortex-m0plus", "cortex-m4", "cortex-m55"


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
        return self.pick(self.summary, _flat)(x)

    def attention(self):
        channels, x = self.pick(1, 3, 4, 6, 8, 10), self.source("int16")
        limit, scale = int(np.sqrt((2**30 - 1) / channels)), float(np.float32(np.sqrt(np.log(2) / 2**SCORE_BITS)))
        parts = [self.conv(x, "int16", channels, taps=1, stride=1) for _ in "qkv"]
        for i, part in enumerate(parts[:2]):
            quiet = part.op.weight_scale * np.float32(scale * self.pick(0.02, 1.0))
            op = replace(part.op, low=-limit, high=limit, weight_scale=quiet)
            parts[i] = replace(part, op=op, tensor=replace(part.tensor, scale=scale))
        return _flat(Node(ops.Attention(), tuple(parts), parts[2].tensor, "attention"))


def _flat(x):
    return build.reshape(build.as_float(x), 1)


def _side_by_side(net, outputs):
    """One model, and so one compilation, for many cases."""
    steps, channels = net.window.tensor.rows, net.window.tensor.channels
    windows = np.concatenate([random_windows(3, steps, channels) * np.int16(4), extreme_windows(steps, channels)])
    return as_model(Graph(build.apply(ops.Concat(), *outputs))), windows


def _random_layers(seed):
    net = IntegerLayers(seed, steps=6 if seed == 0 else None, channels=6 if seed == 0 else None)
    model, windows = _side_by_side(net, [*(net.chain() for _ in range(20)), net.attention(), net.attention()])
    expected = model.run(windows)
    assert len(np.unique(expected.vectors)) > 200, "the layers should not all saturate"
    return model, windows, expected


@RUNS
@pytest.mark.parametrize(("seed", "core"), [*enumerate([M4, M4, M4, M4, M0, M55]), (0, M0), (0, M55)])
def test_random_layers_give_the_reference_bytes(seed, core, run, tmp_path):
    model, windows, expected = _random_layers(seed)
    assert_same_bytes(run(model, windows, tmp_path, core=core), expected)


@pytest.mark.parametrize(("run", "core"), [(run_on_pc, M4), (run_on_board, M4), (run_on_board, M55)])
def test_random_layers_give_the_reference_bytes_with_cmsis_nn(run, core, tmp_path):
    model, windows, expected = _random_layers(6)
    assert_same_bytes(run(model, windows, tmp_path, "cmsis-nn", core), expected)


@pytest.mark.parametrize(("core", "tuned_for"), [(M0, M4), (M55, M4), (M4, M55)])
def test_an_export_is_right_on_a_core_that_it_was_not_tuned_for(core, tuned_for, tmp_path):
    model, windows, expected = _random_layers(0)
    assert_same_bytes(run_on_board(model, windows, tmp_path, core=core, tuned_for=tuned_for), expected)


@RUNS
@pytest.mark.parametrize("core", [M0, M4, M55])
def test_dense_layers_take_any_size_type_scale_and_weight(core, run, tmp_path):
    net, outputs = IntegerLayers(8, steps=2, channels=6), []
    for index, (inputs, filters) in enumerate([(1, 1), (3, 13), (6, 4), (17, 6), (40, 9), (147, 23)] * 4):
        x = net.conv(net.source("int16", 6), ("int8", "int16")[index // 12], inputs, taps=1, stride=1)
        weights = net.random.choice([-128, 127, *net.random.integers(-128, 128, 9)], (filters, 1, inputs))
        y = net.conv(x, ("int8", "int16")[index // 6 % 2], weights=weights)
        shifts = np.exp2(net.random.integers(*net.pick((0, 1), (-3, 4), (-30, 12)), filters), dtype=np.float32)
        outputs.append(_flat(replace(y, op=replace(y.op, weight_scale=y.op.weight_scale * shifts))))
    model, windows = _side_by_side(net, outputs)
    assert {layer.kernel for layer in generate(model, Options())[0].layers if layer.macs} == {"aar_dense"}
    assert_same_bytes(run(model, windows, tmp_path, core=core), model.run(windows))


@RUNS
def test_each_way_of_summing_takes_any_taps_channels_and_pooling(run, tmp_path):
    net, outputs = IntegerLayers(7, steps=47, channels=3), []
    for index, taps in enumerate((3, 4, 5, 6, 7, 8, 9, 10, 13, 16, 21)):
        for dtype in "int8", "int16":
            x = net.conv(net.source("int16"), dtype, (2, 5, 19, 44)[index % 4], taps=1, stride=1)
            y = net.conv(x, filters=net.pick(7, 12), taps=taps, stride=1, dilation=1)
            outputs.append(_flat(net.pool(y) if index % 2 else y))
    model, windows = _side_by_side(net, outputs)
    used = {layer.kernel.removeprefix("aar_conv_") for layer in generate(model, Options())[0].layers}
    assert used >= {"packed2", "packed3", "karatsuba", "sliding", "paired_s16"}
    assert_same_bytes(run(model, windows, tmp_path), model.run(windows))


@pytest.mark.parametrize(("run", "core"), [(run_on_pc, M4), (run_on_board, M4), (run_on_board, M0)])
def test_no_lane_overflows_when_saturated_inputs_match_the_signs_of_the_weights(run, core, tmp_path):
    net = IntegerLayers(0, steps=40, channels=1)
    wide = net.conv(net.source("int8", zero_point=0), "int8", weights=np.full((48, 1, 1), 127))
    wide = replace(wide, op=replace(wide.op, low=-128, high=127, weight_scale=np.full(48, 0.001, np.float32)))
    rails = {3: (127, -127), 4: (127, -128), 6: (127, -127), 15: (127, -127)}
    outputs = [
        _flat(net.conv(wide, "int16", weights=np.outer(w, [1] * n * 48).reshape(2, n, 48))) for n, w in rails.items()
    ]
    for i, output in enumerate(outputs):
        conv = output.inputs[0].inputs[0]
        op = replace(conv.op, low=-32768, weight_scale=np.full(2, 2.0**-10, np.float32))
        outputs[i] = _flat(replace(conv, op=op))
    model, windows = _side_by_side(net, outputs)
    assert set(np.unique(Graph(wide).run(windows[4:6]))) == {-128, 127}
    assert_same_bytes(run(model, windows, tmp_path, core=core), model.run(windows))


def test_one_tap_with_padding_at_the_end_is_kept_from_cmsis_nn(tmp_path):
    net = IntegerLayers(0, steps=9, channels=3)
    conv = net.conv(net.source("int8", 3), "int8", 8, taps=1, stride=1, dilation=1)
    padded = replace(conv, op=replace(conv.op, padding=(0, 2)), tensor=replace(conv.tensor, rows=11))
    model, windows = _side_by_side(net, [_flat(padded), _flat(conv)])
    assert_same_bytes(run_on_pc(model, windows, tmp_path, "cmsis-nn"), model.run(windows))


def test_a_chain_of_1100_layers_exports(tmp_path):
    x = build.as_float(build.window(1, 3))
    for _ in range(550):
        x = build.apply(ops.Transpose(), build.apply(ops.Activation("relu"), x))
    assert len(write_library(as_model(Graph(x)), tmp_path).layers) > 1100


def test_a_kernel_of_unknown_size_is_an_error():
    source = CSource()
    source.function("aar_unmeasured")
    with pytest.raises(ToolError, match="size of aar_unmeasured"):
        code_bytes(source)


def test_strided_and_unevenly_padded_layers_are_kept_from_cmsis_nns_kernel_for_one_row(tmp_path):
    net = IntegerLayers(3, steps=40, channels=4)
    x = net.conv(net.source("int8"), "int8", 4, taps=1, stride=1)
    layers = [
        net.conv(x, "int8", 5, taps=taps, stride=stride, dilation=1) for taps in (5, 9, 17) for stride in (1, 4, 5)
    ]
    model, windows = _side_by_side(net, map(_flat, layers))
    assert generate(model, Options("cmsis-nn"))[1]["aar_model.c"].count(b".general = 1") >= 6
    assert_same_bytes(run_on_board(model, windows, tmp_path, "cmsis-nn", M55), model.run(windows))


def test_sums_that_could_overflow_are_refused(tmp_path):
    net = IntegerLayers(0, steps=100, channels=6)
    conv = net.conv(net.source("int16", 6), weights=np.full((1, 99, 6), 127))
    with pytest.raises(ModelError, match="overflow 32 bits"):
        write_library(as_model(Graph(_flat(conv))), tmp_path)
